package core

import (
	"math"
	"time"
)

// slice bounds the messages that one hold of a queue's lock moves for reasons
// of the queue's own, such as a mass expiry.
const slice = 4096

// never is a time that does not come.
const never = math.MaxInt64

// update does all that the queue's state and the clock call for. It runs before
// every unlock, so other code changes state and leaves the consequences to it.
func (q *queue) update(w *work) {
	switch {
	case q.deleted:
		return
	case q.stream != nil:
		q.behind = !q.retain(w)
		q.stream.wakeReaders(w)
	default:
		q.behind = !q.lapse(w) || !q.releaseDue(w) || !q.dispatch(w) || !q.prune(w)
	}
	if q.dedup.seen.len() > 0 {
		q.forget(w)
	}
	if q.canGoOn() || q.hungry() {
		w.tendLater(q)
	}
	if due := q.nextDue(); due != never {
		q.wake(w, due)
	}
}

// canGoOn reports whether there is upkeep left that waits for nothing.
func (q *queue) canGoOn() bool {
	return q.dying.workable() || q.behind && !q.crowded()
}

// releaseDue moves on the scheduled items whose time has come.
func (q *queue) releaseDue(w *work) (done bool) {
	for n := 0; q.schedule.len() > 0 && q.schedule.front().Due <= w.now(); n++ {
		if n == slice {
			return false
		}
		it := q.schedule.pop()
		it.Due = 0
		switch {
		case q.relay != nil || it.Trait().Attempts > 0:
			q.putBack(&it) // a retry regains its place
		case q.mortal && q.deadline(&it) <= w.now() && q.lifetime(&it) > 0:
			q.kill(w, &it, expired)
		default:
			q.offer(w, &it)
		}
	}
	return true
}

// dispatch gives ready messages to consumers while there are both.
func (q *queue) dispatch(w *work) (done bool) {
	for n := 0; q.ready.count > 0; {
		level := q.ready.next()
		if q.relay != nil || q.mortal && q.deadline(level.front()) <= w.now() {
			if n++; n > slice || q.crowded() {
				return false
			}
			it := q.ready.take(level)
			q.kill(w, &it, expired)
			continue
		}
		c := q.turns.take()
		if c == nil {
			break
		}
		q.assign(w, c, level.front())
		q.ready.drop(level)
	}
	return true
}

// prune drops what has expired at the front of any list, and what is over the
// length limit.
func (q *queue) prune(w *work) (done bool) {
	if !q.mortal && !q.settings.limited {
		return true
	}
	for range slice {
		it, why := q.takeSurplus(w)
		if why == alive {
			return q.dispatch(w) // dropping a group's leader frees the next member
		}
		if q.kill(w, &it, why); q.crowded() {
			break
		}
	}
	return false
}

func (q *queue) takeSurplus(w *work) (item, cause) {
	var waiting *waitList
	if len(q.groups.oldest) > 0 {
		waiting = q.groups.oldest[0]
	}
	if q.mortal {
		if level, deadline := q.firstToExpire(); deadline <= w.now() {
			if level == nil {
				return q.groups.take(waiting), expired
			}
			return q.ready.take(level), expired
		}
	}
	switch {
	case q.settings.overflow != dropHead || !q.settings.exceeded(q.depth(), q.size()) || q.lastSeq <= q.adopted:
		return item{}, alive
	case q.ready.count > 0 && (waiting == nil || q.ready.next().front().Seq < waiting.front().Seq):
		return q.ready.take(q.ready.next()), tooLong
	case waiting != nil:
		return q.groups.take(waiting), tooLong
	}
	return item{}, alive
}

// firstToExpire returns the earliest deadline at the front of a list, and that
// list's level, which is nil for a group's waiting list.
func (q *queue) firstToExpire() (first *level, deadline int64) {
	deadline = never
	if len(q.groups.oldest) > 0 {
		deadline = q.deadline(q.groups.oldest[0].front())
	}
	for i := range min(q.ready.top+1, len(q.ready.levels)) {
		if l := &q.ready.levels[i]; !l.empty() {
			if d := q.deadline(l.front()); d < deadline {
				first, deadline = l, d
			}
		}
	}
	return first, deadline
}

// lifetime returns the TTL that applies to it, or unset.
func (q *queue) lifetime(it *item) int64 {
	ttl := q.ttlOf(it.Seq)
	if it.Traits != nil && it.Traits.Lifetime != 0 && (ttl == unset || it.Traits.Lifetime <= ttl) {
		return it.Traits.Lifetime - 1
	}
	return ttl
}

func (q *queue) deadline(it *item) int64 {
	ttl := q.lifetime(it)
	if ttl == unset {
		return never
	}
	return dueAfter(it.Time, ttl)
}

// dueAfter returns the first millisecond that is surely wait after now, which
// was rounded down.
func dueAfter(now, wait int64) int64 {
	if wait <= 0 {
		return now
	}
	return now + min(wait, longestTime) + 1
}

// nextDue returns when the clock next gives the queue something to do.
func (q *queue) nextDue() int64 {
	due := min(q.idleDeadline(), q.dying.nextTry())
	if q.behind {
		return due // the rest is overdue, and being seen to
	}
	if due = min(due, q.leases.nextDeadline()); q.schedule.len() > 0 {
		due = min(due, q.schedule.front().Due)
	}
	if q.mortal {
		_, deadline := q.firstToExpire()
		due = min(due, deadline)
	}
	if q.dedup.seen.len() > 0 {
		// Lookups check the age themselves, so keys can be dropped in bulk.
		due = min(due, dueAfter(q.dedup.seen.front().Time, q.settings.dedupWindow+1000))
	}
	if q.stream != nil {
		due = min(due, q.stream.nextExpiry(q.settings))
	}
	return due
}

func (q *queue) idleDeadline() int64 {
	if q.settings.expires == unset || len(q.consumers) > 0 {
		return never
	}
	return dueAfter(q.usedAt, q.settings.expires)
}

// wake makes sure that the queue is tended no later than due.
func (q *queue) wake(w *work, due int64) {
	if q.wakeAt != 0 && q.wakeAt <= due {
		return
	}
	// Timers do not follow the wall clock, so a long wait is taken in steps.
	q.wakeAt = min(due, w.now()+time.Minute.Milliseconds())
	wait := time.Until(time.UnixMilli(q.wakeAt))
	if q.timer == nil {
		q.timer = time.AfterFunc(wait, q.alarm)
	} else {
		q.timer.Reset(wait)
	}
}

func (q *queue) alarm() {
	q.vhost.broker.background(func(w *work) {
		q.mu.Lock()
		q.wakeAt = 0
		idle := q.idleDeadline() <= w.now()
		q.dying.retryDue(w.now())
		w.unlock(q)
		if idle {
			q.vhost.deleteQueueIf(w, q, func() bool { return q.idleDeadline() <= w.now() })
		}
	})
}

// tend does the part of a queue's upkeep that cannot be done under its lock.
func (q *queue) tend(w *work) {
	if q.source != nil {
		q.feed(w)
	}
	q.mu.Lock()
	q.pending = false
	corpses := q.collect(w)
	w.unlock(q)
	if len(corpses) > 0 {
		q.bury(w, corpses)
	}
}
