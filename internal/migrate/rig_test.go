package migrate

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/internal/client"
)

// rig is two brokers, and the options that migrate from one to the other.
type rig struct {
	Options
	t            *testing.T
	source, dest *brokertest.Broker
	old, fresh   *brokertest.Channel
}

func newRig(t *testing.T, source, dest warren.Config) *rig {
	t.Parallel()
	source.HTTP, dest.HTTP = "127.0.0.1:0", "127.0.0.1:0"
	r := &rig{t: t, source: brokertest.Start(t, source), dest: brokertest.Start(t, dest)}
	r.old, r.fresh = r.source.Channel(), r.dest.Channel()
	r.Options = Options{From: "http://" + r.source.Addr("http"), To: r.client("http://" + r.dest.Addr("http")),
		Messages: true, Parallel: 2, Batch: 10, Progress: io.Discard}
	return r
}

func plainRig(t *testing.T) *rig { return newRig(t, warren.Config{}, warren.Config{}) }

func (r *rig) client(url string) *client.Client {
	c, err := client.New(client.Config{URL: url, RetryFor: time.Minute})
	brokertest.Check(r.t, err)
	return c
}

func (r *rig) define(b *brokertest.Broker, definitions string) {
	r.t.Helper()
	_, err := r.client("http://"+b.Addr("http")).Import(r.t.Context(), client.Import{Definitions: []byte(definitions)})
	brokertest.Check(r.t, err)
}

func user(name, password, tags string) string {
	hash := base64.StdEncoding.EncodeToString(auth.HashPublicPassword(password).Data)
	return fmt.Sprintf(`{"name": %q, "password_hash": %q, "hashing_algorithm": %q, "tags": %q}`, name, hash, auth.RabbitSHA256, tags)
}

func (r *rig) fill(queue string, count int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, fmt.Sprint(i))
	}
	r.old.Send("", queue, bodies...)
	r.old.Sync()
	return bodies
}

// migrate expects success, and a report that says each of these.
func (r *rig) migrate(says ...string) Report {
	r.t.Helper()
	report, err := Run(r.t.Context(), r.Options)
	brokertest.Check(r.t, err)
	for _, text := range says {
		if !strings.Contains(report.String(), text) {
			r.t.Errorf("the report lacks %q:\n%s", text, report)
		}
	}
	return report
}

func (r *rig) fail(text string) {
	r.t.Helper()
	if _, err := Run(r.t.Context(), r.Options); !strings.Contains(fmt.Sprint(err), text) {
		r.t.Errorf("error = %v, want one with %q", err, text)
	}
}

// front serves a broker's HTTP API, but for the requests that intercept says it has answered.
func (r *rig) front(b *brokertest.Broker, intercept func(w http.ResponseWriter, req *http.Request, forward http.Handler) bool) string {
	forward := &httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) { p.SetURL(&url.URL{Scheme: "http", Host: b.Addr("http")}) }}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !intercept(w, req, forward) {
			forward.ServeHTTP(w, req)
		}
	}))
	r.t.Cleanup(server.Close)
	return server.URL
}

// onBatch intercepts each batch, counted from 1. Use it with one queue.
func (r *rig) onBatch(intercept func(n int, w http.ResponseWriter, store func()) bool) {
	var batches atomic.Int32
	r.To = r.client(r.front(r.dest, func(w http.ResponseWriter, req *http.Request, forward http.Handler) bool {
		return strings.Contains(req.URL.Path, "/adopt/") && req.ContentLength > 0 &&
			intercept(int(batches.Add(1)), w, func() { forward.ServeHTTP(httptest.NewRecorder(), req) })
	}))
}

// disguise has the source's API answer otherwise: each path's answer gets a replacement.
func (r *rig) disguise(edits map[string][2]string) {
	r.From = r.front(r.source, func(w http.ResponseWriter, req *http.Request, forward http.Handler) bool {
		edit, ok := edits[req.URL.Path]
		if ok {
			req.Header.Del("Accept-Encoding")
			answer := httptest.NewRecorder()
			forward.ServeHTTP(answer, req)
			_, _ = w.Write(bytes.Replace(answer.Body.Bytes(), []byte(edit[0]), []byte(edit[1]), 1))
		}
		return ok
	})
}
