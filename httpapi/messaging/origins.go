package messaging

import "net/http"

// admit does what CORS asks for, and reports whether the request is still to be served.
func (s *Server) admit(w http.ResponseWriter, r *http.Request) bool {
	origin, h := r.Header.Get("Origin"), w.Header()
	if origin == "" {
		return true
	}
	h.Set("Vary", "Origin")
	if !s.options.Web.Allows(r) {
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
func (s *Server) mayUsePassword(r *http.Request) bool {
	if r.Header.Get("Origin") != "" {
		return s.options.Web.Knows(r)
	}
	site := r.Header.Get("Sec-Fetch-Site") // an image or a link has no Origin
	return site != "cross-site" && site != "same-site"
}
