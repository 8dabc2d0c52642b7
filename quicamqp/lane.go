package quicamqp

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// lane is one QUIC stream. It has one reader and one writer at a time.
type lane struct {
	session *session
	stream  stream

	// Of the reader.
	streamed  uint64 // bytes taken from the stream; spare copies can be ahead of it
	buffered  int64  // what the reader is taken to hold, as told to the account
	frames    scanner
	unhandled uint64 // frames that ended in the last Read

	wrote uint64 // of the writer
	out   outbox // used only when lanes are merged

	mu       sync.Mutex
	inbox    inbox
	deadline time.Time // for reading, as the caller set it
	poked    bool      // the stream's deadline is in the past, to make way for a spare copy
	stopped  bool
}

// Read reads a channel's stream. Coming back for more says that the frames read
// so far are dealt with, which is what a fence waits for.
func (l *lane) Read(p []byte) (int, error) {
	s := l.session
	s.handled.Add(l.unhandled)
	l.unhandled = 0
	s.nudge()

	n, err := l.read(p)
	if errors.Is(err, io.EOF) {
		return 0, s.failed(violation("stream %d ended before the connection", l.stream.StreamID()))
	}
	unbound := l.frames.channel == 0
	frames, f := l.frames.scan(p[:n])
	if f == nil && unbound && l.frames.channel != 0 {
		f = s.bind(l.frames.channel, l)
	}
	if f != nil {
		return 0, s.failed(f)
	}
	l.unhandled = frames
	return n, err
}

// read returns the next bytes, from the stream or a spare copy, or else an error.
func (l *lane) read(p []byte) (int, error) {
	l.holds(len(p))
	n, err := l.next(p)
	if l.holds(len(p) + n); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		l.holds(0)
	}
	return n, err
}

// holds counts the reader's buffer, and the copy that it keeps of a blocked publish.
func (l *lane) holds(bytes int) {
	held := int64(max(0, bytes-2*idleBufferBytes))
	l.session.account.add(held - l.buffered)
	l.buffered = held
}

func (l *lane) next(p []byte) (int, error) {
	for len(p) > 0 {
		if n, err := l.readSpare(p); n > 0 || err != nil {
			return n, err
		}
		n, err := l.stream.Read(p)
		l.mu.Lock()
		fresh := l.inbox.fresh(l.streamed, p[:n])
		poked, stopped := l.poked, l.stopped
		l.mu.Unlock()
		l.streamed += uint64(n)
		switch timedOut := errors.Is(err, os.ErrDeadlineExceeded); {
		case stopped:
			return 0, net.ErrClosed
		case len(fresh) == n && n > 0:
			return n, nil // the stream repeats its error
		case len(fresh) > 0:
			return copy(p, fresh), nil
		case err == nil, timedOut && poked:
		case timedOut, err == io.EOF:
			return 0, err
		default:
			return 0, l.session.explain(err)
		}
	}
	return 0, nil
}

func (l *lane) readSpare(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return 0, net.ErrClosed
	}
	if l.poked {
		l.poked = false
		_ = l.stream.SetReadDeadline(l.deadline) // it never fails
	}
	return l.inbox.take(p), nil
}

// offer takes a spare copy, and interrupts the reader if that is waiting for it.
func (l *lane) offer(c spare) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.stopped && l.inbox.put(c) {
		l.poked = true
		_ = l.stream.SetReadDeadline(time.Unix(1, 0)) // it never fails
	}
}

func (l *lane) Write(p []byte) (int, error) {
	waiting := int64(max(0, len(p)-idleBufferBytes))
	l.session.account.add(waiting)
	n, err := l.stream.Write(p)
	l.session.account.add(-waiting)
	if l.session.spares != nil && n > 0 && l != l.session.control.lane {
		l.session.spares.wrote(spare{l.stream.StreamID(), l.wrote, p[:n]})
	}
	l.wrote += uint64(n)
	return n, l.writeError(err)
}

func (l *lane) writeError(err error) error {
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return l.session.explain(err)
}

// stop makes reads fail from now on, and reports whether they did not already.
func (l *lane) stop() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := !l.stopped
	l.stopped = true
	_ = l.stream.SetReadDeadline(time.Time{}) // it never fails
	return first
}

// discard drops all further input, so that the peer's writes do not block.
func (l *lane) discard() {
	if l.stop() {
		go func() { _, _ = io.Copy(io.Discard, l.stream) }() // until the connection ends
	}
}

func (l *lane) readDeadline() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.deadline
}

func (l *lane) SetReadDeadline(t time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.deadline = t; l.poked || l.stopped {
		return nil
	}
	return l.stream.SetReadDeadline(t)
}

func (l *lane) SetWriteDeadline(t time.Time) error { return l.stream.SetWriteDeadline(t) }

func (l *lane) SetDeadline(t time.Time) error {
	return errors.Join(l.SetReadDeadline(t), l.SetWriteDeadline(t))
}

func (l *lane) LocalAddr() net.Addr  { return l.session.local }
func (l *lane) RemoteAddr() net.Addr { return l.session.remote }
