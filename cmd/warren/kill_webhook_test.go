//go:build unix

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

func TestKillDuringAWebhookRequestPostsItAgainUnderItsID(t *testing.T) {
	t.Parallel()
	type post struct{ ID, Body string }
	posts, answer := make(chan post, 16), make(chan struct{})
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		posts <- post{req.Header.Get("Webhook-Id"), string(body)}
		select {
		case <-answer:
		case <-req.Context().Done():
		}
	}))
	t.Cleanup(target.Close)

	var loopback warren.Network
	brokertest.Check(t, loopback.UnmarshalText([]byte("127.0.0.1")))
	b := brokertest.Start(t, warren.Config{HTTP: "127.0.0.1:0", WebhookAllow: []warren.Network{loopback}})
	b.Channel().Queue("q", nil)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPut, "http://guest:guest@"+b.Addr("http")+"/v1/webhooks/w",
		strings.NewReader(`{"queue": "q", "url": "`+target.URL+`", "concurrency": 1, "timeout": "2m"}`))
	brokertest.Check(t, err)
	res, err := http.DefaultClient.Do(req)
	brokertest.Check(t, err)
	brokertest.Check(t, res.Body.Close())
	brokertest.Equal(t, "status", res.StatusCode, http.StatusOK)
	brokertest.Check(t, b.Close())

	p := startProcess(t, b.Config.DataDir, "--webhook-allow", "127.0.0.1")
	p.channel().Send("", "q", "order")
	first := brokertest.Receive(t, posts)
	brokertest.Equal(t, "end", p.end(os.Kill), "signal: killed")
	if first.ID == "" || first.Body != "order" {
		t.Fatalf("the first request was %+v", first)
	}

	p = startProcess(t, b.Config.DataDir, "--webhook-allow", "127.0.0.1")
	brokertest.Equal(t, "the request after the kill", brokertest.Receive(t, posts), first)
	close(answer)
	p.channel().Send("", "q", "order")
	if next := brokertest.Receive(t, posts); next.ID == first.ID {
		t.Errorf("a new message has the old one's id, %s", next.ID)
	}
}
