package core

// EnableConfirms has every later publish confirmed to the Sink, numbered from 1.
func (s *Session) EnableConfirms() {
	s.sync()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.confirming = true
}

func (s *Session) confirm(w *work, messages []publication) {
	mark := s.safeAt(w)
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(messages) > 0 {
		n, kind := 1, acceptNotice
		for n < len(messages) && messages[n].refused == messages[0].refused {
			n++
		}
		if messages[0].refused {
			kind = refuseNotice
		}
		s.postLocked(w, notice{kind: kind, mark: mark, first: s.lastPublish + 1, last: s.lastPublish + uint64(n)})
		s.lastPublish += uint64(n)
		messages = messages[n:]
	}
}
