package core

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/core/store/scratch"
)

// QueueSpec describes a queue as it is declared.
type QueueSpec struct {
	Name       string // empty to have one made up
	Durable    bool
	Exclusive  bool
	AutoDelete bool
	Args       message.Table
}

// queue moves each message along one path:
//
//	admit → groups → schedule → ready → a consumer → removed
//
// Most messages skip groups and schedule. One that comes back from a consumer
// re-enters at schedule or ready, and one that dies leaves through dying.
type queue struct {
	vhost    *vhost
	ref      store.Ref
	spec     QueueSpec
	declared *settings    // by its arguments alone
	owner    *Connection  // of an exclusive queue
	logged   bool         // it and its persistent messages survive a restart
	durable  bool         // it makes every message persistent
	defined  journal.Mark // of its definition
	inbound  bindingSet   // guarded by vhost.mu
	enrolled bool         // in the census; guarded by vhost.mu

	// What it is for, if it is not an ordinary queue.
	stream  *stream   // it keeps messages for readers
	source  *queue    // it reads this stream
	relay   *exchange // it holds this exchange's delayed messages
	replies bool      // it carries direct replies
	inbox   bool      // it passes replies on to jobs

	ackTimeout atomic.Int64 // of its settings, for sessions to read

	mu       sync.Mutex
	settings *settings
	policy   *policy
	traffic  *tally
	deleted  bool
	lastSeq  store.Seq
	lastTime int64
	ttl      int64 // of its settings, when retime last ran
	eras     []era
	adopted  store.Seq // no length limit acts until a later message comes

	groups   groups
	schedule itemHeap
	ready    ready
	dying    deathRow
	dedup    dedup
	leases   leases
	out      int // items with consumers

	consumers []*Consumer // oldest first
	turns     turns
	active    *Consumer // the single active consumer
	heir      *Consumer // the one that is, or is to be

	// barriers says which messages are not yet safe, oldest first.
	barriers []barrier
	unsealed store.Seq // the first message of the records being written, or 0
	// While exposed, the log says that any message may have been delivered.
	exposed     bool
	exposedMark journal.Mark
	delivered   store.Seq // the highest that has been

	resident int64 // bytes of messages in memory
	spilled  int   // items in the scratch log
	charged  int64 // what the broker's memory count has for this queue

	mortal   bool  // some message may have a TTL
	hasJobs  bool  // some message may be a job
	caughtUp bool  // it has read all of its source
	behind   bool  // update left work for another slice
	pending  bool  // some work has it on its list to tend
	usedAt   int64 // for x-expires
	wakeAt   int64 // when timer fires; 0 if it will not
	timer    *time.Timer
}

func (q *queue) resource() resource { return q.vhost.queueNamed(q.spec.Name) }

// depth and size count the messages that wait to be delivered.
func (q *queue) depth() int {
	if q.stream != nil {
		return q.stream.entries.Len()
	}
	return q.ready.count + q.groups.count
}

func (q *queue) size() int64 { return q.ready.bytes + q.groups.bytes }

func (q *queue) scheduled() int { return q.schedule.len() + q.groups.scheduled }

func (q *queue) consumerCount() int {
	if q.stream != nil {
		return int(q.stream.consumers.Load())
	}
	return len(q.consumers)
}

// configure replaces the settings. The next update acts on them.
func (q *queue) configure(s *settings) {
	q.settings = s
	q.ackTimeout.Store(s.consumerTimeout)
	q.mortal = q.mortal || s.ttl != unset
	q.ready.shared = s.twoLevels()
	q.reconsider()
}

// stores reports whether the log has an entry for it in this queue.
func (q *queue) stores(it *item) bool { return q.logged && it.inLog() }

// remove ends an item's life in this queue.
func (q *queue) remove(w *work, it *item) {
	if q.stores(it) && !q.deleted {
		w.records.Remove(q.ref, it.Seq)
	}
	q.release(w, it)
}

// release gives back all that an item held, but records nothing.
func (q *queue) release(w *work, it *item) {
	q.resident -= it.resident()
	if scratch.Holds(it.Body) {
		q.spilled--
		w.broker.scratch.Release(it.Body)
	}
	if q.jobLeft(w, it, "dropped"); it.Traits == nil || q.deleted {
		return
	}
	q.dedup.release(it)
	if it.Traits.Group != 0 {
		if next, ok := q.groups.leave(it); ok {
			q.placeLeader(w, &next)
		}
	}
}

// jobLeft tells an item's job, if it is one, why it is gone; "" means an ack.
func (q *queue) jobLeft(w *work, it *item, reason string) {
	if it.isJob() {
		q.vhost.jobs.left(w, it.Traits.Job, reason)
	}
}

// account brings the broker's memory count up to date.
func (q *queue) account() {
	const compressedBytes, keyBytes = 4, 80
	const outCopies = 3 // a session's ring of unacked deliveries, while it doubles
	var footprint int64
	if !q.deleted {
		footprint = q.resident +
			compressedBytes*int64(q.depth()+q.groups.scheduled) +
			itemBytes*int64(outCopies*q.out+q.ready.returned+q.schedule.len()+q.dying.len()) +
			keyBytes*int64(q.dedup.len()+len(q.groups.byKey))
	}
	// Small changes are left out, to keep queues from contending for the count.
	if change := footprint - q.charged; change > 4096 || change < 0 && (change < -4096 || footprint == 0) {
		q.vhost.broker.pressure.charge(change)
		q.charged = footprint
	}
}
