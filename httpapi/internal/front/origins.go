package front

import (
	"net/http"

	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/transports"
)

// Admit does what CORS asks for, and reports whether the request is still to be served.
func Admit(rules transports.WebRules, w http.ResponseWriter, r *http.Request, refuse func(http.ResponseWriter, *api.Problem)) bool {
	origin, h := r.Header.Get("Origin"), w.Header()
	if origin == "" {
		return true
	}
	h.Set("Vary", "Origin")
	if !rules.Allows(r) {
		refuse(w, Problem(http.StatusForbidden, "pages from %.200q may not call this broker: list that origin with --allow-origin", origin))
		return false
	}
	// There is no Allow-Credentials: a page says who it is with a header of its own.
	h.Set("Access-Control-Allow-Origin", origin)
	if r.Method != http.MethodOptions {
		h.Set("Access-Control-Expose-Headers", "Location, Retry-After")
		return true
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE")
	h.Set("Access-Control-Allow-Headers", "Authorization, Cache-Control, Content-Encoding, Content-Type, Idempotency-Key, Last-Event-ID, X-Reason")
	h.Set("Access-Control-Max-Age", "7200")
	w.WriteHeader(http.StatusNoContent)
	return false
}
