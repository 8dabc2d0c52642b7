package core

import (
	"slices"

	"github.com/warrenmq/warren/core/auth"
)

// recheck closes the session if its token is dead, or it consumes a queue that
// it may no longer read.
func (s *Session) recheck(w *work) {
	err := s.conn.identity.stillValid()
	s.mu.Lock()
	consumers := slices.Clone(s.consumers.list)
	s.mu.Unlock()
	for _, c := range consumers {
		if err == nil && !c.queue.replies {
			err = s.conn.check(auth.Read, c.queue.resource())
		}
	}
	if err != nil {
		s.fail(w, err)
	}
}

// Cancel stops a consumer, if there is one with this tag. Its unacked messages
// stay with the session. No delivery for it follows a later Reply.
func (s *Session) Cancel(tag string) {
	w := s.sync()
	s.mu.Lock()
	c := s.consumers.byTag[tag]
	if c != nil {
		s.consumers.remove(c)
	}
	s.mu.Unlock()
	if c == nil {
		return
	}
	if c.queue == s.replyQueue {
		s.replyQueue = nil
	}
	c.end(w)
	w.settledAll(s)
}

// retire stops new assignments to c. Those it has stay until end, so that what
// it was sent earlier can be requeued ahead of them.
func (c *Consumer) retire(w *work) {
	q := c.queue
	q.mu.Lock()
	c.retired = true
	q.turns.remove(c)
	w.unlock(q)
}

// end takes c off its queue, and deletes a queue that was waiting for that.
func (c *Consumer) end(w *work) {
	q := c.queue
	q.mu.Lock()
	q.detach(w, c)
	unused := func() bool { return len(q.consumers) == 0 }
	last := q.spec.AutoDelete && unused() && (!c.keepQueue || q.source != nil)
	w.unlock(q)
	if last && !w.broker.stopping.Load() {
		q.vhost.deleteQueueIf(w, q, unused)
	}
}

// orphan tells c's client that its queue is gone.
func (c *Consumer) orphan(w *work) {
	s := c.session
	s.mu.Lock()
	switch c.orphaned = true; {
	case !s.consumers.remove(c):
	case s == w.deleter:
		w.orphans = append(w.orphans, c)
	default:
		s.postLocked(w, notice{kind: cancelNotice, consumer: c})
	}
	s.mu.Unlock()
	s.shareCredit(w)
}

func (s *Session) postCancels(w *work, orphans []*Consumer) {
	for _, c := range orphans {
		s.post(w, notice{kind: cancelNotice, consumer: c})
	}
}
