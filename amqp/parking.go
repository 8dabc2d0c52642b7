package amqp

import (
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
)

// maxParkedBytes is how much input is set aside before the stream stops reading.
const maxParkedBytes = 1 << 20

// parking holds the frames of channels whose publish is blocked. Their acks go
// past it: a worker that publishes and consumes on one socket must be able to
// drain the queues that are the reason for the block.
type parking struct {
	frames  []byte
	relief  <-chan struct{}
	gone    chan struct{} // closed when nobody waits for relief any more
	closing bool          // connection.close is among the frames
}

func (s *stream) park(ch *channel, frames []byte, blocked *core.Blocked) {
	if s.parking == nil {
		p := &parking{relief: blocked.Relief, gone: make(chan struct{})}
		s.parking = p
		if !s.blocked {
			s.blocked = true
			s.connection.setBlocked(+1, blocked.Reason)
		}
		go func() {
			select {
			case <-p.relief:
				s.pokeUnlessEnding()
			case <-p.gone:
			}
		}()
	}
	ch.parked = true
	s.parking.add(frames)
}

func (s *stream) pokeUnlessEnding() {
	c := s.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reason.Load() == nil {
		s.poke()
	}
}

func (p *parking) add(frames []byte) { p.frames = append(p.frames, frames...) }

func (p *parking) full() bool { return p != nil && len(p.frames) >= maxParkedBytes }

func (p *parking) abandon() {
	if p != nil {
		close(p.gone)
	}
}

// holds reports whether f must wait its turn behind the parked frames.
func (p *parking) holds(ch *channel, f wire.Frame) bool {
	var id wire.MethodID
	if f.Type == wire.FrameMethod {
		id, _, _ = f.Method()
	}
	if p.closing = p.closing || id == wire.ConnectionCloseID; p.closing {
		return f.Type != wire.FrameHeartbeat
	}
	if ch == nil || !ch.parked {
		return false
	}
	// In a transaction, an ack's place says which commit it belongs to.
	return ch.tx != nil || id != wire.BasicAckID && id != wire.BasicNackID && id != wire.BasicRejectID
}

// unpark tries the parked frames again, if relief has come.
func (s *stream) unpark() error {
	p := s.parking
	select {
	case <-p.relief:
	default:
		return nil
	}
	p.abandon()
	s.parking = nil
	for _, ch := range s.channels {
		ch.parked = false
	}
	_, err := s.handleFrames(p.frames)
	if s.parking == nil {
		s.blocked = false
		s.connection.setBlocked(-1, "")
	}
	return err
}
