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
		latencies := publishers[0].consumers[0].latencies
		slices.Sort(latencies)
		t.record(metric{"p50", "µs", true}, micros(percentile(latencies, 50)))
		t.record(metric{"p99", "µs", true}, micros(percentile(latencies, 99)))
	} else {
		t.recordRate("rate", "msg/s", span)
	}
	t.recordCPU("µs/msg", span)
	return nil
}

// connect sets up a lane's publisher and consumers.
func (t *trial) connect(l lane) (*publisher, error) {
	p, err := t.newPublisher(l)
	if err != nil {
		return nil, err
	}
	queuesEach := len(l.queues)
	if t.exchange != "" {
		queuesEach = 1
	}
	for queues := range slices.Chunk(l.queues, queuesEach) {
		c, err := t.newConsumer(queues, l.bodies, p.wake)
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
		c.pace = p.pace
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

// backlog fills a queue that has no consumer, and then drains it.
func (t *trial) backlog() error {
	lanes, err := t.declare()
	if err != nil {
		return err
	}
	l := lanes[0]
	p, err := t.newPublisher(l)
	if err != nil {
		return err
	}
	p.start()
	fill, err := t.measure(func() error { return p.run(t.quota(0, 1)) })
	if err != nil {
		return err
	}
	if err := t.hangUp(p.conn); err != nil {
		return err
	}
	if t.fillOnly {
		t.owned = topology{}
		t.recordRate("fill", "msg/s", fill)
		t.recordCPU("µs/msg", fill)
		t.note("kept the queue %s", l.queues[0])
		return t.recordAnonymousMemory()
	}

	c, err := t.newConsumer(l.queues, l.bodies, newSignal())
	if err != nil {
		return err
	}
	drain, err := t.measure(func() error {
		if err := c.subscribe(); err != nil {
			return err
		}
		c.start()
		return c.await(p.sent)
	})
	if err != nil {
		return err
	}
	both := span{p.sent, fill.elapsed + drain.elapsed, fill.brokerCPU + drain.brokerCPU, fill.loadCPU + drain.loadCPU}
	t.recordRate("rate", "msg/s", both)
	t.recordRate("fill", "msg/s", fill)
	t.recordRate("drain", "msg/s", drain)
	t.recordCPU("µs/msg", both)
	return t.hangUp(c.conn)
}

// churn connects, publishes once and closes, over and over. Separate connections promise no
// order, so the consumer checks that each message arrives exactly once.
func (t *trial) churn() error {
	lanes, err := t.declare()
	if err != nil {
		return err
	}
	l := lanes[0]
	c, err := t.newConsumer(l.queues, l.bodies, newSignal())
	if err != nil {
		return err
	}
	if err := c.subscribe(); err != nil {
		return err
	}
	c.seen = map[int64]bool{}
	c.start()

	head := slices.Clip(t.head(l.routes[0]))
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
