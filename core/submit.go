package core

import (
	"errors"
	"slices"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

// ErrExhausted says that the memory limit has no room for another object of some
// kind until old ones have gone.
var ErrExhausted = errors.New("exhausted")

// checkRoom keeps jobs and idempotency keys to a sixth of the memory each.
// Consumers cannot free them, so together they must stay below the alarm.
func (v *vhost) checkRoom(what string, count, bytesEach int) error {
	if int64(count)*int64(bytesEach) < v.broker.pressure.limit/6 {
		return nil
	}
	return refuse(ErrExhausted, "vhost '%s' holds %d %s, the most that --memory-limit has room for", v.name, count, what)
}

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
	Refused   bool // by a full queue, so that no queue has it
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
		if err := v.checkRoom("idempotency keys", len(v.memos.byKey), memoBytes); err != nil {
			return Receipt{}, err
		}
	}
	toNoJob := len(r.targets) == 1 && r.targets[0].inbox && v.jobs.at(m.Key()) == nil
	if receipt.Routed = len(r.targets) > 0 && !toNoJob; !receipt.Routed {
		r.count, r.returned = 1, 1
		s.published(w, &w.staged)
		return receipt, nil
	}
	if err := w.broker.holdBack(s.reserved == 0, r.stores(p) || j != nil); err != nil {
		return Receipt{}, err
	}
	if s.unreserve(); j != nil {
		if err := firstError(j.attach(r, p), v.checkRoom("jobs", v.jobs.count(), jobBytes)); err != nil {
			return Receipt{}, err
		}
	}

	lockAll(r.targets)
	if j != nil {
		v.jobs.add(j)
	}
	r.admitEverywhereOrNowhere(w, w.staged.messages)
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
	r.count = 1
	s.published(w, &w.staged)
	return receipt, nil
}

// admitEverywhereOrNowhere takes one message, and offers it to full queues first.
// Its caller is told to try again, which must not double it in the others.
func (r *run) admitEverywhereOrNowhere(w *work, one []publication) {
	p := &one[0]
	isFull := func(q *queue) bool { return !q.fits(1, int64(p.size)) }
	if len(r.targets) == 1 || !slices.ContainsFunc(r.targets, isFull) {
		r.admit(w, one)
		return
	}
	full, others := run{path: r.path}, run{path: r.path}
	for _, q := range r.targets {
		if q.update(w); isFull(q) {
			full.targets = append(full.targets, q)
		} else {
			others.targets = append(others.targets, q)
		}
	}
	if full.admit(w, one); !p.refused {
		others.admit(w, one)
	}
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
