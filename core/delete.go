package core

import (
	"slices"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/store"
)

// DeleteQueue removes a queue, if it exists, and returns how many ready messages it had.
func (s *Session) DeleteQueue(name string, ifUnused, ifEmpty bool) (count int, err error) {
	w := s.sync()
	q, err := s.conn.useQueue(auth.Configure, cleanName(name))
	if err != nil {
		return 0, unlessMissing(err)
	}
	w.deleter = s
	defer func() { w.deleter = nil }()
	q.vhost.deleteQueueIf(w, q, func() bool {
		switch count = q.depth(); {
		case ifEmpty && count+q.scheduled()+q.dying.len() > 0:
			err = refuse(ErrPrecondition, "%s not empty", q.resource())
		case ifUnused && q.consumerCount() > 0:
			err = refuse(ErrPrecondition, "%s in use", q.resource())
		}
		return err == nil
	})
	return count, err
}

func always() bool { return true }

// deleteQueueIf deletes q if the condition holds under its lock.
func (v *vhost) deleteQueueIf(w *work, q *queue, condition func() bool) {
	v.mu.Lock()
	defer v.unlock(w)
	q.mu.Lock()
	if q.update(w); q.deleted || !condition() {
		w.unlockUpdated(q)
		return
	}
	if q.close(w); q.logged {
		w.records.Drop(q.ref)
	}
	if q.source != nil {
		delete(q.source.stream.readers, q.ref.ID)
		return
	}
	if delete(v.queues, q.spec.Name); q.replies {
		v.replyQueues--
	} else {
		v.deleted, v.listing = v.deleted+1, nil
	}
	if q.owner != nil {
		delete(q.owner.exclusive, q)
	}
	v.dropExchanges(w, q.inbound.unbindAll()...)
	if q.stream != nil {
		for _, reader := range q.stream.readers {
			reader.mu.Lock()
			reader.close(w)
		}
	}
}

// remains is what a deleted queue leaves to be seen to outside of any lock.
type remains struct {
	queue     *queue
	consumers []*Consumer
	contents  *contents // nil if they hold nothing but memory
}

// close ends a locked queue and unlocks it. From here on it logs nothing, so the
// caller's drop record comes last. It needs vhost.mu, and then vhost.unlock.
func (q *queue) close(w *work) {
	if q.deleted = true; q.enrolled {
		q.vhost.topology().used.Add(-q.footprint())
		q.enrolled = false
	}
	r := remains{queue: q, consumers: slices.Clone(q.consumers)}
	for _, c := range slices.Backward(r.consumers) {
		q.detach(w, c)
	}
	for len(q.leases.list) > 0 {
		q.endLease(w, q.leases.list[len(q.leases.list)-1], Unsent, unset)
	}
	contents := q.takeContents()
	contents.dying, q.dying = q.dying, deathRow{}
	if q.spilled > 0 || q.hasJobs {
		r.contents = contents
	}
	if q.timer != nil {
		q.timer.Stop()
	}
	q.groups, q.dedup = groups{}, dedup{}
	if q.stream != nil {
		q.stream.entries = store.Entries{}
	}
	if q.source != nil {
		w.tending = append(w.tending, q) // feed takes it off its stream's idle list
	}
	q.account()
	q.mu.Unlock()
	w.remains = append(w.remains, r)
}

// unlock ends a change of topology that may have deleted queues.
func (v *vhost) unlock(w *work) {
	w.commit()
	v.mu.Unlock()
	w.dispose()
}

// dispose sees to the remains of deleted queues. No lock may be held.
func (w *work) dispose() {
	all := w.remains
	w.remains = nil
	for _, r := range all {
		for _, c := range r.consumers {
			c.orphan(w)
		}
		if r.contents != nil {
			r.queue.discard(w, r.contents)
		}
	}
}
