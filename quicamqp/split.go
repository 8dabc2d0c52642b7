package quicamqp

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"github.com/warrenmq/warren/amqp/wire"
)

// outboxBytes is how much may wait for one channel before Write blocks, and with
// it the other channels of whoever writes.
const outboxBytes = 256 << 10

// Write sends each frame on its channel's stream. After an error, a deadline's
// too, part of a frame may be lost, so the connection is of no more use.
func (m *merged) Write(p []byte) (int, error) {
	m.writing <- struct{}{}
	defer func() { <-m.writing }()
	defer m.spoke.Store(true)
	buf := p
	if len(m.partial) > 0 {
		m.partial = append(m.partial, p...)
		buf = m.partial
	}
	used, err := m.split(buf)
	if err != nil {
		m.end(err)
		return 0, err
	}
	if used > 0 || len(m.partial) == 0 {
		m.partial = append(m.partial[:0], buf[used:]...)
	}
	return len(p), nil
}

// split sends the whole frames in buf, and returns their size.
func (m *merged) split(buf []byte) (used int, err error) {
	for err = m.writeError(); err == nil; {
		var n int
		if n, err = cutFrame(buf[used:], !m.begun); err != nil {
			return used, fmt.Errorf("what was written is not AMQP 0-9-1: %w", err)
		} else if n == 0 {
			return used, nil
		}
		header := buf[used] == wire.ProtocolHeader[0]
		m.begun = true
		channel := channelOf(buf[used:])
		if header || channel == 0 {
			_, err = m.session.control.Write(m.onControl(buf[used : used+n]))
			used += n
			continue
		}
		// A message's frames go together, so that they can share a packet.
		frames := uint64(1)
		for ; n < outboxBytes; frames++ {
			next, _ := cutFrame(buf[used+n:], false) // the next round reports an error
			if next == 0 || channelOf(buf[used+n:]) != channel {
				break
			}
			n += next
		}
		err = m.send(channel, buf[used:used+n], frames)
		used += n
	}
	return used, err
}

func (m *merged) writeError() error {
	reason := m.ended.Load()
	switch {
	case reason == nil:
		return nil
	case *reason == io.EOF:
		return fmt.Errorf("the peer has closed the connection: %w", net.ErrClosed)
	}
	return *reason
}

func (m *merged) send(channel uint16, data []byte, frames uint64) (err error) {
	if m.recentOf != channel {
		l := m.session.laneOf(channel)
		if l == nil {
			if l, err = m.openLane(channel); err != nil {
				return err
			}
		}
		m.recent, m.recentOf = l, channel
	}
	l := m.recent
	for l.out.full() {
		select {
		case <-m.room:
		case <-m.done:
			return m.writeError()
		case <-m.session.conn.Context().Done():
			return m.session.explain(context.Cause(m.session.conn.Context()))
		case <-expiry(*m.writeDeadline.Load()):
			return os.ErrDeadlineExceeded
		}
	}
	// After connection.close, the peer would discard them anyway.
	if m.session.countSent(frames) && l.out.add(data) {
		go m.drain(l)
	}
	return nil
}

func (m *merged) drain(l *lane) {
	for batch := l.out.swap(nil); len(batch) > 0; batch = l.out.swap(batch) {
		nudge(m.room)
		if _, err := l.Write(batch); err != nil {
			return // the connection has ended, as the pumps find too
		}
	}
}

// outbox holds what waits for a stream, so that one that is stalled does not stop
// the writer at once. Whatever arrives during one write makes the next.
type outbox struct {
	mu       sync.Mutex
	waiting  []byte
	draining bool
}

var outboxBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (o *outbox) full() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.waiting) >= outboxBytes
}

// add reports whether the caller must start the draining.
func (o *outbox) add(data []byte) (start bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.waiting == nil {
		o.waiting = *outboxBuffers.Get().(*[]byte)
	}
	o.waiting = append(o.waiting, data...)
	start, o.draining = !o.draining, true
	return start
}

// swap takes back a batch that is written, and returns the next. An empty one
// ends the draining.
func (o *outbox) swap(written []byte) (next []byte) {
	if written != nil {
		outboxBuffers.Put(new(written[:0]))
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	next, o.waiting = o.waiting, nil
	o.draining = len(next) > 0
	return next
}
