package core

import "slices"

// turns holds the consumers that may have room: a ring for each priority,
// highest first, each named by the consumer whose turn it is.
type turns []*Consumer

func (t turns) find(priority int64) (int, bool) {
	for i, c := range t {
		if c.priority <= priority {
			return i, c.priority == priority
		}
	}
	return len(t), false
}

func (t *turns) add(c *Consumer) {
	if c.next != nil {
		return
	}
	i, found := t.find(c.priority)
	if !found {
		c.next, c.prev = c, c
		*t = slices.Insert(*t, i, c)
		return
	}
	c.next, c.prev = (*t)[i], (*t)[i].prev
	c.prev.next, c.next.prev = c, c
}

func (t *turns) remove(c *Consumer) {
	if c.next == nil {
		return
	}
	switch i, _ := t.find(c.priority); {
	case c.next == c:
		*t = slices.Delete(*t, i, i+1)
	case (*t)[i] == c:
		(*t)[i] = c.next
	}
	c.prev.next, c.next.prev = c.next, c.prev
	c.next, c.prev = nil, nil
}

// take returns the next consumer that has room, with its credit claimed.
func (t *turns) take() *Consumer {
	for len(*t) > 0 {
		c := (*t)[0]
		if c.claim() {
			if c.next != c && !c.poll { // one full answer is worth more than many small ones
				(*t)[0] = c.next
			}
			return c
		}
		t.remove(c)
	}
	return nil
}

// invite gives c turns again, now that it may have room.
func (q *queue) invite(c *Consumer) {
	switch {
	case q.settings.singleActive:
		q.elect()
	case c.attached:
		q.turns.add(c)
	}
}

// elect gives turns to the single active consumer: the oldest of the highest
// priority. One that is outranked gets no more, and hands over once it holds nothing.
func (q *queue) elect() {
	var best *Consumer
	for _, c := range q.consumers {
		if best == nil || c.priority > best.priority {
			best = c
		}
	}
	if q.active != nil && q.active != best {
		// Leases outlast their consumer, and keep its place until they end.
		if q.turns.remove(q.active); q.active.held > 0 && (q.active.attached || q.active.lease > 0) {
			return
		}
	}
	if q.active = best; best != nil {
		q.turns.add(best)
	}
}

// reconsider deals the turns anew after a change of settings.
func (q *queue) reconsider() {
	for _, c := range q.consumers {
		q.turns.remove(c)
	}
	for _, c := range q.consumers {
		q.invite(c)
	}
}
