package httpapi_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

func TestEncodedSlashBesideRawBytes(t *testing.T) {
	b := brokertest.Start(t, warren.Config{HTTP: "0"})
	for _, step := range []struct {
		method, path string
		status       int
	}{
		{"PUT", "/api/queues/%2F/x|y", 201},
		{"GET", "/v1/queues/x%7Cy", 200},
		{"GET", "/v1/queues/x|y%2Fmessages", 404},
		{"DELETE", "/api/queues/%2F/x|y%2Fcontents", 404},
		{"PUT", "/v1/queues/é%2F^{%25", 201},
		{"GET", "/api/queues/%2F/%C3%A9%2F%5E%7B%25", 200},
	} {
		// Opaque is sent as it is, as curl sends what was typed.
		req := &http.Request{Method: step.method, URL: &url.URL{Scheme: "http", Host: b.Addr("http"), Opaque: step.path}, Header: http.Header{}, Close: true}
		req.SetBasicAuth("guest", "guest")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		if _ = resp.Body.Close(); resp.StatusCode != step.status {
			t.Errorf("%s %s answered %d, want %d", step.method, step.path, resp.StatusCode, step.status)
		}
	}
}
