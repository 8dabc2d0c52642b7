package core

import (
	"slices"

	"github.com/warrenmq/warren/core/message"
)

// Tx holds back publishes and outcomes until Commit makes them all happen in
// one step, across queues and across a crash. After Commit or Rollback it is
// empty and can be used again.
type Tx struct {
	session *Session
	staged  batch
	returns []message.Message
	claims  []claim
	bytes   int64
	stores  bool // some message is for the log
}

type claim struct {
	tag     uint64
	outcome Outcome
}

// Begin starts a transaction. A session can have several.
func (s *Session) Begin() *Tx {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.transactional = true
	return &Tx{session: s}
}

// Publish routes m now, and enqueues it at Commit. The error may be a *Blocked.
func (tx *Tx) Publish(m message.Message, mandatory bool) error {
	s := tx.session
	w := s.enter()
	if err := s.holdBack(false); err != nil {
		return err
	}
	size := int64(len(m)) + itemBytes
	if limit := w.broker.options.MaxTxBytes; s.txBytes+size > limit {
		return refuse(ErrPrecondition, "open transaction is larger than the limit of %d bytes (--max-transaction-size)", limit)
	}
	if p := &w.broker.pressure; s.txBytes+size > p.eighth()+maxOverhead {
		return p.tooLarge("the open transaction")
	}
	var p publication
	r, err := s.route(w, &tx.staged, m, &p)
	if err != nil {
		return err
	}
	tx.charge(size)
	s.out.hold(-s.reserved)
	s.reserved = 0
	r.count++
	tx.staged.messages = append(tx.staged.messages, p)
	tx.stores = tx.stores || r.stores(&p)
	if mandatory && len(r.targets) == 0 {
		r.returned++
		tx.returns = append(tx.returns, p.msg)
	}
	return nil
}

func (tx *Tx) charge(bytes int64) {
	tx.bytes += bytes
	tx.session.txBytes += bytes
	tx.session.out.hold(bytes)
}

// Settle is Session.Settle, at Commit.
func (tx *Tx) Settle(tag uint64, multiple bool, outcome Outcome) error {
	return tx.settle(tag, reachOf(multiple), outcome)
}

// SettleThrough is Session.SettleThrough, at Commit.
func (tx *Tx) SettleThrough(tag uint64, outcome Outcome) error {
	return tx.settle(tag, sameConsumer, outcome)
}

func (tx *Tx) settle(tag uint64, reach reach, outcome Outcome) error {
	s := tx.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	return s.unacked.each(tag, reach, func(u *unacked) {
		u.claimed = true
		tx.claims = append(tx.claims, claim{u.tag, outcome})
	})
}

// eachClaim visits the claimed deliveries that the session still has.
func (tx *Tx) eachClaim(visit func(*unacked, Outcome)) error {
	s := tx.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	for _, c := range tx.claims {
		if i, ok := s.unacked.find(c.tag); ok {
			visit(s.unacked.at(i), c.outcome)
		}
	}
	s.unacked.tidy()
	return nil
}

// Rollback drops the publishes. The deliveries it settled are unacked again.
func (tx *Tx) Rollback() {
	_ = tx.eachClaim(func(u *unacked, _ Outcome) { tx.session.unacked.unclaim(u) }) // a closed session has none
	tx.reset()
}

func (tx *Tx) reset() {
	tx.charge(-min(tx.bytes, tx.session.txBytes)) // a closed session has given them back
	*tx = Tx{session: tx.session}
}

// Commit applies the transaction; a Reply after it waits until that is safe. If
// a full queue refuses a message, nothing is published and the deliveries are
// requeued. The error may be a *Blocked.
func (tx *Tx) Commit() error {
	s := tx.session
	w := s.sync()
	if err := w.broker.holdBack(false, tx.stores); err != nil {
		return err
	}
	defer tx.reset()
	if err := tx.eachClaim(func(u *unacked, outcome Outcome) { w.takeUnacked(s, u, outcome) }); err != nil {
		return err
	}
	queues := slices.Clone(tx.staged.targets)
	for i := range w.settled {
		queues = append(queues, w.settled[i].consumer.queue)
	}
	queues = sortQueues(queues)

	lockAll(queues)
	err := tx.checkRoom(w)
	if err == nil {
		rest := tx.staged.messages
		for _, r := range tx.staged.runs {
			r.admit(w, rest[:r.count])
			rest = rest[r.count:]
		}
	} else {
		for i := range w.settled {
			w.settled[i].outcome = abandoned
		}
	}
	w.settleLocked(w.settled)
	w.urgent = true
	w.unlock(queues...)
	w.settledAll(s)
	if err != nil {
		return err
	}
	s.published(w, &tx.staged)
	for _, m := range tx.returns {
		s.post(w, notice{kind: returnNotice, data: m})
	}
	return nil
}

// checkRoom tells beforehand whether any queue would refuse a message.
func (tx *Tx) checkRoom(w *work) error {
	var loads map[*queue]load
	rest := tx.staged.messages
	for _, r := range tx.staged.runs {
		for _, q := range r.targets {
			if q.settings.overflow == dropHead {
				continue
			}
			// All that is overdue comes in now, not in slices: a later one would take
			// the room that this check has promised.
			for !q.lapse(w) || !q.releaseDue(w) {
			}
			l := loads[q]
			if q.update(w); !l.add(w, q, rest[:r.count]) {
				return refuse(ErrPrecondition, "transaction rolled back: %s is full and refuses publishes", q.resource())
			}
			if loads == nil {
				loads = make(map[*queue]load)
			}
			loads[q] = l
		}
		rest = rest[r.count:]
	}
	return nil
}

// load is what a transaction would add to one queue.
type load struct {
	count int
	bytes int64
}

func (l *load) add(w *work, q *queue, messages []publication) (fits bool) {
	for i := range messages {
		p := &messages[i]
		if q.duplicate(w, q.settings.dedupKeys(p.msg)) {
			continue
		}
		if !q.fits(l.count+1, l.bytes+int64(p.size)) {
			return false
		}
		if p.due <= w.now() {
			l.count, l.bytes = l.count+1, l.bytes+int64(p.size)
		}
	}
	return true
}
