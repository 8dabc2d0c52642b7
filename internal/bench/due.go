package bench

import (
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
)

// dueLead is the time allowed for publishing, before the first message is due.
const dueLead = 500 * time.Millisecond

// due schedules messages, and times their arrival by the clock that it shares with the broker.
func (t *trial) due() error {
	l, err := t.declareLane()
	if err != nil {
		return err
	}
	const unixMilliDigits = 13
	var first time.Time
	dueAt := func(n int64) int64 { return first.UnixMilli() + n*1000/int64(t.rate) }
	t.features.count(unixMilliDigits, dueAt, headerSetter(dueHeader, "", ""))

	first = time.Now().Add(24 * time.Hour)
	if err := t.checkSchedules(l); err != nil {
		return err
	}
	c, err := t.newConsumer(l, overAMQP{}, newSignal())
	if err != nil {
		return err
	}
	if err := c.subscribe(); err != nil {
		return err
	}
	p, err := t.newPublisher(l, overAMQP{})
	if err != nil {
		return err
	}
	first = time.Now().Add(dueLead)
	c.order = newOrder(0)
	c.lateness = func(n int64) time.Duration { return time.Since(time.UnixMilli(dueAt(n))) }
	c.start()
	p.start()
	if err := p.run(int64(t.count), never); err != nil {
		return err
	}
	if time.Now().After(first) {
		t.note("in a run of due, publishing went on after the first message was due")
	}
	if err := c.await(p.sent); err != nil {
		return err
	}
	if err := t.hangUp(p.conn, c.conn); err != nil {
		return err
	}
	if least := slices.Min(c.latencies); least < 0 {
		return fmt.Errorf("verification failed: a message arrived %v early", -least)
	}
	t.recordTimes("late by ", c.latencies, 50, 99, 100)
	return nil
}

// checkSchedules publishes a message that is not due during the run, and looks whether it is ready.
func (t *trial) checkSchedules(l lane) error {
	if _, err := t.fill(l, 1); err != nil {
		return err
	}
	c, err := t.dial()
	if err != nil {
		return err
	}
	var queue wire.QueueDeclareOk
	if err := c.call(&wire.QueueDeclare{Queue: l.queues[0], Passive: true}, &queue); err != nil {
		return err
	}
	if err := c.close(); err != nil || queue.MessageCount == 0 {
		return err
	}
	return unsupported("the broker ignores " + dueHeader)
}
