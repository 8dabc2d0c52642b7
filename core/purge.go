package core

import (
	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/store"
)

// Purge removes all of a queue's messages that are neither with a consumer nor
// dead letters on their way out, and returns how many of them were ready.
func (s *Session) Purge(name string) (int, error) {
	w := s.sync()
	q, err := s.conn.useQueue(auth.Read, cleanName(name))
	if err != nil {
		return 0, err
	}
	if q.stream != nil {
		return 0, refuse(ErrUnsupported, "purge is not supported by stream %s: its retention removes messages", q.resource())
	}
	q.lockSettled(w)
	count, contents := q.depth(), q.takeContents()
	w.unlock(q)
	q.discard(w, contents)
	return count, nil
}

// contents are messages taken out of a queue all at once, still to be released.
type contents struct {
	ready    ready
	schedule itemHeap
	waiting  []*waitList
	dying    deathRow
}

func (q *queue) takeContents() *contents {
	c := &contents{ready: q.ready, schedule: q.schedule, waiting: q.groups.detach()}
	q.ready, q.schedule = ready{shared: q.ready.shared}, itemHeap{}
	return c
}

func (c *contents) next() (item, bool) {
	for len(c.waiting) > 0 && c.waiting[0].len() == 0 {
		c.waiting = c.waiting[1:]
	}
	switch {
	case c.ready.count > 0:
		return c.ready.take(c.ready.next()), true
	case c.schedule.len() > 0:
		return c.schedule.items.popFront(), true
	case len(c.waiting) > 0:
		return c.waiting[0].pop(), true
	case c.dying.waiting.len() > 0:
		return c.dying.waiting.pop().item, true
	case c.dying.stuck.len() > 0:
		return c.dying.stuck.pop().item, true
	}
	return item{}, false
}

// discard releases contents in slices, so that the queue serves others
// meanwhile, and then logs their removal in one step.
func (q *queue) discard(w *work, c *contents) {
	var removed store.Records
	for more := true; more; {
		q.mu.Lock()
		for range slice {
			var it item
			if it, more = c.next(); !more {
				break
			}
			if q.stores(&it) && !q.deleted {
				removed.Remove(q.ref, it.Seq)
			}
			q.release(w, &it)
		}
		w.unlock(q)
	}
	own := w.records // kept, so that w does not hold on to a large buffer
	w.records = removed
	w.commit()
	w.records = own
}
