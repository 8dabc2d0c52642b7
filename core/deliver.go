package core

import (
	"errors"
	"slices"

	"github.com/warrenmq/warren/core/store/journal"
)

// outbox holds the buffers of the writing side.
type outbox struct {
	notices    []notice
	deliveries []Delivery
}

// deliver runs on the writer: it collects what c's queue has assigned to it,
// loads it, numbers it and hands it to the sink.
func (s *Session) deliver(w *work, c *Consumer) {
	if !s.mayDeliver(c) {
		return
	}
	buffer := c.collect(w)
	if buffer == nil {
		return
	}
	items, err := w.loadAll(c, *buffer)
	batch := w.deliveries

	s.mu.Lock()
	sending := !s.closed && err == nil
	switch {
	case !sending || c.lease > 0:
	case c.noAck:
		for i := range batch {
			s.lastTag++
			batch[i].Tag = s.lastTag
		}
	default:
		for i := range batch {
			batch[i].Tag = s.register(w, c, &items[i])
		}
	}
	s.mu.Unlock()

	if !sending {
		w.settleAll(c, items, Unsent)
	} else if len(batch) > 0 {
		if c.lease > 0 {
			w.lease(c, items, batch)
		}
		s.countDeliveries(w, c.queue, c.deliveryEvent(), batch)
		if s.sink.Deliver(c, batch); c.noAck && c.lease == 0 {
			w.settleAll(c, items, Ack)
		}
	}
	if len(w.settled) > 0 || !sending {
		w.applySettled(s)
	}
	if err != nil {
		s.fail(w, err)
	}
	clear(batch)
	w.deliveries = batch[:0]
	putItems(buffer)
}

func (w *work) settleAll(c *Consumer, items []item, outcome Outcome) {
	c.queue.mu.Lock()
	for i := range items {
		c.queue.settle(w, c, &items[i], outcome)
	}
	c.queue.invite(c)
	w.unlock(c.queue)
}

// collect takes the assigned items that are safe to send, lets the queue assign
// more, and arranges for the next visit.
func (c *Consumer) collect(w *work) *[]item {
	q := c.queue
	q.mu.Lock()
	taken := c.takeCommitted()
	if taken != nil {
		q.countDeliveries(w, c.deliveryEvent(), *taken)
	}
	q.invite(c)
	q.update(w)
	var wait journal.Mark
	more := c.assigned != nil
	if c.scheduled = more; more {
		wait = c.awaits()
	}
	w.unlockUpdated(q)
	if more {
		c.session.consumerReady(w, c, wait)
	}
	return taken
}

// awaits returns the mark after which there is something to collect.
func (c *Consumer) awaits() journal.Mark {
	items := *c.assigned
	seq := items[0].Seq
	for i := 1; c.poll && i < len(items); i++ {
		seq = max(seq, items[i].Seq)
	}
	return c.queue.markFor(seq)
}

func (c *Consumer) takeCommitted() *[]item {
	taken := c.assigned
	if taken == nil {
		return nil
	}
	items, safeBelow := *taken, c.queue.safeBelow()
	n := len(items)
	if len(c.queue.barriers) > 0 {
		for n = 0; n < len(items) && items[n].Seq < safeBelow; {
			n++
		}
	}
	// A poll takes all that it has, once. Giving back a part would put that behind
	// what other consumers have been assigned since.
	if c.retired = c.retired || c.poll; n == 0 || c.poll && n < len(items) {
		return nil
	}
	c.assigned, c.assignedBytes = nil, 0
	if rest := items[n:]; len(rest) > 0 {
		c.assigned = getItems()
		*c.assigned = append(*c.assigned, rest...)
		for i := range rest {
			c.assignedBytes += rest[i].weight()
		}
		clear(rest)
		*taken = items[:n]
	}
	return taken
}

// maxUnforeseenBytes bounds the properties that one batch brings in from disk,
// whose size its queue did not know when it assigned them.
const maxUnforeseenBytes = 1 << 20

// handBack returns collected items to the front of what is assigned to c.
func (c *Consumer) handBack(w *work, items []item) {
	q := c.queue
	q.mu.Lock()
	defer w.unlock(q)
	if !c.attached {
		for i := range items {
			q.settle(w, c, &items[i], Unsent)
		}
		return
	}
	if c.assigned == nil {
		c.assigned = getItems()
	}
	*c.assigned = slices.Insert(*c.assigned, 0, items...)
	if c.assignedBytes = maxAssignedBytes; !c.scheduled {
		c.scheduled = true
		w.wakes = append(w.wakes, wake{consumer: c})
	}
}

// loadAll fills w.deliveries and returns the matching items. Those whose message
// is lost are noted as settled. After an error it returns all the others.
func (w *work) loadAll(c *Consumer, items []item) ([]item, error) {
	kept, loaded := 0, 0
	for i := range items {
		it := &items[i]
		m := it.msg
		if m == nil || it.Traits != nil {
			var err error
			if m, err = w.present(c.queue, it); errors.Is(err, errLost) {
				w.settled = append(w.settled, settlement{*it, c, Ack})
				continue
			} else if err != nil {
				return append(items[:kept], items[i:]...), err
			}
		}
		if loaded += len(m) - it.weight(); loaded > maxUnforeseenBytes && kept > 0 && !c.poll {
			c.handBack(w, items[i:])
			break
		}
		d := extend(&w.deliveries)
		d.Message, d.Redelivered = m, it.Redelivered
		if kept != i {
			items[kept] = *it
		}
		kept++
	}
	return items[:kept], nil
}

// register gives a delivery its tag and, unless it needs no ack, remembers it.
// It needs s.mu.
func (s *Session) register(w *work, c *Consumer, it *item) uint64 {
	s.lastTag++
	if c.noAck {
		return s.lastTag
	}
	u := s.unacked.extend()
	u.item, u.tag, u.consumer = *it, s.lastTag, c
	if timeout := c.ackTimeout(); timeout > 0 {
		u.deadline = dueAfter(w.now(), timeout)
		s.watchLocked(u.deadline)
	}
	return s.lastTag
}
