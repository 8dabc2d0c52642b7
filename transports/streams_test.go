package transports

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

func limitOfStreams(bytes int64) *ConnLimit {
	limit := NewConnLimit(0)
	limit.streamMemory, limit.logger = bytes, slog.New(slog.DiscardHandler)
	return limit
}

func TestTheConnectionWithMostStreamsIsEnded(t *testing.T) {
	limit, ended := limitOfStreams(100), make(chan string, 2)
	greedy, modest := limit.NewStreams(nil, func() { ended <- "greedy" }), limit.NewStreams(nil, func() { ended <- "modest" })
	greedy.Add(90)
	modest.Add(20)
	if name := <-ended; name != "greedy" {
		t.Errorf("the %s one was ended", name)
	}
	if greedy.Add(-90); limit.streamBytes != 20 {
		t.Errorf("%d bytes are counted, want 20", limit.streamBytes)
	}
	if modest.Close(); limit.streamBytes != 0 || len(limit.streams) != 0 {
		t.Errorf("%d bytes of %d connections are left", limit.streamBytes, len(limit.streams))
	}
}

// countedListener gives net/http connections as a Listener makes them.
type countedListener struct {
	net.Listener
	limit *ConnLimit
}

func (l countedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &tcpConn{TCPConn: conn.(*net.TCPConn), limit: l.limit}, nil
}

func TestUnreadHTTP2AnswersCountAfterTheirHandlers(t *testing.T) {
	const room = 10
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "more than a byte") }))
	server.Listener, server.EnableHTTP2 = countedListener{server.Listener, limitOfStreams((room + 1) * http2RequestBytes)}, true
	server.Config.HTTP2, server.Config.ConnContext = new(http.HTTP2Config), func(ctx context.Context, _ net.Conn) context.Context { return ctx }
	BoundHTTP2(server.Config)
	server.StartTLS()
	defer server.Close()
	transport := server.Client().Transport.(*http.Transport)
	transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 1}
	conn, err := transport.NewClientConn(t.Context(), "https", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	answered := 0
	for client := (http.Client{Transport: conn}); answered < 100*room; answered++ {
		if _, err := client.Get(server.URL); err != nil { //nolint:bodyclose // the point is that it stays unread
			break
		}
	}
	if answered < room || answered == 100*room {
		t.Errorf("%d requests were answered, with room for %d", answered, room)
	}
}
