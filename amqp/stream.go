package amqp

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/transports"
)

// stream is one byte stream of a connection, with the channels opened on it.
type stream struct {
	connection *Connection
	conn       net.Conn
	reader     *transports.Reader
	writer     *transports.Writer
	out        *core.Output

	// Of the reading goroutine.
	unread   []byte
	channels map[uint16]*channel
	recent   *channel // spares the lookup for a run of frames
	parking  *parking // nil unless some channel is blocked
	blocked  bool     // the client has been told so

	listening atomic.Bool
	pokes     chan struct{}

	batch *transports.Batch // being filled; of the writing goroutine

	mu       sync.Mutex
	direct   []byte // frames that belong to no channel
	finished bool   // the last of them has been given
}

func newStream(c *Connection, conn net.Conn) *stream {
	s := &stream{connection: c, conn: conn, reader: transports.NewReader(conn), pokes: make(chan struct{}, 1)}
	s.writer = transports.NewWriter(conn, s, c.abort)
	s.out = c.server.broker.NewOutput(s.writer)
	return s
}

// poke makes the reading goroutine look at the flag that was just set for it.
func (s *stream) poke() {
	_ = s.conn.SetReadDeadline(time.Unix(1, 0)) // a dead conn fails its read anyway
	select {
	case s.pokes <- struct{}{}:
	default:
	}
}

func (s *stream) fill() error {
	s.listening.Store(true)
	data, err := s.reader.Fill()
	s.listening.Store(false)
	if s.unread = data; err == nil {
		s.connection.heart.heard.Store(true)
	}
	return err
}

func (s *stream) consume(n int) {
	s.reader.Consume(n)
	s.unread = s.unread[n:]
}

// nextFrame serves the handshake and the close, which go one frame at a time.
func (s *stream) nextFrame() (wire.Frame, error) {
	for {
		f, n, err := wire.ParseFrame(s.unread, s.connection.maxIncoming)
		if err != nil || n > 0 {
			s.consume(n)
			return f, err
		}
		if err := s.fill(); err != nil {
			return f, err
		}
	}
}

// read handles input until the connection is to end, and returns why.
func (s *stream) read() error {
	for {
		if reason := s.connection.reason.Load(); reason != nil {
			return *reason
		}
		if err := s.handleUnread(); err != nil {
			return err
		}
		// Not reading is what holds a blocked publisher back.
		if s.parking.full() {
			<-s.pokes
			continue
		}
		if err := s.fill(); errors.Is(err, os.ErrDeadlineExceeded) {
			_ = s.conn.SetReadDeadline(time.Time{}) // a dead conn fails its next read
		} else if err != nil {
			return err
		}
	}
}

func (s *stream) handleUnread() error {
	defer s.out.Flush()
	if s.parking != nil {
		if err := s.unpark(); err != nil {
			return err
		}
	}
	n, err := s.handleFrames(s.unread)
	s.consume(n)
	return err
}

// closeChannels ends the stream's sessions.
func (s *stream) closeChannels() {
	s.parking.abandon()
	for _, ch := range s.channels {
		ch.session.Close()
	}
	s.out.Flush()
}

// awaitCloseOk lets a client answer connection.close before it meets the end of
// the stream, which some report in place of the reason. The deadline bounds it.
func (s *stream) awaitCloseOk() {
	for {
		f, err := s.nextFrame()
		if err != nil {
			return
		}
		if f.Type != wire.FrameMethod {
			continue
		}
		switch id, _, _ := f.Method(); id {
		case wire.ConnectionCloseID:
			_, _ = s.conn.Write(wire.ConnectionCloseOk{}.Append(nil, 0)) // it crossed ours; all is said
			return
		case wire.ConnectionCloseOkID:
			return
		}
	}
}

// send queues frames of channel 0. Any goroutine may call it.
func (s *stream) send(frames []byte) {
	s.mu.Lock()
	if !s.finished {
		s.direct = append(s.direct, frames...)
	}
	s.mu.Unlock()
	s.writer.Wake()
}

// drain waits until all that the channels have to say is written.
func (s *stream) drain(deadline time.Time) error {
	s.writer.Flush()
	return s.writer.Drain(deadline)
}

// sayLast writes frames that nothing may follow.
func (s *stream) sayLast(frames []byte, deadline time.Time) error {
	s.mu.Lock()
	s.direct, s.finished = frames, true
	s.mu.Unlock()
	return s.drain(deadline)
}

// Fill makes a stream a transports.Source.
func (s *stream) Fill(b *transports.Batch) {
	s.mu.Lock()
	b.Buf, s.direct = append(b.Buf, s.direct...), nil
	finished := s.finished
	s.mu.Unlock()
	if finished {
		return
	}
	before := b.Len()
	s.batch = b
	for b.Len() < transports.BatchBytes && s.out.Pull() {
	}
	s.batch = nil
	if b.Len() > before {
		s.connection.heart.spoke.Store(true)
	}
}
