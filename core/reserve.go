package core

// CheckSize refuses a body that is announced to be over the limit.
func (s *Session) CheckSize(bytes uint64) error {
	if limit := s.out.broker.options.MaxMessageBytes; bytes > uint64(limit) {
		return refuse(ErrTooLarge, "message size %d is larger than configured max size %d (--max-message-size)", bytes, limit)
	}
	if p := &s.out.broker.pressure; bytes > uint64(p.eighth()) {
		return p.tooLarge("the message")
	}
	return nil
}

// Reserve counts memory for a message that arrives in parts, until it is
// published. The error may be a *Blocked.
func (s *Session) Reserve(bytes int) error {
	if err := s.out.holdBack(false); err != nil {
		return err
	}
	s.reserved += int64(bytes)
	s.out.hold(int64(bytes))
	return nil
}

// holdBack judges a whole message, which takes no more memory if it was reserved.
func (s *Session) holdBack(disk bool) error {
	if s.reserved != 0 {
		return s.out.broker.holdBack(false, disk)
	}
	return s.out.holdBack(disk)
}

func (s *Session) unreserve() {
	s.out.leaving += s.reserved
	s.reserved = 0
}
