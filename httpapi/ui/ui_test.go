package ui_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/warrenmq/warren/httpapi/ui"
)

func ask(h http.Handler, method, target string, header http.Header) *httptest.ResponseRecorder {
	req, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	req.Header = header
	h.ServeHTTP(w, req)
	return w
}

func TestHandlerServesOnlyItsFiles(t *testing.T) {
	for _, c := range []struct {
		method, target string
		status         int
		contentType    string
	}{
		{"GET", "/", 200, "text/html"},
		{"HEAD", "/?a=b", 200, "text/html"},
		{"GET", "/ui/main.js", 200, "javascript"},
		{"GET", "/ui/icon.svg", 200, "image/svg+xml"},
		{"POST", "/", 405, "text/plain"},
		{"GET", "/ui/", 404, "text/plain"},
		{"GET", "/ui/screens", 404, "text/plain"},
		{"GET", "/ui/../ui.go", 404, "text/plain"},
		{"GET", "/main.js", 404, "text/plain"},
		{"POST", "/elsewhere", 404, "text/plain"},
	} {
		w := ask(ui.Handler(), c.method, c.target, nil)
		if got := w.Header().Get("Content-Type"); w.Code != c.status || !strings.Contains(got, c.contentType) {
			t.Errorf("%s %s = %d %s, want %d %s", c.method, c.target, w.Code, got, c.status, c.contentType)
		}
		policy := w.Header().Get("Content-Security-Policy")
		if w.Code == 200 && (!strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe")) {
			t.Errorf("%s has the policy %q", c.target, policy)
		}
	}
}

func TestOnlyAnUnchangedFileRevalidates(t *testing.T) {
	known := http.Header{"If-None-Match": {ask(ui.Handler(), "GET", "/", nil).Header().Get("ETag")}}
	for target, want := range map[string]int{"/": 304, "/ui/main.js": 200} {
		if got := ask(ui.Handler(), "GET", target, known).Code; got != want {
			t.Errorf("GET %s = %d, want %d", target, got, want)
		}
	}
}

func TestDotNames(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/q/{vhost}/{name}", func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.WriteString(w, req.PathValue("vhost")+" "+req.PathValue("name"))
	})
	padded := http.Header{"Warren-Padded-Dots": {"1"}}
	for _, c := range []struct {
		target string
		header http.Header
		want   string
	}{
		{"/q/a%2Fb/...", padded, "a/b ."},
		{"/q/..../.....", padded, ".. ..."},
		{"/q/100%25/a...", padded, "100% a..."},
		{"/q/v/....", nil, "v ...."},
	} {
		if got := ask(ui.DotNames(mux), "GET", c.target, c.header).Body.String(); got != c.want {
			t.Errorf("GET %s reached %q, want %q", c.target, got, c.want)
		}
	}
}
