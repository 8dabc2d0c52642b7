package core

import (
	"container/list"
	"sync"
	"sync/atomic"
)

// sharedLimit is a prefetch limit for all of a session's consumers together.
type sharedLimit struct {
	limit, used atomic.Int64
	starved     atomic.Bool // some consumer may be waiting

	mu      sync.Mutex // no other lock is taken under it
	waiting list.List  // the consumers that have lost their turns to it, in that order
}

func (s *sharedLimit) full(used int64) bool {
	limit := s.limit.Load()
	return limit > 0 && used >= limit
}

// claim takes the credit for one message, or else puts c in line for it.
func (s *sharedLimit) claim(c *Consumer) bool {
	for {
		if used := s.used.Load(); s.full(used) {
			// Whoever frees credit after this second look finds c.
			if s.await(c); s.full(s.used.Load()) {
				return false
			}
		} else if s.used.CompareAndSwap(used, used+1) {
			return true
		}
	}
}

func (s *sharedLimit) await(c *Consumer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.waiting == nil {
		c.waiting = s.waiting.PushBack(c)
		s.starved.Store(true)
	}
}

func (s *sharedLimit) forget(c *Consumer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetLocked(c)
}

func (s *sharedLimit) forgetLocked(c *Consumer) {
	if c.waiting != nil {
		s.waiting.Remove(c.waiting)
		c.waiting = nil
		s.starved.Store(s.waiting.Len() > 0)
	}
}

// next takes the first consumer out of the line, if there is credit for it.
func (s *sharedLimit) next() *Consumer {
	if !s.starved.Load() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting.Len() == 0 || s.full(s.used.Load()) {
		return nil
	}
	c := s.waiting.Front().Value.(*Consumer)
	s.forgetLocked(c)
	return c
}

// shareCredit offers the room under the session's limit to those that wait for it.
// It follows whatever frees some, once no queue is locked.
func (s *Session) shareCredit(w *work) {
	for c := s.shared.next(); c != nil; c = s.shared.next() {
		c.queue.mu.Lock()
		c.queue.invite(c)
		w.unlock(c.queue)
	}
}

// inviteFairly is invite for a consumer that has just freed credit. It goes behind
// those that wait for the same limit, or it would take back all that it frees.
func (q *queue) inviteFairly(c *Consumer) {
	outranked := q.settings.singleActive && c != q.heir
	if shared := &c.session.shared; shared.starved.Load() && c.attached && !c.noAck && !outranked {
		shared.await(c)
	} else {
		q.invite(c)
	}
}
