package core

import (
	"errors"
	"math"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

// Redrive moves a queue's ready dead letters back to the queues they last died
// in or, if to is not empty, all its ready messages to that queue. It moves at
// most limit of them, if that is above 0, and returns how many it did. A message
// with nowhere to go, or whose queue is full, stays in its place. Each step is
// atomic, and a Reply waits until all are safe. The error may be a *Blocked.
func (s *Session) Redrive(from, to string, limit int) (moved int, err error) {
	s.sync()
	q, err := s.conn.useQueue(auth.Read, from)
	if err != nil {
		return 0, err
	}
	if q.stream != nil {
		return 0, refuse(ErrUnsupported, "redrive is not supported by stream %s", q.resource())
	}
	// It is a publish to any queue by name, so it takes the same right.
	if err := s.conn.check(auth.Write, q.vhost.exchangeNamed("")); err != nil {
		return 0, err
	}
	if to != "" && q.vhost.queue(to) == nil {
		return 0, q.vhost.queueNamed(to).missing()
	}
	r := redrive{session: s, holder: &Consumer{session: s, queue: q}, to: to, left: limit}
	if limit <= 0 {
		r.left = math.MaxInt
	}
	q.mu.Lock()
	r.last = q.lastSeq
	q.mu.Unlock()
	for more := true; more && err == nil; {
		more, err = r.step()
	}
	s.enter().settleAll(r.holder, r.kept, Unsent)
	return r.moved, err
}

type redrive struct {
	session     *Session
	holder      *Consumer // has the messages while they are out of their queue
	to          string
	last        store.Seq // later arrivals, which may be these again, are left alone
	left, moved int
	kept        []item
}

func (v *vhost) queue(name string) *queue {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.queues[name]
}

func (r *redrive) step() (more bool, err error) {
	s, q := r.session, r.holder.queue
	w := s.enter()
	if err := w.broker.holdBack(false, q.logged); err != nil {
		return false, err
	}
	var moves []move
	q.lockSettled(w)
	for bytes := 0; len(moves) < min(r.left, maxMoved) && bytes < maxMovedBytes && q.deliverable(w); {
		level := q.ready.next()
		if level.front().Seq > r.last && level.fresh.len()+level.returned.len() == q.ready.count {
			break
		}
		it := q.ready.take(level)
		r.holder.held++
		q.out++
		bytes += it.weight()
		moves = append(moves, move{corpse: corpse{item: it}, insist: true})
	}
	mark := q.markFor(q.lastSeq)
	w.unlock(q)
	s.out.Flush()
	err = s.out.await(mark)

	w = s.enter()
	for i := range moves {
		if mv := &moves[i]; err == nil && mv.Seq <= r.last {
			err = r.aim(w, mv)
		}
	}
	q.transfer(w, moves, func(mv *move, moved bool) {
		if !moved {
			r.kept = append(r.kept, mv.item)
			return
		}
		if r.holder.unclaim(); len(mv.targets) > 0 {
			r.moved++
			r.left--
		}
	})
	return len(moves) > 0, err
}

// aim gives a message the exchange and key that it had where it died.
func (r *redrive) aim(w *work, mv *move) error {
	q := r.holder.queue
	m, err := w.load(q, &mv.item)
	if errors.Is(err, errLost) {
		mv.insist = false
		return nil
	} else if err != nil {
		return err
	}
	name := r.to
	if history := deaths(m.Properties().Headers()); name == "" && len(history) > 0 && mv.Trait().DeadLetter {
		name = textOf(history[0], "queue")
		m = message.New(textOf(history[0], "exchange"), firstKey(history[0]), m.Properties(), m.Body())
	}
	if target := q.vhost.queue(name); target != nil && target != q {
		mv.targets = []*queue{target}
		mv.next = w.forward(m, store.Traits{DeadLetter: mv.Trait().DeadLetter})
	}
	return nil
}

func firstKey(death message.Table) string {
	value, _ := death.Get("routing-keys")
	keys, _ := value.Array()
	for key := range keys {
		return key.String()
	}
	return ""
}
