package transports

import (
	"log/slog"
	"net"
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
