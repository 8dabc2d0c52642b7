package bench

import (
	"fmt"
	"maps"
	"math"
	"sync/atomic"
	"time"
)

// publisher writes a lane's messages in batches, as far as confirms and consumers allow.
type publisher struct {
	t        *trial
	conn     *conn
	protocol protocol
	lane
	heads     []head // what goes before a body, for each route
	consumers []*consumer
	pace      *pace
	wake      signal
	sent      int64
	confirmed atomic.Int64
}

func (t *trial) newPublisher(l lane, over protocol) (*publisher, error) {
	p := &publisher{t: t, protocol: over, lane: l, wake: newSignal()}
	return p, over.openPublisher(p)
}

func (p *publisher) start() {
	p.t.read(p.conn, func() error { return p.protocol.readConfirms(p) })
}

// quota returns how many messages one of n publishers sends, and when it stops regardless.
func (t *trial) quota(i, n int) (count int64, stop func() bool) {
	if t.count > 0 {
		return int64((t.count + n - 1 - i) / n), never
	}
	deadline := time.Now().Add(t.opts.Duration)
	return math.MaxInt64, func() bool { return !time.Now().Before(deadline) }
}

func never() bool { return false }

// run publishes, and returns once all that it sent is confirmed and consumed.
func (p *publisher) run(count int64, stop func() bool) error {
	perBatch := int64(max(1, batchBytes/len(p.protocol.appendMessages(nil, p, 0, 1))))
	var out []byte
	for p.sent < count && (p.sent == 0 || !stop()) {
		limit, err := p.awaitRoom()
		if err != nil {
			return err
		}
		limit = min(limit, count, p.sent+perBatch)
		out, p.sent = p.protocol.appendMessages(out[:0], p, p.sent, limit), limit
		if err := p.conn.write(out); err != nil {
			return err
		}
	}
	for p.t.unconfirmed > 0 && p.confirmed.Load() < p.sent {
		if err := p.wake.wait(p.t.ctx); err != nil {
			return fmt.Errorf("%d of %d messages were confirmed: %w", p.confirmed.Load(), p.sent, err)
		}
	}
	if n := p.confirmed.Load(); n > p.sent {
		return fmt.Errorf("verification failed: %d messages were confirmed, of %d published", n, p.sent)
	}
	for _, c := range p.consumers {
		if err := c.await(p.sent); err != nil {
			return err
		}
	}
	return nil
}

// awaitRoom returns how many messages may have been sent by now, once that is more than were.
func (p *publisher) awaitRoom() (limit int64, err error) {
	due := int64(math.MaxInt64)
	if p.pace != nil {
		if due, err = p.pace.await(p.sent); err != nil {
			return 0, err
		}
	}
	for {
		limit = due
		if p.t.unconfirmed > 0 {
			limit = min(limit, p.confirmed.Load()+int64(p.t.unconfirmed))
		}
		for _, c := range p.consumers {
			limit = min(limit, c.done.Load()+int64(p.t.ahead))
		}
		if limit > p.sent {
			return limit, nil
		}
		if err := p.wake.wait(p.t.ctx); err != nil {
			return 0, err
		}
	}
}

// confirms counts confirmed publishes, which several queues may confirm out of order.
type confirms struct {
	upTo  uint64          // all tags up to here are confirmed
	early map[uint64]bool // confirmed tags beyond upTo+1
}

func (c *confirms) count() int64 { return int64(c.upTo) + int64(len(c.early)) }

// add reports whether the confirm was news.
func (c *confirms) add(tag uint64, multiple bool) bool {
	switch {
	case tag <= c.upTo || !multiple && c.early[tag]:
		return false
	case multiple:
		maps.DeleteFunc(c.early, func(early uint64, _ bool) bool { return early <= tag })
	case tag > c.upTo+1:
		if c.early == nil {
			c.early = map[uint64]bool{}
		}
		c.early[tag] = true
		return true
	}
	for c.upTo = tag; c.early[c.upTo+1]; c.upTo++ {
		delete(c.early, c.upTo+1)
	}
	return true
}
