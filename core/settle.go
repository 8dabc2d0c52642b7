package core

import (
	"slices"

	"github.com/warrenmq/warren/core/store"
)

// Outcome is what becomes of a delivered message.
type Outcome uint8

// The outcomes. Return and Fail both requeue; retry settings can tell them apart.
const (
	Ack     Outcome = iota
	Discard         // dead-letter it, or drop it
	Return          // the consumer hands it back
	Fail            // the consumer tried and failed
	Unsent          // it never reached its consumer, so no attempt is counted

	abandoned // its consumer went away
)

// settlement is an outcome on its way to a queue.
type settlement struct {
	item
	consumer *Consumer
	outcome  Outcome
}

// Settle gives the outcome of the delivery with this tag or, with multiple, of
// all up to it. Tag 0 with multiple means all.
func (s *Session) Settle(tag uint64, multiple bool, outcome Outcome) error {
	return s.settle(tag, reachOf(multiple), outcome)
}

// SettleThrough gives the outcome of the delivery with this tag and of all
// earlier ones to the same consumer.
func (s *Session) SettleThrough(tag uint64, outcome Outcome) error {
	return s.settle(tag, sameConsumer, outcome)
}

func (s *Session) settle(tag uint64, reach reach, outcome Outcome) error {
	w := s.enter()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	return s.unacked.each(tag, reach, func(u *unacked) { w.takeUnacked(s, u, outcome) })
}

// takeUnacked needs s.mu.
func (w *work) takeUnacked(s *Session, u *unacked, outcome Outcome) {
	w.reordering = w.reordering || outcome != Ack
	st := extend(&w.settled)
	st.item, st.consumer, st.outcome = u.item, u.consumer, outcome
	s.unacked.remove(u)
}

// applySettled hands the noted outcomes to their queues.
func (w *work) applySettled(s *Session) {
	if w.reordering {
		// Each queue takes back all its messages before it delivers any again.
		slices.SortStableFunc(w.settled, func(a, b settlement) int { return byID(a.consumer.queue, b.consumer.queue) })
	}
	for rest := w.settled; len(rest) > 0; {
		q, n := rest[0].consumer.queue, 1
		for n < len(rest) && rest[n].consumer.queue == q {
			n++
		}
		q.mu.Lock()
		w.settleLocked(rest[:n])
		w.unlock(q)
		rest = rest[n:]
	}
	w.settledAll(s)
}

// settleLocked needs the lock of every queue concerned.
func (w *work) settleLocked(list []settlement) {
	acked := 0
	for i := range list {
		st := &list[i]
		c := st.consumer
		if c.queue.settle(w, c, &st.item, st.outcome); st.outcome == Ack {
			acked++
		}
		if i+1 < len(list) && list[i+1].consumer == c {
			continue
		}
		c.queue.count(w, Acked, acked)
		w.acked, acked = w.acked+acked, 0
		c.queue.inviteFairly(c)
	}
}

func (w *work) settledAll(s *Session) {
	if w.acked > 0 {
		s.count(w, happened{Acked, w.acked})
		w.acked = 0
	}
	clear(w.settled)
	w.settled, w.reordering = w.settled[:0], false
	s.shareCredit(w)
}

func (q *queue) settle(w *work, c *Consumer, it *item, outcome Outcome) {
	if outcome == Ack && it.Traits == nil && it.Body == 0 { // it is only in memory
		c.unclaim()
		q.resident -= it.resident()
		return
	}
	q.settleAfter(w, c, it, outcome, unset)
}

// settleAfter is settle with a wait, unless unset, in place of the queue's own before a retry.
func (q *queue) settleAfter(w *work, c *Consumer, it *item, outcome Outcome, wait int64) {
	c.unclaim()
	if it.isJob() && outcome != Ack && outcome != Discard {
		q.vhost.jobs.returned(w, it.Traits.Job, outcome)
	}
	switch {
	case outcome == Ack:
		q.jobLeft(w, it, "")
		q.remove(w, it)
	case q.deleted:
		q.remove(w, it)
	case outcome == Unsent:
		q.putBack(it)
	case q.source != nil && !q.logged:
		q.remove(w, it) // a lone reader of a stream only moves forward
	case outcome == Discard:
		q.kill(w, it, rejected)
	// A broker that is stopping is not the message's fault.
	case !q.settings.countsAttempts && c.lease == 0 && it.Trait().Attempts == 0 || w.broker.stopping.Load():
		it.Redelivered = true
		q.putBack(it)
	default:
		q.retry(w, it, outcome, wait)
	}
}

// retry requeues an item and counts the attempt.
func (q *queue) retry(w *work, it *item, outcome Outcome, wait int64) {
	it.Redelivered = true
	it.Traits = retrait(it, func(t *store.Traits) { t.Attempts++ })
	attempts := it.Traits.Attempts
	if limit := q.settings.deliveryLimit; limit != unset && int64(attempts) > limit {
		q.kill(w, it, overLimit)
		return
	}
	if wait == unset {
		wait = q.settings.retry.wait(attempts, outcome)
	}
	if wait > 0 {
		it.Due = dueAfter(w.now(), wait)
		q.schedule.push(it)
	} else {
		q.putBack(it)
	}
	if q.stores(it) {
		w.records.Attempt(q.ref, it.Seq, attempts, it.Due)
	}
}
