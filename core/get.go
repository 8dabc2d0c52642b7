package core

import (
	"errors"

	"github.com/warrenmq/warren/core/auth"
)

// Get takes one message for the Sink's Got, and reports whether there was any.
func (s *Session) Get(queueName string, noAck bool) (bool, error) {
	if s.out.Backlogged() {
		s.out.Flush()
	}
	s.sync()
	q, err := s.conn.useQueue(auth.Read, queueName)
	if err != nil {
		return false, err
	}
	if q.stream != nil {
		return false, refuse(ErrUnsupported, "basic.get is not supported by stream %s: consume it with %s", q.resource(), offsetArg)
	}
	for {
		found, err := s.get(&Consumer{session: s, queue: q, noAck: noAck, timeout: unset})
		if !errors.Is(err, errLost) {
			return found, err
		}
	}
}

func (s *Session) get(c *Consumer) (bool, error) {
	w, q := s.enter(), c.queue
	q.lockSettled(w)
	if q.deleted {
		w.unlock(q)
		return false, q.resource().missing()
	}
	q.usedAt = w.now()
	if !q.deliverable(w) {
		q.count(w, GotEmpty, 1)
		w.unlock(q)
		s.count(w, happened{GotEmpty, 1})
		return false, nil
	}
	w.mark = max(w.mark, q.expose(w))
	items := []item{q.ready.take(q.ready.next())}
	it := &items[0]
	event := Got
	if c.noAck {
		event = GotNoAck
	}
	q.countDeliveries(w, event, items)
	q.handOut(w, c, it)
	q.update(w)
	mark, remaining := q.markFor(it.Seq), q.depth()
	w.unlockUpdated(q)

	var err error
	if mark > w.broker.log.Committed() {
		s.out.Flush()
		err = s.out.await(mark)
		w = s.enter()
	}
	if err == nil && it.weight() > SmallBytes {
		defer s.out.loading.Set(0)
		defer s.out.countAnswers()
		err = s.out.awaitLoading(it.weight())
		w = s.enter()
	}
	n := notice{kind: gotNotice, mark: s.safeAt(w), last: uint64(remaining), consumer: c, item: it}
	if err == nil {
		n.data, err = w.present(q, it)
	}
	if err == nil {
		s.countDeliveries(w, q, event, []Delivery{{Message: n.data, Redelivered: it.Redelivered}})
		s.mu.Lock()
		if s.closed {
			err = ErrClosed
		} else {
			s.postLocked(w, n)
		}
		s.mu.Unlock()
	}
	switch {
	case errors.Is(err, errLost) || err == nil && c.noAck:
		w.settleAll(c, items, Ack)
	case err != nil:
		w.settleAll(c, items, Unsent)
	}
	return err == nil, err
}

// lockSettled locks q once it has done all that is overdue, as far as it can.
func (q *queue) lockSettled(w *work) {
	for {
		q.mu.Lock()
		if q.update(w); q.deleted || !q.behind || !q.canGoOn() {
			return
		}
		w.unlockUpdated(q)
		q.tend(w)
	}
}

// deliverable reports whether the next ready message may be handed out.
func (q *queue) deliverable(w *work) bool {
	return q.ready.count > 0 && (!q.mortal || q.deadline(q.ready.next().front()) > w.now())
}
