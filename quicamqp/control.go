package quicamqp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
)

// control is the first stream, as plain AMQP on channel 0: it adds fences to what
// is written, and waits at those that it reads.
type control struct {
	*lane
	in controlReader

	writing chan struct{} // a lock
	torn    bool          // a write ended within a frame
}

func newControl(s *session, stream stream) *control {
	c := &control{lane: &lane{session: s, stream: stream}, writing: make(chan struct{}, 1)}
	c.in = controlReader{read: c.read, await: c.await}
	return c
}

func (c *control) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	if f, ok := errors.AsType[*failure](err); ok {
		c.session.fail(f)
	}
	return n, err
}

// await returns once as many channel frames are handled as a fence has announced.
func (c *control) await(announced uint64) error {
	s := c.session
	for {
		switch handled := s.handled.Load(); {
		case s.abandoned.Load() || handled == announced:
			return nil
		case handled > announced:
			return violation("a fence announced %d channel frames, but %d came", announced, handled)
		}
		select {
		case <-s.progress:
		case <-expiry(c.readDeadline()):
			return os.ErrDeadlineExceeded
		case <-s.conn.Context().Done():
			return s.explain(context.Cause(s.conn.Context()))
		case <-time.After(fenceTimeout):
			return &failure{codeTimeout, fmt.Sprintf("a fence announced %d channel frames, but only %d could be handled, and none for %s",
				announced, s.handled.Load(), fenceTimeout)}
		}
	}
}

// expiry returns a channel that is ready at the deadline, if there is one.
func expiry(deadline time.Time) <-chan time.Time {
	if deadline.IsZero() {
		return nil
	}
	return time.After(time.Until(deadline))
}

func (c *control) SetReadDeadline(t time.Time) error {
	defer c.session.nudge()
	return c.lane.SetReadDeadline(t)
}

func (c *control) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// Write takes whole frames, or a protocol header.
func (c *control) Write(p []byte) (int, error) {
	c.writing <- struct{}{}
	defer func() { <-c.writing }()
	var fenced []byte
	for rest := p; len(rest) > 0; {
		n := min(wire.FrameSize(rest), int64(len(rest)))
		if needsFence(methodOf(rest[:n])) {
			fenced = appendFence(fenced, c.session.seal())
		}
		fenced, rest = append(fenced, rest[:n]...), rest[n:]
	}
	if n, err := c.stream.Write(fenced); err != nil {
		c.torn = c.torn || n > 0
		return 0, c.writeError(err)
	}
	return len(p), nil
}

// finish sends the last fence and the FIN.
func (c *control) finish() error {
	c.writing <- struct{}{}
	defer func() { <-c.writing }()
	if c.torn {
		return net.ErrClosed
	}
	fence := appendFence(nil, c.session.seal())
	for { // the stream's last user may leave it a deadline at any time
		_ = c.stream.SetWriteDeadline(time.Time{}) // it never fails
		n, err := c.stream.Write(fence)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return errors.Join(err, c.stream.Close())
		}
		fence = fence[n:]
	}
}

func (c *control) Close() error {
	c.session.close()
	return nil
}

// CloseWrite is Close, which sees to it that the peer can read everything.
func (c *control) CloseWrite() error { return c.Close() }
