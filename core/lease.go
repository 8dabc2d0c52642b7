package core

import (
	"container/heap"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"time"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/store"
)

// Lease is the right to settle one delivery, for a time. It belongs to the queue
// rather than to a session, so any reader of the queue who knows it can use it.
// It is its queue's id and 128 random bits.
type Lease [24]byte

func (l Lease) String() string { return base64.RawURLEncoding.EncodeToString(l[:]) }

// ParseLease reads what String wrote. Any other text gives a lease that is unknown.
func ParseLease(text string) (l Lease) {
	if len(text) == base64.RawURLEncoding.EncodedLen(len(l)) {
		_, _ = base64.RawURLEncoding.Decode(l[:], []byte(text))
	}
	return l
}

func (l Lease) queue() store.ID { return store.ID(binary.BigEndian.Uint64(l[:])) }

type leased struct {
	item
	id       Lease
	consumer *Consumer
	deadline int64
	index    int
}

// leases are a queue's leased deliveries, as a heap by deadline.
type leases struct {
	list []*leased
	byID map[Lease]*leased
}

func (h *leases) Len() int { return len(h.list) }

func (h *leases) Less(i, j int) bool { return h.list[i].deadline < h.list[j].deadline }

func (h *leases) Swap(i, j int) {
	h.list[i], h.list[j] = h.list[j], h.list[i]
	h.list[i].index, h.list[j].index = i, j
}

func (h *leases) Push(x any) {
	l := x.(*leased)
	if h.byID == nil {
		h.byID = make(map[Lease]*leased)
	}
	l.index, h.byID[l.id] = len(h.list), l
	h.list = append(h.list, l)
}

func (h *leases) Pop() any {
	last := len(h.list) - 1
	l := h.list[last]
	h.list[last], h.list = nil, h.list[:last]
	if delete(h.byID, l.id); last == 0 {
		*h = leases{}
	}
	return l
}

func (h *leases) nextDeadline() int64 {
	if len(h.list) == 0 {
		return never
	}
	return h.list[0].deadline
}

// lease hands a consumer's deliveries over to its queue's leases.
func (w *work) lease(c *Consumer, items []item, batch []Delivery) {
	all, ids := make([]leased, len(items)), make([]Lease, len(items))
	q := c.queue
	for i := range ids {
		binary.BigEndian.PutUint64(ids[i][:], uint64(q.ref.ID))
		_, _ = rand.Read(ids[i][8:]) // it never fails
		all[i] = leased{item: items[i], id: ids[i], consumer: c, deadline: dueAfter(w.now(), c.lease)}
		batch[i].Lease = &Leased{ids[i], attemptOf(&items[i])}
	}
	q.mu.Lock()
	defer w.unlock(q)
	for i := range all {
		if q.deleted {
			q.settle(w, c, &items[i], Unsent)
		} else {
			heap.Push(&q.leases, &all[i])
		}
	}
}

// Leased is the part of a Delivery that only a consumer with leases has.
type Leased struct {
	Lease   Lease
	Attempt int // from 1
}

func attemptOf(it *item) int {
	if attempts := int(it.Trait().Attempts); attempts > 0 || !it.Redelivered {
		return attempts + 1
	}
	return 2
}

// lapse ends the leases whose time is up.
func (q *queue) lapse(w *work) (done bool) {
	for n := 0; len(q.leases.list) > 0 && q.leases.nextDeadline() <= w.now(); n++ {
		if n == slice {
			return false
		}
		q.endLease(w, q.leases.list[0], Fail, unset)
	}
	return true
}

func (q *queue) endLease(w *work, l *leased, outcome Outcome, wait int64) {
	heap.Remove(&q.leases, l.index)
	q.settleAfter(w, l.consumer, &l.item, outcome, wait)
	q.invite(l.consumer)
	l.item = item{} // it shares an allocation with leases that go on
}

// LeaseAction is what to do with a lease.
type LeaseAction uint8

// The actions. All but LeaseExtend end the lease.
const (
	LeaseAck        LeaseAction = iota
	LeaseReject                 // dead-letter the message, or discard it
	LeaseRetry                  // requeue it, by the queue's retry settings
	LeaseRetryAfter             // requeue it after Time
	LeaseExtend                 // hold it for Time from now
	LeaseRelease                // it never reached the client
)

// LeaseChange is one action on one lease, and its result.
type LeaseChange struct {
	Lease  Lease
	Action LeaseAction
	Time   time.Duration

	Unknown   bool // the lease had already ended
	Discarded bool // it was rejected, and its queue has no dead-letter exchange
}

// SettleLeases applies changes to leases of one queue and fills in their results.
// Unlike other acks, they are among what a later Reply or AwaitSafe waits for.
func (s *Session) SettleLeases(queueName string, changes []LeaseChange) error {
	w := s.sync()
	named, err := s.conn.useQueue(auth.Read, queueName)
	if err != nil {
		return err
	}
	for len(changes) > 0 {
		n, id := 1, changes[0].Lease.queue()
		for n < len(changes) && changes[n].Lease.queue() == id {
			n++
		}
		q := named.readerOrSelf(id)
		q.mu.Lock()
		q.update(w)
		for i := range n {
			q.changeLease(w, &changes[i])
		}
		w.urgent = true
		w.unlock(q)
		changes = changes[n:]
	}
	return nil
}

func (q *queue) readerOrSelf(id store.ID) *queue {
	if q.stream == nil {
		return q
	}
	q.vhost.mu.RLock()
	defer q.vhost.mu.RUnlock()
	if reader := q.stream.readers[id]; reader != nil {
		return reader
	}
	return q
}

func (q *queue) changeLease(w *work, change *LeaseChange) {
	l := q.leases.byID[change.Lease]
	if change.Unknown = l == nil; change.Unknown {
		return
	}
	switch change.Action {
	case LeaseAck:
		q.countEverywhere(w, Acked)
		q.endLease(w, l, Ack, unset)
	case LeaseReject:
		change.Discarded = q.settings.deadLetterExchange == nil
		q.endLease(w, l, Discard, unset)
	case LeaseRetry:
		q.endLease(w, l, Fail, unset)
	case LeaseRetryAfter:
		q.endLease(w, l, Fail, max(0, ceilMillis(change.Time)))
	case LeaseRelease:
		l.Redelivered = true // part of it may have got through
		q.endLease(w, l, Unsent, unset)
	case LeaseExtend:
		l.deadline = dueAfter(w.now(), ceilMillis(change.Time))
		heap.Fix(&q.leases, l.index)
	}
}

func ceilMillis(d time.Duration) int64 {
	if d%time.Millisecond > 0 {
		return d.Milliseconds() + 1
	}
	return d.Milliseconds()
}
