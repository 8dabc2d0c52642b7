package bench

import "errors"

// backlog fills a queue that has no consumer, and then drains it.
func (t *trial) backlog() error {
	l, err := t.declareLane()
	if err != nil {
		return err
	}
	count, _ := t.quota(0, 1)
	fill, err := t.fill(l, count)
	if err != nil {
		return err
	}
	if t.fillOnly {
		t.recordRate("fill", "msg/s", fill)
		t.recordCPU("µs/msg", fill)
		return t.keep(l)
	}
	drain, err := t.drain(l, count, t.features.strands())
	if err != nil {
		return err
	}
	both := span{count, fill.elapsed + drain.elapsed, fill.brokerCPU + drain.brokerCPU, fill.loadCPU + drain.loadCPU}
	t.recordRate("rate", "msg/s", both)
	t.recordRate("fill", "msg/s", fill)
	t.recordRate("drain", "msg/s", drain)
	t.recordCPU("µs/msg", both)
	return nil
}

// fill publishes over AMQP, while no other connection is being read.
func (t *trial) fill(l lane, count int64) (span, error) {
	p, err := t.newPublisher(l, overAMQP{})
	if err != nil {
		return span{}, err
	}
	p.start()
	s, err := t.measure(func() error { return p.run(count, never) })
	if err != nil {
		return span{}, err
	}
	return s, t.hangUp(p.conn)
}

// drain consumes and checks, over AMQP, the messages that a queue holds.
func (t *trial) drain(l lane, count int64, strands int) (span, error) {
	c, err := t.newConsumer(l, overAMQP{}, newSignal())
	if err != nil {
		return span{}, err
	}
	c.order = newOrder(strands)
	s, err := t.measure(func() error {
		if err := c.subscribe(); err != nil {
			return err
		}
		c.start()
		return c.await(count)
	})
	if err == nil {
		err = t.hangUp(c.conn)
	}
	if err == nil && c.received > count {
		err = errors.New("verification failed: more messages arrived than were published")
	}
	return s, err
}

// keep leaves the queue on the broker, and reads what it costs there.
func (t *trial) keep(l lane) error {
	t.owned = topology{}
	t.note("kept the queue %s", l.queues[0])
	if t.opts.Hold {
		// A broker may sort a backlog into groups only when a consumer has room for more.
		c, err := t.newConsumer(l, overAMQP{}, newSignal())
		if err != nil {
			return err
		}
		if err := c.subscribe(); err != nil {
			return err
		}
	}
	return t.recordAnonymousMemory()
}
