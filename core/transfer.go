package core

import "slices"

// move is a message on its way from one queue to others.
type move struct {
	corpse
	settings *settings
	next     publication
	targets  []*queue
	insist   bool // it stays unless there are targets and all have room
}

// transfer takes messages out of q and puts them in their targets as one step,
// so that a crash neither loses nor doubles them. It calls done for each, with
// the locks held.
func (q *queue) transfer(w *work, moves []move, done func(mv *move, moved bool)) {
	queues := []*queue{q}
	for i := range moves {
		queues = append(queues, moves[i].targets...)
	}
	queues = sortQueues(queues)
	lockAll(queues)
	for i := range moves {
		mv := &moves[i]
		if mv.insist && !q.deleted && !mv.welcome() {
			done(mv, false)
			continue
		}
		if !q.deleted {
			mv.next.persistent = mv.next.persistent || mv.inLog() && q.durable
			w.incoming = int64(len(mv.targets) * len(mv.next.msg))
			for _, target := range mv.targets {
				target.admit(w, &mv.next)
				target.countArrivals(w, string(mv.next.msg.Exchange()), 1)
			}
		}
		done(mv, true)
		q.remove(w, &mv.item)
	}
	w.unlock(queues...)
}

func (mv *move) welcome() bool {
	return len(mv.targets) > 0 && !slices.ContainsFunc(mv.targets, func(q *queue) bool {
		return q.deleted || !q.fits(1, int64(mv.Size))
	})
}
