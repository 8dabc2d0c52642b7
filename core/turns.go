package core

import (
	"cmp"
	"math"
	"slices"
)

// turns holds the consumers that may have room: a ring for each priority,
// each named by the consumer whose turn it is. The highest comes last, since
// that is where rings come and go.
type turns []*Consumer

func (t turns) find(priority int64) (int, bool) {
	return slices.BinarySearchFunc(t, priority, func(c *Consumer, priority int64) int { return cmp.Compare(c.priority, priority) })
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
		top := &(*t)[len(*t)-1]
		c := *top
		if c.claim() {
			if c.next != c && !c.poll { // one full answer is worth more than many small ones
				*top = c.next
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

func (c *Consumer) outranks(other *Consumer) bool { return other == nil || c.priority > other.priority }

// nominate finds the heir: the oldest consumer of the highest priority, which is at most ceiling.
func (q *queue) nominate(ceiling int64) {
	if q.heir = nil; !q.settings.singleActive || q.deleted {
		return
	}
	for _, c := range q.consumers {
		if c.outranks(q.heir) {
			if q.heir = c; c.priority == ceiling {
				return
			}
		}
	}
}

// elect gives turns to the single active consumer. One that is outranked gets no
// more, and hands over to the heir once it holds nothing.
func (q *queue) elect() {
	if q.active != nil && q.active != q.heir {
		// Leases outlast their consumer, and keep its place until they end.
		if q.turns.remove(q.active); q.active.held > 0 && (q.active.attached || q.active.lease > 0) {
			return
		}
	}
	if q.active = q.heir; q.active != nil {
		q.turns.add(q.active)
	}
}

// reconsider deals the turns anew after a change of settings.
func (q *queue) reconsider() {
	q.nominate(math.MaxInt64)
	for _, c := range q.consumers {
		q.turns.remove(c)
	}
	for _, c := range q.consumers {
		q.invite(c)
	}
}
