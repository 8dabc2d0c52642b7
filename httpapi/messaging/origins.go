package messaging

import (
	"net/http"
	"slices"

	"github.com/warrenmq/warren/transports"
)

// origins decides what web pages may do.
type origins struct {
	allowed transports.WebRules
	named   transports.WebRules // the same, without "*"
}

func newOrigins(rules transports.WebRules) origins {
	o := origins{rules, rules}
	o.named.AllowOrigins = slices.DeleteFunc(slices.Clone(rules.AllowOrigins), func(origin string) bool { return origin == "*" })
	return o
}

// admit does what CORS asks for, and reports whether the request is still to be served.
func (o *origins) admit(w http.ResponseWriter, r *http.Request) bool {
	origin, h := r.Header.Get("Origin"), w.Header()
	if origin == "" {
		return true
	}
	h.Set("Vary", "Origin")
	if !o.allowed.Allows(r) {
		writeProblem(w, problem(http.StatusForbidden, "pages from %.200q may not call this broker: list that origin with --allow-origin", origin))
		return false
	}
	// There is no Allow-Credentials: a page says who it is with a header of its own.
	h.Set("Access-Control-Allow-Origin", origin)
	if r.Method != http.MethodOptions {
		h.Set("Access-Control-Expose-Headers", "Location, Retry-After")
		return true
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE")
	h.Set("Access-Control-Allow-Headers", "Authorization, Cache-Control, Content-Encoding, Content-Type, Idempotency-Key, Last-Event-ID")
	h.Set("Access-Control-Max-Age", "7200")
	w.WriteHeader(http.StatusNoContent)
	return false
}

// mayUsePassword is false where a browser may have added a password that it
// remembers to the request of a page that nobody has vouched for.
func (o *origins) mayUsePassword(r *http.Request) bool {
	if r.Header.Get("Origin") != "" {
		return o.named.Allows(r)
	}
	site := r.Header.Get("Sec-Fetch-Site") // an image or a link has no Origin
	return site != "cross-site" && site != "same-site"
}
