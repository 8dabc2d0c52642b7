package core

import (
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

// JobMode says whether a message is a job, and what finishes it.
type JobMode uint8

// The modes.
const (
	NoJob        JobMode = iota
	JobWithReply         // a reply makes it done
	JobWithAck           // the ack does
)

// Submission is a publish whose caller wants to know at once what became of it.
type Submission struct {
	Message message.Message
	// IdempotencyKey, if not empty, makes the same caller's same key for the same
	// exchange and routing key store nothing for the next ten minutes.
	IdempotencyKey string
	// A job goes to one queue, by name. The broker sets its reply_to and correlation_id.
	Job JobMode
}

// Receipt is what became of a Submission.
type Receipt struct {
	ID        string // the job's id or else the message's; for a duplicate, the first one's
	Routed    bool
	Refused   bool // by a full queue
	Duplicate bool
}

// Submit publishes one message. It is safe once a later Reply arrives or AwaitSafe
// returns. The error may be a *Blocked. It takes no part in confirms.
func (s *Session) Submit(sub Submission) (Receipt, error) {
	w := s.sync()
	s.out.publishes++
	m, v := sub.Message, s.conn.vhost
	id, _ := m.Properties().Text(message.MessageID)
	receipt := Receipt{ID: string(id)}
	var j *job
	if sub.Job != NoJob {
		j, m = s.conn.newJob(m, sub.Job)
		receipt.ID = j.ID
	}
	defer w.discardStaged()
	p := extend(&w.staged.messages)
	r, err := s.route(w, &w.staged, m, p)
	if err != nil {
		return Receipt{}, err
	}

	var key store.Key
	if sub.IdempotencyKey != "" {
		key = s.conn.idempotencyKey(sub)
		v.memos.mu.Lock()
		defer v.memos.mu.Unlock()
		if first := v.memos.byKey[key]; first != nil {
			w.mark = max(w.mark, first.mark)
			return Receipt{ID: first.ID, Routed: true, Duplicate: true}, nil
		}
	}
	if receipt.Routed = len(r.targets) > 0; !receipt.Routed {
		return receipt, nil
	}
	if err := w.broker.holdBack(s.reserved == 0, r.stores(p) || j != nil); err != nil {
		return Receipt{}, err
	}
	if s.unreserve(); j != nil {
		if err := j.attach(r, p); err != nil {
			return Receipt{}, err
		}
	}

	lockAll(r.targets)
	if j != nil {
		v.jobs.add(j)
	}
	r.admit(w, w.staged.messages)
	receipt.Refused, receipt.Duplicate = p.refused, p.duplicate && !p.admitted && !p.refused
	if j != nil {
		v.jobs.submitted(w, j, p)
	}
	var first *memo
	if sub.IdempotencyKey != "" && !p.refused {
		// It outlives a restart only if the message does, or a retry would be swallowed.
		first = v.remember(w, key, receipt.ID, r.stores(p))
	}
	if w.unlock(r.targets...); first != nil {
		first.mark = w.mark
	}
	return receipt, nil
}

// CheckMessage refuses what Submit would for the message's own sake, wherever it went.
func (s *Session) CheckMessage(m message.Message) error {
	if err := s.CheckSize(uint64(len(m.Body()))); err != nil || !m.Properties().Has(inspected) {
		return err
	}
	return s.inspect(s.enter(), &publication{msg: m})
}

func (c *Connection) idempotencyKey(sub Submission) store.Key {
	parts := message.Table(nil).
		Append("by", message.String(c.identity.principal())).
		Append("to", message.Bytes(sub.Message.Route())).
		Append("job", message.Bool(sub.Job != NoJob)).
		Append("key", message.String(sub.IdempotencyKey))
	return digest(parts)
}
