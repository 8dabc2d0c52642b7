package bench

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"
)

// flow runs publishers and consumers at once. The time runs from the first publish until the
// last message is checked and confirmed.
func (t *trial) flow() error {
	lanes, err := t.declare()
	if err != nil {
		return err
	}
	publishers := make([]*publisher, len(lanes))
	var conns []*conn
	for i, l := range lanes {
		if publishers[i], err = t.connect(l); err != nil {
			return err
		}
		conns = append(conns, publishers[i].conn)
		for _, c := range publishers[i].consumers {
			conns = append(conns, c.conn)
		}
	}
	span, err := t.measure(func() error {
		return t.parallel(len(publishers), func(i int) error { return t.drive(publishers[i], i) })
	})
	if err != nil {
		return err
	}
	if err := t.hangUp(conns...); err != nil {
		return err
	}
	if t.rate > 0 {
		t.recordTimes("", publishers[0].consumers[0].latencies, 50, 99)
	} else {
		t.recordRate("rate", "msg/s", span)
	}
	t.recordCPU("µs/msg", span)
	return nil
}

// connect sets up a lane's publisher and consumers.
func (t *trial) connect(l lane) (*publisher, error) {
	var over protocol = overAMQP{}
	if t.scheme != "" {
		over = overSTOMP{}
	}
	p, err := t.newPublisher(l, over)
	if err != nil {
		return nil, err
	}
	queuesEach := len(l.queues)
	if t.exchange != "" {
		queuesEach = 1
	}
	for queues := range slices.Chunk(l.queues, queuesEach) {
		c, err := t.newConsumer(lane{queues: queues, bodies: l.bodies}, over, p.wake)
		if err != nil {
			return nil, err
		}
		if err := c.subscribe(); err != nil {
			return nil, err
		}
		p.consumers = append(p.consumers, c)
	}
	return p, nil
}

// drive runs lane i.
func (t *trial) drive(p *publisher, i int) (err error) {
	if t.rate > 0 {
		c := p.consumers[0]
		c.latencies = make([]time.Duration, 0, min(t.count, 1<<20))
		if p.pace, err = startPace(t.rate); err != nil {
			return err
		}
		defer p.pace.stop()
		c.lateness = p.pace.lateness
	}
	p.start()
	for _, c := range p.consumers {
		c.start()
	}
	return p.run(t.quota(i, t.lanes))
}

// percentile returns the nearest rank.
func percentile(sorted []time.Duration, percent float64) time.Duration {
	return sorted[int(math.Ceil(float64(len(sorted))*percent/100))-1]
}

// churn connects, publishes once and closes, over and over. Separate connections promise no
// order, so the consumer checks that each message arrives exactly once.
func (t *trial) churn() error {
	l, err := t.declareLane()
	if err != nil {
		return err
	}
	c, err := t.newConsumer(l, overAMQP{}, newSignal())
	if err != nil {
		return err
	}
	if err := c.subscribe(); err != nil {
		return err
	}
	c.order = newOrder(0)
	c.start()

	head := slices.Clip(t.head(l.routes[0]).bytes)
	var sent atomic.Int64
	worker := func(i int) error {
		count, stop := t.quota(i, t.connections)
		for n := int64(0); n < count && (n == 0 || !stop()); n++ {
			conn, err := t.dial()
			if err != nil {
				return err
			}
			if err := conn.write(l.bodies.appendFrames(head, sent.Add(1), conn.frameMax)); err != nil {
				return err
			}
			if err := conn.close(); err != nil {
				return fmt.Errorf("close: %w", err)
			}
		}
		return nil
	}
	span, err := t.measure(func() error {
		if err := t.parallel(t.connections, worker); err != nil {
			return err
		}
		return c.await(sent.Load())
	})
	if err != nil {
		return err
	}
	t.recordRate("rate", "conn/s", span)
	t.recordCPU("µs/conn", span)
	return t.hangUp(c.conn)
}
