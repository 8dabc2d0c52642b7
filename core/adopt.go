package core

import (
	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

// Adopt puts messages from another broker straight into a queue, as they are. They
// keep their exchange and key, and are not delayed, deduplicated or refused. A length
// limit drops none until the next ordinary publish. The error may be a *Blocked.
func (s *Session) Adopt(queue string, messages []message.Message) error {
	w, c := s.sync(), s.conn
	if err := c.check(auth.Write, c.vhost.exchangeNamed("")); err != nil {
		return err
	}
	q, err := c.viewQueue(queue)
	if err != nil {
		return err
	}
	if err := s.holdBack(q.logged); err != nil {
		return err
	}
	list := make([]publication, len(messages))
	for i, m := range messages {
		if err := s.CheckSize(uint64(len(m.Body()))); err != nil {
			return err
		}
		lifetime, _ := lifetimeOf(m.Properties()) // one that is no number was not in force there either
		_, died := m.Properties().Headers().Get("x-death")
		list[i] = w.forward(m, store.Traits{Lifetime: lifetime, DeadLetter: died})
		list[i].adopted = true
	}
	s.unreserve()
	q.mu.Lock()
	defer w.unlock(q)
	if q.deleted {
		return q.resource().missing()
	}
	w.incoming, q.usedAt = 0, w.now() // its consumers are still at the other broker
	for i := range list {
		q.admit(w, &list[i])
	}
	q.count(w, Published, len(list))
	if q.settings.limited {
		if q.adopted = q.lastSeq; q.logged {
			w.records.Define(q.definition())
		}
	}
	return nil
}
