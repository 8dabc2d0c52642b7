package core

import "time"

// watchLocked has the deadlines for acks checked no later than due.
func (s *Session) watchLocked(due int64) {
	if s.checkAt != 0 && s.checkAt <= due {
		return
	}
	s.checkAt = due
	if s.timer != nil {
		s.timer.Stop()
	}
	s.timer = time.AfterFunc(time.Until(time.UnixMilli(due)), func() { s.out.broker.background(s.checkDeadlines) })
}

func (s *Session) checkDeadlines(w *work) {
	s.mu.Lock()
	s.checkAt = 0
	var first unacked
	for i := range s.unacked.len() {
		if u := s.unacked.at(i); u.consumer != nil && u.deadline != 0 && (first.deadline == 0 || u.deadline < first.deadline) {
			first = *u
		}
	}
	late := first.deadline != 0 && first.deadline <= w.now()
	if first.deadline != 0 && !late {
		s.watchLocked(first.deadline)
	}
	s.mu.Unlock()
	if late {
		s.fail(w, refuse(ErrPrecondition, "delivery acknowledgement timed out after %d ms, set by %s, on %s",
			first.consumer.ackTimeout(), timeoutArg, first.consumer.queue.resource()))
	}
}
