package quicamqp

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/transports"
)

const (
	// maxFrame bounds the frames that are held whole. It is well over any frame-max
	// on offer, since brokers let a content header exceed that.
	maxFrame = 1 << 20
	// farEndFrameMax is the most that a tunnel's far end lets a broker offer.
	farEndFrameMax = 128 << 10
	// closeWait is how long Close waits for the peer to have read everything, for
	// the sake of a program that exits next.
	closeWait = time.Second
)

// merged is a session as one byte stream of plain AMQP.
type merged struct {
	session *session
	// openLane finds a lane for a channel that has none.
	openLane func(channel uint16) (*lane, error)
	// onControl sees each frame that is written on channel 0, and may replace it.
	onControl func(frame []byte) []byte

	reader, feed net.Conn      // the ends of a pipe
	feeding      chan struct{} // a lock on feed
	ended        atomic.Pointer[error]
	done         chan struct{} // closed when ended is set

	writing  chan struct{} // a lock on the rest of this group
	partial  []byte        // the start of a frame
	begun    bool
	recent   *lane // spares the lookup for a run of frames
	recentOf uint16

	beating      atomic.Bool // this end keeps the client's heartbeat
	heard, spoke atomic.Bool // bytes have come from the peer, and from Write

	room          chan struct{} // wakes a Write that waits
	writeDeadline atomic.Pointer[time.Time]
}

func newMerged(s *session) *merged {
	m := &merged{
		session: s,
		feeding: make(chan struct{}, 1), writing: make(chan struct{}, 1), room: make(chan struct{}, 1), done: make(chan struct{}),
	}
	m.reader, m.feed = net.Pipe()
	m.writeDeadline.Store(new(time.Time))
	go m.pump(s.control)
	return m
}

func newClient(conn *quic.Conn, first *quic.Stream, patience time.Duration) *merged {
	s := newQUICSession(conn, first)
	m := newMerged(s)
	m.onControl = func(frame []byte) []byte { return m.stretchHeartbeat(frame, patience) }
	m.openLane = func(channel uint16) (*lane, error) {
		stream, err := conn.OpenStream()
		if s.conn.Context().Err() != nil {
			return nil, s.explain(err)
		} else if err != nil {
			return nil, s.failed(violation("channel %d needs a stream, but the server allows only as many channel numbers as its channel-max", channel))
		}
		l := s.addLane(stream)
		l.frames.channel = channel
		go m.pump(&channelConn{lane: l})
		_ = s.bind(channel, l) // Write has just found it free
		return l, nil
	}
	return m
}

func newFarEnd(s *session, cfg *ListenConfig) *merged {
	m := newMerged(s)
	m.openLane = func(channel uint16) (*lane, error) {
		return nil, s.failed(violation("the broker wrote on channel %d, which the client has not used", channel))
	}
	slow := time.AfterFunc(cfg.LoginTimeout, func() { s.fail(cfg.slowLogin()) })
	context.AfterFunc(s.conn.Context(), func() { slow.Stop() })
	open := sync.OnceFunc(func() {
		slow.Stop()
		s.conn.loggedIn()
		go func() { _ = s.acceptLanes(func(l *lane) { go m.pump(&channelConn{lane: l}) }) }() // the pumps meet the same error
	})
	m.onControl = func(frame []byte) []byte {
		var tune wire.ConnectionTune
		switch id := methodOf(frame); {
		case id == wire.ConnectionOpenOkID:
			open()
		case id == wire.ConnectionTuneID && len(frame) > methodStart && tune.Decode(frame[methodStart:len(frame)-1]) == nil:
			tune.ChannelMax, tune.FrameMax = atMost(tune.ChannelMax, cfg.MaxChannels), atMost(tune.FrameMax, farEndFrameMax)
			return tune.Append(nil, 0)
		}
		return frame
	}
	return m
}

// atMost lowers an offer, in which 0 means no limit.
func atMost[N uint16 | uint32](offer, limit N) N {
	if offer == 0 {
		return limit
	}
	return min(offer, limit)
}

// cutFrame returns the size of the whole frame at the start of buf, or 0 if there
// is none yet. At the start of a connection that may be a protocol header.
func cutFrame(buf []byte, first bool) (int, error) {
	if size := len(wire.ProtocolHeader); first && len(buf) > 0 && buf[0] == wire.ProtocolHeader[0] {
		if len(buf) < size {
			return 0, nil
		}
		return size, nil
	}
	_, n, err := wire.ParseFrame(buf, maxFrame)
	return n, err
}

// pump passes one stream's whole frames to Read.
func (m *merged) pump(from net.Conn) {
	in := transports.NewReader(from)
	defer in.Release()
	for _, first := from.(*control); ; {
		buf, err := in.Fill()
		if err != nil {
			m.end(err)
			return
		}
		m.heard.Store(true)
		whole := 0
		for {
			n, err := cutFrame(buf[whole:], first)
			if err != nil {
				m.end(m.session.failed(violation("%v", err)))
				return
			} else if n == 0 {
				break
			}
			whole, first = whole+n, false
		}
		if whole > 0 {
			m.feeding <- struct{}{}
			m.give(buf[:whole])
			in.Consume(whole)
		}
	}
}

// give passes frames to Read, and unlocks feeding.
func (m *merged) give(frames []byte) {
	_, _ = m.feed.Write(frames) // it fails only after end
	<-m.feeding
}

// end makes Read and Write fail, for the first reason given.
func (m *merged) end(reason error) {
	if m.ended.CompareAndSwap(nil, &reason) {
		close(m.done)
		_ = m.feed.Close() // it never fails
	}
}

func (m *merged) Read(p []byte) (int, error) {
	n, err := m.reader.Read(p)
	if err == io.EOF {
		err = *m.ended.Load()
	}
	return n, err
}

// Close returns once the peer has all that was written, or after a second; the
// rest is still sent after that.
func (m *merged) Close() error {
	m.end(net.ErrClosed)
	m.session.close()
	select {
	case <-m.session.peerDone:
	case <-time.After(closeWait):
	}
	return nil
}

func (m *merged) SetReadDeadline(t time.Time) error {
	_ = m.reader.SetReadDeadline(t) // it fails only after end, which Read reports
	return nil
}

func (m *merged) SetWriteDeadline(t time.Time) error {
	m.writeDeadline.Store(&t)
	nudge(m.room)
	return m.session.control.SetWriteDeadline(t)
}

func (m *merged) SetDeadline(t time.Time) error {
	return errors.Join(m.SetReadDeadline(t), m.SetWriteDeadline(t))
}

func (m *merged) LocalAddr() net.Addr  { return m.session.local }
func (m *merged) RemoteAddr() net.Addr { return m.session.remote }
