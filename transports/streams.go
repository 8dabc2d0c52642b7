package transports

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
)

// Streams counts the memory of one connection's streams: HTTP/2 requests or QUIC channels.
// A stream has its memory before the broker can refuse it, and a refusal that is not read
// keeps it. So past the share of all streams, the connection that holds most is ended.
type Streams struct {
	limit  *ConnLimit
	remote net.Addr
	end    func()

	// Guarded by limit.mu.
	bytes, unread int64
	closed        bool
}

// StreamsExhausted is why a connection is ended for its streams.
const StreamsExhausted = "HTTP/2 requests and QUIC channels take all that --memory-limit has room for, and this connection has the most"

// NewStreams returns a count for a connection, which end ends. end runs on its own goroutine.
func (l *ConnLimit) NewStreams(remote net.Addr, end func()) *Streams {
	return &Streams{limit: l, remote: remote, end: end}
}

// Add counts more bytes, or fewer.
func (s *Streams) Add(bytes int64) { s.add(bytes, 0) }

// add also takes bytes of request bodies, of which no more than one window can be waiting.
func (s *Streams) add(bytes, unread int64) {
	l := s.limit
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.closed {
		return
	}
	s.setLocked(s.bytes+bytes, s.unread+unread)
	for bytes > 0 && l.exceeds(l.streamBytes, l.streamMemory) {
		largest := s
		for other := range l.streams {
			if other.held() > largest.held() {
				largest = other
			}
		}
		l.evictions.Warn(l.logger, "connection ended: "+StreamsExhausted, slog.Any("remote", largest.remote), slog.Int64("held", largest.held()))
		largest.closeLocked()
		go largest.end()
	}
}

func (s *Streams) held() int64 { return s.bytes + min(s.unread, http2Window) }

func (s *Streams) setLocked(bytes, unread int64) {
	l, before := s.limit, s.held()
	if s.bytes, s.unread = bytes, unread; bytes == 0 {
		delete(l.streams, s)
	} else if before == 0 {
		l.streams[s] = struct{}{}
	}
	l.streamBytes += s.held() - before
	l.reportLocked()
}

// Close gives up all that is counted, for good.
func (s *Streams) Close() {
	s.limit.mu.Lock()
	defer s.limit.mu.Unlock()
	s.closeLocked()
}

func (s *Streams) closeLocked() {
	s.setLocked(0, 0)
	s.closed = true
}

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
