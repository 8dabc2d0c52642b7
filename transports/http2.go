package transports

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
)

const (
	http2Window = 1 << 20
	// http2RequestBytes is about a request's goroutine and buffers, beside its header and body.
	http2RequestBytes = 24 << 10
	headerFieldBytes  = 128

	// SmallBodyBytes of a request's body are counted with its stream or connection.
	// A handler that keeps more must have the broker count it.
	SmallBodyBytes = 64 << 10
)

// BoundHTTP2 has a server count the HTTP/2 requests of connections that a Listener accepted.
// Call it once the server has its Handler, ConnContext and HTTP2.
func BoundHTTP2(server *http.Server) {
	// net/http takes a buffer of whatever size a frame announces.
	server.HTTP2.MaxReadFrameSize, server.HTTP2.MaxReceiveBufferPerConnection = 16<<10, http2Window
	handler, connContext := server.Handler, server.ConnContext
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		ctx = connContext(ctx, conn)
		if secure, ok := conn.(*tls.Conn); ok {
			conn = secure.NetConn()
		}
		if socket, ok := conn.(*tcpConn); ok {
			return context.WithValue(ctx, streamsKey{}, socket.limit.NewStreams(socket.RemoteAddr(), func() { _ = socket.Close() }))
		}
		return ctx
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.ProtoMajor != 2 {
			handler.ServeHTTP(w, req)
			return
		}
		if streams, ok := req.Context().Value(streamsKey{}).(*Streams); ok {
			bytes, unread := requestBytes(req)
			streams.add(bytes, unread)
			defer streams.add(-bytes, -unread)
		}
		handler.ServeHTTP(w, req)
		// Or net/http would wait for the client after the request is counted out.
		_ = http.NewResponseController(w).Flush() // nothing to do for a client that has gone
	})
}

type streamsKey struct{}

func requestBytes(req *http.Request) (bytes, unread int64) {
	size := http2RequestBytes + 2*len(req.RequestURI) + len(req.Host)
	for name, values := range req.Header {
		for _, value := range values {
			size += headerFieldBytes + len(name) + len(value)
		}
	}
	if unread = min(req.ContentLength, http2Window); unread < 0 {
		unread = http2Window
	}
	return int64(size) + min(unread, SmallBodyBytes), unread
}
