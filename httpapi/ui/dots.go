package ui

import (
	"net/http"
	"net/url"
	"strings"
)

// paddedHeader marks a request in which each path segment made only of dots has two too many.
const paddedHeader = "Warren-Padded-Dots"

// DotNames lets the page reach a queue, or anything else, named "." or "..".
// Browsers resolve those segments away even when they are percent-encoded, so the
// page pads them, and DotNames gives next the encoded form that other clients send.
func DotNames(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get(paddedHeader) != "" {
			segments := strings.Split(req.URL.EscapedPath(), "/")
			for i, s := range segments {
				if len(s) > 2 && strings.Trim(s, ".") == "" {
					segments[i] = strings.Repeat("%2E", len(s)-2)
				}
			}
			req = req.Clone(req.Context())
			req.Header.Del(paddedHeader)
			req.URL.RawPath = strings.Join(segments, "/")
			req.URL.Path, _ = url.PathUnescape(req.URL.RawPath) // EscapedPath is always a valid encoding
		}
		next.ServeHTTP(w, req)
	})
}
