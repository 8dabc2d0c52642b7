package core

import (
	"slices"
	"strings"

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
	editLock{v}.Lock()
	defer v.endEdit(w)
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
		v.deleted++
		v.listing.forget()
	}
	if q.owner != nil {
		delete(q.owner.exclusive, q)
	}
	if q.stream != nil {
		for _, reader := range q.stream.readers {
			reader.mu.Lock()
			reader.close(w)
		}
	}
	v.sweep(w, destination{queue: q})
}

// DeleteExchange removes an exchange and its bindings, if it exists.
func (s *Session) DeleteExchange(name string, ifUnused bool) error {
	w, v := s.sync(), s.conn.vhost
	if name = cleanName(name); name == "" {
		return errDefaultExchange
	}
	r := v.exchangeNamed(name)
	if strings.HasPrefix(name, "amq.") {
		return refuse(ErrAccessRefused, "deletion of system %s not allowed", r)
	}
	if err := s.conn.check(auth.Configure, r); err != nil {
		return err
	}
	editLock{v}.Lock()
	defer v.endEdit(w)
	x := v.exchanges[name]
	if x == nil {
		return nil
	}
	if ifUnused && len(x.bindings) > 0 {
		return refuse(ErrPrecondition, "%s in use", r)
	}
	v.dropExchange(w, x)
	v.sweep(w, destination{exchange: x})
	return nil
}

// dropExchange deletes x, unless that is done already. Its bindings are left for a sweep.
func (v *vhost) dropExchange(w *work, x *exchange) (dropped bool) {
	if !v.has(destination{exchange: x}) {
		return false
	}
	delete(v.exchanges, x.spec.Name)
	if x.delayed != nil {
		// Closed first, so that no message of its is logged after the drop.
		x.delayed.mu.Lock()
		x.delayed.close(w)
	}
	if x.spec.Durable {
		w.records.Drop(x.ref)
	}
	return true
}

// sweep removes the bindings of a queue or an exchange that was just deleted, and the
// auto-delete exchanges that this leaves unused. It needs the editLock, and lets go of
// vhost.mu between slices; routing passes over what is deleted meanwhile. Bindings need
// no record: stored ones go with either of their ends.
func (v *vhost) sweep(w *work, deleted destination) {
	v.sweeps++
	pace := pacer{vhost: v, work: w}
	for todo := []destination{deleted}; len(todo) > 0; todo = todo[1:] {
		for b := range *todo[0].inbound() {
			if b.remove() && v.dropExchange(w, b.source) {
				todo = append(todo, destination{exchange: b.source})
			}
			pace.step()
		}
		if x := todo[0].exchange; x != nil {
			for _, b := range x.bindings {
				b.unlink()
				pace.step()
			}
			x.strikeOff()
		}
	}
	v.sweeps--
}

// remains is what a deleted queue leaves to be seen to outside of any lock.
type remains struct {
	queue     *queue
	consumers []*Consumer
	contents  *contents // nil if they hold nothing but memory
}

// close ends a locked queue and unlocks it. From here on it logs nothing, so the
// caller's drop record comes last. It needs vhost.mu, and later work.dispose.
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
