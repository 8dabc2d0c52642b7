package core

import (
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
	"github.com/warrenmq/warren/core/store/journal"
)

// publication is a routed message on its way into queues.
type publication struct {
	msg        message.Message
	traits     *store.Traits
	due        int64
	body       journal.BodyID // once it is in the log
	spilled    journal.BodyID // once it is in the scratch log
	size       uint32
	priority   uint8
	persistent bool
	forwarded  bool // by the broker, so dedup does not judge it
	adopted    bool // from another broker, so nothing keeps it out
	// What became of it, in at least one queue.
	admitted, refused, duplicate bool
}

// How many bytes of messages one queue keeps in memory before it leaves them to the disk.
const leastResident, mostResident = 64 << 10, 64 << 20

// admit takes a message in, unless it is a duplicate or the queue is full.
func (q *queue) admit(w *work, p *publication) {
	if q.deleted || q.inbox {
		if q.inbox {
			q.vhost.jobs.reply(w, p)
		}
		return
	}
	q.lastTime = max(q.lastTime, w.now()) // a clock that steps back must not reorder
	var it item
	it.Time, it.Traits, it.Size, it.Priority, it.msg = q.lastTime, p.traits, p.size, p.priority, p.msg
	stored := q.logged && (p.persistent || q.durable)
	if q.settings.selective && !p.adopted && !q.screen(w, p, &it, stored) {
		return
	}
	q.lastSeq++
	it.Seq, p.admitted = q.lastSeq, true
	if p.due != 0 || q.relay != nil {
		q.delay(&it, p)
	}
	if stored {
		if p.body == 0 {
			p.body = w.writeBody(p.msg)
		}
		it.Body = p.body
		q.record(w, &it.Entry)
	}
	if q.stream != nil {
		q.stream.append(&it.Entry)
		return
	}
	w.admitting = p
	if q.resident += it.resident(); !q.affords(w, stored) {
		q.evict(w, &it)
	}
	q.place(w, &it)
	w.admitting = nil
}

// record logs a new entry, whose delivery then waits for the commit.
func (q *queue) record(w *work, e *store.Entry) {
	w.records.Enqueue(q.ref, e)
	w.urgent = true
	if q.unsealed == 0 {
		q.unsealed = e.Seq
	}
}

// screen applies the settings that can keep a message out.
func (q *queue) screen(w *work, p *publication, it *item, stored bool) bool {
	var keys dedupKeys
	if !p.forwarded {
		if keys = q.settings.dedupKeys(p.msg); q.duplicate(w, keys) {
			// Its confirm vouches for the first copy, which may not be safe yet.
			w.mark, p.duplicate = max(w.mark, q.markFor(q.lastSeq)), true
			return false
		}
	}
	if !q.fits(1, int64(p.size)) {
		p.refused = true
		if q.settings.overflow == rejectAndDeadLetter {
			q.resident += it.resident()
			it.Traits = retrait(it, func(t *store.Traits) { t.Group, t.Job = 0, 0 })
			q.kill(w, it, tooLong)
		}
		return false
	}
	q.remember(w, keys, it, stored)
	return true
}

// fits reports whether the queue would take that many more messages and bytes.
func (q *queue) fits(count int, size int64) bool {
	return q.settings.overflow == dropHead || !q.settings.exceeded(q.depth()+count, q.size()+size)
}

func (q *queue) delay(it *item, p *publication) {
	due := p.due
	if q.relay != nil {
		due = max(due, dueAfter(it.Time, pluginDelay(p.msg.Properties())))
		// The others count in the queues that it goes on to.
		it.Traits = retrait(it, func(t *store.Traits) { *t = store.Traits{DeadLetter: t.DeadLetter} })
	}
	if due > it.Time {
		it.Due = due
		if q.stream == nil {
			it.Time = due
		}
	}
}

// affords reports whether the queue may keep what it has in memory.
func (q *queue) affords(w *work, stored bool) bool {
	b, small, served := w.broker, q.resident <= leastResident, len(q.consumers) > 0
	switch {
	case small && served:
		return true
	case stored: // on disk anyway, and kept only to spare consumers a read
		return (small || served && q.resident <= mostResident) && !b.pressure.tight(w.incoming)
	}
	return q.resident <= mostResident && !b.pressure.tight(w.incoming) || b.log.Full()
}

// evict leaves an item's message to the disk. One that is being admitted to
// several queues is written there once.
func (q *queue) evict(w *work, it *item) {
	if it.Body == 0 {
		q.spilled++
		if p := w.admitting; p != nil && p.spilled != 0 {
			it.Body = p.spilled
			w.broker.scratch.Retain(it.Body)
		} else if it.Body = w.broker.scratch.Append(it.msg); p != nil {
			p.spilled = it.Body
		}
	}
	q.resident -= it.resident()
	it.msg = nil
}

// place puts a new item where it first waits.
func (q *queue) place(w *work, it *item) {
	if it.Traits != nil {
		q.mortal = q.mortal || it.Traits.Lifetime != 0
		q.hasJobs = q.hasJobs || it.Traits.Job != 0
		if it.Traits.Group != 0 {
			if list := q.groups.join(it); list != nil {
				if list.backlogged() && it.msg != nil {
					q.evict(w, it)
				}
				q.groups.wait(list, it)
				return
			}
		}
	}
	if it.Due != 0 {
		q.schedule.push(it)
		return
	}
	q.offer(w, it)
}

// placeLeader lets on an item that has waited for its group.
func (q *queue) placeLeader(w *work, it *item) {
	if it.Due > w.now() {
		q.schedule.push(it)
		return
	}
	q.resume(w, it)
}

// offer hands an item to a waiting consumer, or else adds it to the ready ones.
func (q *queue) offer(w *work, it *item) {
	if q.ready.count == 0 {
		if c := q.turns.take(); c != nil {
			q.assign(w, c, it)
			return
		}
	}
	fresh := &q.ready.admit(q.settings.rank(it.Priority), it).fresh
	if fresh.backlogged() && it.msg != nil {
		q.evict(w, it)
	}
	fresh.push(it)
}

// putBack makes an item ready in the place that its age gives it.
func (q *queue) putBack(it *item) {
	it.Due = 0
	q.ready.admit(q.settings.rank(it.Priority), it).returned.push(it)
	q.ready.returned++
}

// retrait returns a changed copy of an item's traits.
func retrait(it *item, change func(*store.Traits)) *store.Traits {
	traits := it.Trait()
	if change(&traits); traits == (store.Traits{}) {
		return nil
	}
	return &traits
}
