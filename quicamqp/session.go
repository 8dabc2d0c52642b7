package quicamqp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/warrenmq/warren/transports"
)

// session is one QUIC connection, at either end.
type session struct {
	conn    carrier
	account *account            // nil at a client
	streams *transports.Streams // nil but where the client's streams arrive over QUIC
	// As they were at first: asking quic-go races with a change of path.
	local, remote net.Addr

	control *control
	spares  *spareSender // nil unless both ends take datagrams

	handled   atomic.Uint64 // channel frames that this end has dealt with
	abandoned atomic.Bool   // it will deal with no more
	progress  chan struct{} // wakes a fence that waits
	failure   atomic.Pointer[failure]

	closing  sync.Once
	peerDone chan struct{} // closed, after close, at the peer's FIN or the end of waiting for it

	mu        sync.Mutex
	lanes     map[quic.StreamID]*lane // of channels
	byChannel map[uint16]*lane
	sent      uint64 // channel frames
	sealed    bool   // a fence has given that number, so no more may follow
}

func newSession(conn carrier, first stream, local, remote net.Addr) *session {
	s := &session{
		conn: conn, account: accountOf(conn.Context()), local: local, remote: remote,
		progress: make(chan struct{}, 1), peerDone: make(chan struct{}),
		lanes: map[quic.StreamID]*lane{}, byChannel: map[uint16]*lane{},
	}
	s.control = newControl(s, first)
	return s
}

func newQUICSession(conn *quic.Conn, first *quic.Stream) *session {
	first.SetPriority(0, false)
	var control stream = first
	if a := accountOf(conn.Context()); a != nil {
		control = countedStream{first, a}
	}
	s := newSession(quicCarrier{conn}, control, conn.LocalAddr(), conn.RemoteAddr())
	if datagrams := conn.ConnectionState().SupportsDatagrams; datagrams.Local && datagrams.Remote {
		s.spares = &spareSender{conn: conn}
		go s.receiveSpares(conn)
	}
	return s
}

func (s *session) addLane(stream stream) *lane {
	l := &lane{session: s, stream: stream}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lanes[stream.StreamID()] = l
	return l
}

// acceptLanes passes on the client's streams until the connection ends, and returns why it did.
func (s *session) acceptLanes(use func(*lane)) error {
	for {
		stream, err := s.conn.accept(context.Background())
		if err != nil {
			return s.explain(err)
		}
		if s.streams != nil {
			s.streams.Add(channelCost)
		}
		use(s.addLane(stream))
	}
}

// bind gives a channel number to a lane for good, unless another has it.
func (s *session) bind(channel uint16, l *lane) *failure {
	s.mu.Lock()
	defer s.mu.Unlock()
	if other := s.byChannel[channel]; other != nil && other != l {
		return violation("a frame for channel %d came on stream %d, but that channel's stream is %d", channel, l.stream.StreamID(), other.stream.StreamID())
	}
	s.byChannel[channel] = l
	return nil
}

func (s *session) laneOf(channel uint16) *lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byChannel[channel]
}

// countSent reports whether these frames may still be sent.
func (s *session) countSent(frames uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.sealed {
		s.sent += frames
	}
	return !s.sealed
}

// seal returns the number for a fence.
func (s *session) seal() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sealed = true
	return s.sent
}

func (s *session) nudge() { nudge(s.progress) }

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// fail ends the connection at once, and tells the peer why.
func (s *session) fail(f *failure) {
	if s.failure.CompareAndSwap(nil, f) {
		s.conn.abort(f)
	}
}

// failed is fail for a caller that returns the error.
func (s *session) failed(f *failure) error {
	s.fail(f)
	return f
}

// explain turns quic-go's error into one that names the cause.
func (s *session) explain(err error) error {
	if f := s.failure.Load(); f != nil {
		return f
	}
	if relayed, ok := errors.AsType[*failure](err); ok {
		return errors.New(relayed.text)
	}
	if reset, ok := errors.AsType[*quic.StreamError](err); ok {
		return s.failed(violation("stream %d was reset", reset.StreamID))
	}
	if closed, ok := errors.AsType[*quic.ApplicationError](err); ok && closed.Remote && closed.ErrorCode != codeDone {
		return fmt.Errorf("the peer ended the QUIC connection: %q", closed.ErrorMessage)
	}
	return fmt.Errorf("QUIC connection: %w", err)
}

// close ends the transport in the background. Closing a QUIC connection drops
// whatever is in flight or unread, so that waits until the peer has said, with its
// FIN, that it wants no more.
func (s *session) close() {
	s.closing.Do(func() {
		s.abandoned.Store(true)
		s.control.stop()
		s.mu.Lock()
		lanes := slices.Collect(maps.Values(s.lanes))
		s.mu.Unlock()
		for _, l := range lanes {
			l.discard()
		}
		go s.end()
	})
}

func (s *session) end() {
	giveUp := time.AfterFunc(finTimeout, func() { s.fail(slowFIN()) })
	defer giveUp.Stop()
	err := s.control.finish()
	if err == nil {
		_, err = io.Copy(io.Discard, s.control.stream)
	}
	if close(s.peerDone); err == nil {
		s.conn.finish()
	} else {
		s.conn.abort(&failure{codeUnavailable, "the connection was given up before all was sent"})
	}
}

func slowFIN() *failure {
	return &failure{codeTimeout, fmt.Sprintf("the control stream did not end within %s", finTimeout)}
}
