package core

import (
	"cmp"
	"container/list"
	"slices"
	"sync"

	"github.com/warrenmq/warren/core/message"
)

// Consumer is a session's subscription to a queue.
type Consumer struct {
	Tag string

	session   *Session
	queue     *queue
	noAck     bool
	exclusive bool
	prefetch  int // 0 for no limit
	priority  int64
	lease     int64 // how long each delivery is leased for; 0 if they are not
	keepQueue bool
	poll      bool
	timeout   int64 // for an ack; the queue's if unset
	args      message.Table

	// Guarded by queue.mu.
	serial        uint64 // rises along queue.consumers
	attached      bool
	retired       bool    // it takes no more
	held          int     // assigned or unacked
	heldShared    int     // of those, how many count against the session's limit
	assigned      *[]item // waiting for the writer; nil when empty
	assignedBytes int
	frugal        bool      // memory was short when assigned was started
	scheduled     bool      // the writer has been told, or will be
	next, prev    *Consumer // among those that take turns; nil when out of turn

	// Guarded by session.mu.
	index    int    // in session.consumers
	orphaned bool   // its queue is gone
	through  uint64 // its deliveries up to this tag are settled or claimed, and need no search

	waiting *list.Element // in session.shared, whose mu guards it
}

// A consumer is assigned no more than its writer takes at once, so a slow one
// cannot hoard messages that others could have.
const (
	maxAssigned      = 2048
	maxAssignedBytes = 128 << 10
	maxPollBytes     = 4 << 20
)

var itemBuffers = sync.Pool{New: func() any { return new([]item) }}

func getItems() *[]item { return itemBuffers.Get().(*[]item) }

func putItems(items *[]item) {
	clear(*items)
	*items = (*items)[:0]
	itemBuffers.Put(items)
}

// ackTimeout is none unless above 0.
func (c *Consumer) ackTimeout() int64 {
	if c.timeout != unset {
		return c.timeout
	}
	return c.queue.ackTimeout.Load()
}

func (c *Consumer) brimming() bool {
	if c.frugal {
		return c.assignedBytes+deliveryBytes*len(*c.assigned) >= SmallBytes/4
	}
	if c.poll {
		return c.assignedBytes >= maxPollBytes
	}
	return c.assignedBytes >= maxAssignedBytes || len(*c.assigned) >= maxAssigned
}

// claim takes the credit for one more message, if there is any.
func (c *Consumer) claim() bool {
	if c.retired || c.assigned != nil && c.brimming() {
		return false
	}
	if c.noAck {
		return true
	}
	if c.prefetch > 0 && c.held >= c.prefetch {
		return false
	}
	if shared := &c.session.shared; shared.limit.Load() > 0 {
		if !shared.claim(c) {
			return false
		}
		c.heldShared++
	}
	return true
}

// unclaim gives back the credit of one message.
func (c *Consumer) unclaim() {
	c.held--
	c.queue.out--
	if c.heldShared > 0 {
		c.heldShared--
		c.session.shared.used.Add(-1)
	}
}

func (q *queue) assign(w *work, c *Consumer, it *item) {
	if c.assigned == nil {
		c.assigned, c.frugal = getItems(), c.session.out.Frugal() || !c.poll && w.broker.pressure.alarm.Load()
	}
	extend(c.assigned).set(it)
	c.assignedBytes += it.weight()
	q.handOut(w, c, it)
	if !c.scheduled {
		c.scheduled = true
		w.wakes = append(w.wakes, wake{consumer: c})
	}
}

func (q *queue) handOut(w *work, c *Consumer, it *item) {
	c.held++
	q.out++
	q.delivered = max(q.delivered, it.Seq)
	if it.Traits != nil {
		if q.dedup.release(it); it.isJob() {
			q.vhost.jobs.delivered(w, it)
		}
	}
}

func (q *queue) attach(c *Consumer) error {
	if q.deleted {
		return q.resource().missing()
	}
	if len(q.consumers) > 0 && (c.exclusive || q.consumers[0].exclusive) || c.exclusive && q.settings.singleActive {
		return refuse(ErrAccessRefused, "%s in exclusive use", q.resource())
	}
	// Its writer is told by the notice that starts it, and no sooner.
	c.attached, c.scheduled = true, true
	q.vhost.broker.pressure.clients.used.Add(c.footprint())
	if n := len(q.consumers); n > 0 {
		c.serial = q.consumers[n-1].serial + 1
	}
	q.consumers = append(q.consumers, c)
	if q.settings.singleActive && c.outranks(q.heir) {
		q.heir = c
	}
	if q.source != nil {
		q.source.stream.consumers.Add(1)
	}
	q.invite(c)
	return nil
}

// detach ends c's turns and takes back what its writer has not collected.
func (q *queue) detach(w *work, c *Consumer) {
	if !c.attached {
		return
	}
	c.attached = false
	q.vhost.broker.pressure.clients.used.Add(-c.footprint())
	q.turns.remove(c)
	c.session.shared.forget(c)
	if q.unlist(c); q.heir == c {
		q.nominate(c.priority)
	}
	if q.source != nil {
		q.source.stream.consumers.Add(-1)
	}
	if c.assigned != nil {
		for i := range *c.assigned {
			q.settle(w, c, &(*c.assigned)[i], Unsent)
		}
		putItems(c.assigned)
		c.assigned, c.assignedBytes = nil, 0
	}
	q.invite(c)
	if len(q.consumers) == 0 {
		// The next poll is soon to come, and would have to wait for a sync.
		if q.usedAt = w.now(); !c.poll {
			q.conceal(w)
		}
	}
}

// unlist closes the gap from the nearer end, so that consumers that leave oldest
// first or newest first move no others.
func (q *queue) unlist(c *Consumer) {
	all := q.consumers
	i, _ := slices.BinarySearchFunc(all, c.serial, func(other *Consumer, serial uint64) int { return cmp.Compare(other.serial, serial) })
	if i >= len(all)/2 {
		q.consumers = slices.Delete(all, i, i+1)
		return
	}
	copy(all[1:], all[:i])
	all[0], q.consumers = nil, all[1:]
}
