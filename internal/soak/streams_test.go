//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

// ask is a request whose answer is never read.
type ask struct {
	target   string // "METHOD /path"
	stranger bool   // it does not log in
	padding  int    // bytes of a further header
	sent     int    // bytes of a body that never ends
}

// multiplexed opens one connection of "h2" or "h3" that takes next to nothing of an answer.
func (v *victim) multiplexed(over string) (http.RoundTripper, error) {
	if over == "h3" {
		conn, err := quic.DialAddr(v.ctx, v.addrs["quic"], v.pinned(http3.NextProtoH3),
			&quic.Config{InitialStreamReceiveWindow: 512, MaxStreamReceiveWindow: 512, KeepAlivePeriod: time.Second})
		if err != nil {
			return nil, err
		}
		context.AfterFunc(v.ctx, func() { _ = conn.CloseWithError(0, "") })
		return new(http3.Transport).NewClientConn(conn), nil
	}
	transport := &http.Transport{Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 1}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	conn, err := transport.NewClientConn(v.ctx, "http", v.addrs["http"])
	if err == nil {
		context.AfterFunc(v.ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// streams makes the request many times at once on each of some connections, as far as the broker takes them.
func (v *victim) streams(connections, each int, over string, a ask) {
	method, path, _ := strings.Cut(a.target, " ")
	url := map[string]string{"h2": "http://", "h3": "https://"}[over] + v.addrs["http"] + path
	header, body := http.Header{"Padding": {string(filler(a.padding))}}, filler(a.sent)
	if !a.stranger {
		header.Set("Authorization", guest)
	}
	var progress atomic.Int64
	ctx := httptrace.WithClientTrace(v.ctx, &httptrace.ClientTrace{WroteHeaders: func() { progress.Add(1) }})
	v.abusers.Go(func() {
		for range connections {
			conn, err := v.multiplexed(over)
			for i := 0; i < each && err == nil; i++ {
				req, _ := http.NewRequestWithContext(ctx, method, url, nil) // both are well formed
				if req.Header = header; a.sent > 0 {
					req.Body, req.ContentLength = io.NopCloser(endless{ctx, bytes.NewReader(body), &progress}), int64(a.sent)+1
				}
				go func() { _, _ = conn.RoundTrip(req) }() //nolint:bodyclose // it stays unread until the abuse ends
			}
		}
		for moving := true; moving; moving = progress.Swap(0) > 0 {
			time.Sleep(2 * lull)
		}
	})
}

// endless is a body that stops short of its end.
type endless struct {
	ctx      context.Context
	start    io.Reader
	progress *atomic.Int64
}

func (e endless) Read(p []byte) (int, error) {
	if n, _ := e.start.Read(p); n > 0 {
		e.progress.Add(1)
		return n, nil
	}
	<-e.ctx.Done()
	return 0, e.ctx.Err()
}

func TestVeryManyStreams(t *testing.T) {
	for name, c := range map[string]struct {
		requests int
		ask
	}{
		"strangers":        {30_000, ask{target: "GET /v1/openapi.json", stranger: true}},
		"health checks":    {30_000, ask{target: "GET /healthz", stranger: true}},
		"long headers":     {6000, ask{target: "GET /v1/openapi.json", stranger: true, padding: 60 << 10}},
		"unread bodies":    {6000, ask{target: "GET /v1/openapi.json", stranger: true, sent: 60 << 10}},
		"events":           {30_000, ask{target: "GET /v1/queues/q/events"}},
		"half-sent small":  {30_000, ask{target: "POST /v1/queues/q/messages", sent: 100}},
		"half-sent large":  {400, ask{target: "POST /v1/queues/q/messages", sent: 1 << 20}},
		"half-sent acks":   {400, ask{target: "POST /v1/queues/q/settle", sent: 1<<20 - 1}},
		"half-sent by API": {40, ask{target: "POST /api/exchanges/%2F/amq.direct/publish", sent: 12 << 20}},
	} {
		for over, most := range map[string]int{"h2": 2000, "h3": 250} {
			t.Run(fmt.Sprint(name, " over ", over), func(t *testing.T) {
				abuse(t, 0, func(v *victim) {
					v.fill(500, 16<<10)
					each := min(most, c.requests/4)
					v.streams(min(c.requests/each, 32), each, over, c.ask)
				})
			})
		}
	}
}
