package quicamqp

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

const leaderLost = "the cluster's leader was lost"

// follower passes a session's streams to the leader. Of the mapping it does only
// what needs the QUIC connection: spare copies, and the lingering at the end.
type follower struct {
	relay
	session *session
}

// relayTo returns when the connection has ended.
func (s *session) relayTo(pipe net.Conn) {
	mux, _ := yamux.Client(pipe, relayConfig()) // it fails only for a bad configuration
	f := &follower{relay: relay{mux: mux}, session: s}
	defer f.close()
	var err error
	if f.signals, err = mux.OpenStream(); err != nil {
		s.fail(&failure{codeUnavailable, leaderLost})
		return
	}
	ctx := s.conn.Context()
	keep := context.AfterFunc(ctx, func() { f.end(&failure{codeUnavailable, s.explain(context.Cause(ctx)).Error()}, relayGrace) })
	defer keep()

	controlSent := f.join(s.control.lane)
	reason := f.receive(sync.OnceFunc(func() {
		s.conn.loggedIn()
		go func() { _ = s.acceptLanes(func(l *lane) { f.join(l) }) }() // the leader is told why, above
	}), leaderLost)
	if reason.code == codeDone { // the leader has the client's FIN, but the client may lack the leader's
		select {
		case <-controlSent:
			s.conn.finish()
			return
		case <-time.After(finTimeout):
			reason = slowFIN()
		}
	}
	s.fail(reason)
}

// join copies both ways between a lane and a new stream of the relay. The
// channel is closed when nothing more will go to the client.
func (f *follower) join(l *lane) <-chan struct{} {
	sent := make(chan struct{})
	stream, err := f.mux.OpenStream()
	if err != nil {
		f.close()
		close(sent)
		return sent
	}
	leader := relayedStream{stream, f.session.conn.Context(), func(int) {}}
	pass := func(to io.Writer, fin io.Closer, read func([]byte) (int, error)) {
		// Any other error ends the connection, and is reported with that.
		if copyBursts(to, read) == io.EOF {
			_ = fin.Close()
		}
	}
	go pass(leader, leader, l.read)
	go func() {
		defer close(sent)
		pass(l, l.stream, leader.Read)
	}()
	return sent
}

var burstBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// copyBursts is io.Copy for a stream that is mostly idle: it holds a large buffer
// only while reads fill what they are given. It returns io.EOF too.
func copyBursts(to io.Writer, read func([]byte) (int, error)) error {
	step := func(buf []byte) (int, error) {
		n, err := read(buf)
		if n > 0 {
			if _, err := to.Write(buf[:n]); err != nil {
				return n, err
			}
		}
		return n, err
	}
	for small := make([]byte, idleBufferBytes); ; {
		n, err := step(small)
		if n == len(small) {
			large := burstBuffers.Get().(*[64 << 10]byte)
			for err == nil && n >= len(small) {
				n, err = step(large[:])
			}
			burstBuffers.Put(large)
		}
		if err != nil {
			return err
		}
	}
}
