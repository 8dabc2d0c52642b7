package core

import (
	"crypto/sha256"
	"fmt"
	"math"
	"time"
)

// Push is a webhook's hold on one leased delivery. It needs no session and no
// right, so that a request still under way when its webhook pauses can be settled.
type Push struct {
	// ID is the same at each attempt and after a restart, and no two messages share it.
	ID [16]byte
	// RetryDelay is the wait that the queue's settings ask for, should this attempt fail.
	RetryDelay time.Duration

	queue *queue
	lease Lease
}

// Push takes hold of a lease that c was given, unless it has ended.
func (c *Consumer) Push(lease Lease) (Push, bool) {
	q := c.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.leases.byID[lease]
	if l == nil {
		return Push{}, false
	}
	// The time tells apart transient messages whose numbers a restart has reused.
	digest := sha256.Sum256(fmt.Append(nil, uint64(q.ref.ID), uint64(l.Seq), l.Time))
	delay := min(q.settings.retry.wait(l.Trait().Attempts+1, Fail), math.MaxInt64/int64(time.Millisecond))
	return Push{[16]byte(digest[:]), time.Duration(delay) * time.Millisecond, q, lease}, true
}

// Settle is SettleLeases for this one lease. Any goroutine may call it.
func (p Push) Settle(action LeaseAction, after time.Duration) {
	q := p.queue
	q.vhost.broker.background(func(w *work) {
		q.mu.Lock()
		q.changeLease(w, &LeaseChange{Lease: p.lease, Action: action, Time: after})
		w.unlock(q)
	})
}
