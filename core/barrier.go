package core

import (
	"github.com/warrenmq/warren/core/store"
	"github.com/warrenmq/warren/core/store/journal"
)

// barrier says that the messages from first on wait for mark.
type barrier struct {
	first store.Seq
	mark  journal.Mark
}

// safeBelow returns the first sequence that is not committed yet.
func (q *queue) safeBelow() store.Seq {
	if len(q.barriers) == 0 {
		return store.AllSeqs
	}
	committed, passed := q.vhost.broker.log.Committed(), 0
	for passed < len(q.barriers) && q.barriers[passed].mark <= committed {
		passed++
	}
	if q.barriers = q.barriers[:copy(q.barriers, q.barriers[passed:])]; len(q.barriers) == 0 {
		return store.AllSeqs
	}
	return q.barriers[0].first
}

// markFor returns the mark that makes a message safe.
func (q *queue) markFor(seq store.Seq) (mark journal.Mark) {
	for _, b := range q.barriers {
		if b.first > seq {
			break
		}
		mark = b.mark
	}
	return mark
}

// sealed notes the mark of the records that were just written.
func (q *queue) sealed(mark journal.Mark) {
	if q.unsealed == 0 {
		return
	}
	if q.safeBelow() == store.AllSeqs || q.barriers[len(q.barriers)-1].mark != mark {
		q.barriers = append(q.barriers, barrier{q.unsealed, mark})
	}
	q.unsealed = 0
}

// expose must come before any delivery, which then waits for the returned mark.
// One record for as long as there are consumers spares a record per delivery;
// the price is that a crash marks more messages redelivered than were.
func (q *queue) expose(w *work) journal.Mark {
	if q.logged && !q.exposed {
		w.records.Delivered(q.ref, store.AllSeqs)
		q.exposed, q.exposedMark = true, w.commit()
	}
	return q.exposedMark
}

// conceal records how far deliveries really got.
func (q *queue) conceal(w *work) {
	if q.exposed && !q.deleted {
		w.records.Delivered(q.ref, q.delivered)
		q.exposed = false
	}
}
