package amqp

import (
	"net"
	"sync/atomic"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/transports"
)

// stream is one byte stream of a connection, with the channels opened on it. It
// is a transports.Protocol.
type stream struct {
	connection *Connection
	conn       net.Conn
	link       *transports.Link
	finished   atomic.Bool // all its input is safe, so a failed write spoils nothing

	channels    map[uint16]*channel
	recent      *channel // spares the lookup for a run of frames
	arena       message.Arena
	closeParked bool // connection.close is among the parked frames
}

func newStream(c *Connection, conn net.Conn) *stream {
	s := &stream{connection: c, conn: conn}
	s.link = transports.NewLink(conn, c.server.broker, s, &c.heart)
	return s
}

func (s *stream) Fail(err error) {
	if !s.finished.Load() {
		s.connection.Abort(err)
	}
}

func (s *stream) Blocked(reason string) { s.connection.setBlocked(reason) }

func (s *stream) Resume() {
	s.closeParked = false
	for _, ch := range s.channels {
		ch.parked = false
	}
}

// mustWait reports whether f has to stay behind the parked frames.
func (s *stream) mustWait(ch *channel, f wire.Frame) bool {
	var id wire.MethodID
	if f.Type == wire.FrameMethod {
		id, _, _ = f.Method()
	}
	if s.closeParked = s.closeParked || id == wire.ConnectionCloseID; s.closeParked {
		return f.Type != wire.FrameHeartbeat
	}
	if ch == nil || !ch.parked {
		return false
	}
	// In a transaction, an ack's place says which commit it belongs to.
	return ch.tx != nil || id != wire.BasicAckID && id != wire.BasicNackID && id != wire.BasicRejectID
}

// nextFrame serves the handshake and the close, which go one frame at a time.
func (s *stream) nextFrame() (wire.Frame, error) {
	for {
		f, n, err := wire.ParseFrame(s.link.Unread(), s.connection.maxIncoming)
		if err != nil || n > 0 {
			s.link.Consume(n)
			return f, err
		}
		if err := s.link.Read(); err != nil {
			return f, err
		}
	}
}

// awaitSafe waits until all that the stream's channels have changed is committed.
func (s *stream) awaitSafe() error {
	for _, ch := range s.channels {
		if err := ch.session.AwaitSafe(); err != nil {
			return wire.Errorf(wire.InternalError, "the broker stopped before all publishes were safe")
		}
	}
	return nil
}

// closeChannels ends the stream's sessions.
func (s *stream) closeChannels() {
	for _, ch := range s.channels {
		ch.session.Close()
	}
	s.link.Output().Flush()
}

// awaitCloseOk lets a client answer connection.close before it meets the end of
// the stream, which some report in place of the reason.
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
