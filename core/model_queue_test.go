package core_test

import (
	"cmp"
	"math"
	"slices"

	"github.com/warrenmq/warren/core"
)

// This file is the reference queue: one list, searched anew for every question.
// Times are Unix milliseconds.

const (
	noLimit = -1
	noEvent = math.MaxInt64
)

// afterWait is when a wait ends: 1 ms late, so as never to be early.
func afterWait(start, wait int64) int64 {
	if wait == 0 {
		return start
	}
	return start + wait + 1
}

type refState int

const (
	refReady   refState = iota
	refDelayed          // until due
	refWaiting          // behind the leader of its group
	refUnacked
	refDying // on its way to the dead-letter queue
)

type refDeath struct {
	Queue, Reason string
	Count         int64
}

type refEntry struct {
	refMessage
	queue     *refQueue
	state     refState
	seq       int64
	time, due int64 // when it counts as published; when its wait ends, or 0
	stored    bool
	leads     bool // its group
	holdsKey  bool
	attempts  int64
	reason    string // that it is dying

	redelivered, mayBeFlagged bool
}

type refSighting struct {
	time   int64
	stored bool
}

type refQueue struct {
	refSettings
	model *model
	id    int // queues that are served in one step go in the order they were made

	entries   []*refEntry // by seq
	dying     []*refEntry
	lastSeq   int64
	delivered int64 // the highest seq that has been
	streak    int   // of high-priority messages, in a quorum queue
	seen      map[string]refSighting
	consumers []*refConsumer
	active    *refConsumer
	absent    bool // it is not durable, and has not been declared again

	source *refQueue // the stream that it reads
	group  string    // empty for a lone reader
}

func (q *refQueue) first(wanted func(*refEntry) bool) *refEntry {
	if i := slices.IndexFunc(q.entries, wanted); i >= 0 {
		return q.entries[i]
	}
	return nil
}

// counts returns what a client is told, and the bytes of the ready messages.
func (q *refQueue) counts() (info core.QueueInfo, bytes int64) {
	for _, e := range q.entries {
		switch {
		case e.state == refReady || e.state == refWaiting && e.due == 0:
			info.Ready++
			bytes += int64(e.size)
		case e.state == refUnacked:
			info.Unacked++
		case e.state != refDying:
			info.Delayed++
		}
	}
	return info, bytes
}

func (q *refQueue) over(more int, moreBytes int64) bool {
	if q.maxLength == noLimit && q.maxBytes == noLimit {
		return false
	}
	info, bytes := q.counts()
	return q.maxLength != noLimit && int64(info.Ready+more) > q.maxLength || q.maxBytes != noLimit && bytes+moreBytes > q.maxBytes
}

// refuses reports whether any of the messages would meet a full queue.
func (q *refQueue) refuses(batch ...refMessage) bool {
	count, bytes := 0, int64(0)
	for _, m := range batch {
		if q.duplicate(m) {
			continue
		}
		if q.overflow != "drop-head" && q.over(count+1, bytes+int64(m.size)) {
			return true
		}
		if m.delay == 0 {
			count, bytes = count+1, bytes+int64(m.size)
		}
	}
	return false
}

func (q *refQueue) duplicate(m refMessage) bool {
	if len(m.deaths) > 0 {
		return false
	}
	if s, ok := q.seen[m.messageID]; ok && q.model.now < afterWait(s.time, q.dedupWindow) {
		return true
	}
	return q.first(func(e *refEntry) bool { return e.holdsKey && e.dedupKey == m.dedupKey }) != nil
}

// admit reports whether the message's publisher gets an ack.
func (q *refQueue) admit(m refMessage) bool {
	now, fromClient := q.model.now, len(m.deaths) == 0
	if q.duplicate(m) {
		q.model.note("duplicate")
		return true
	}
	e := &refEntry{refMessage: m, queue: q, time: now, stored: q.durable && (m.persistent || q.kind != "classic")}
	if q.refuses(m) {
		if q.model.note("refusal"); q.overflow == "reject-publish-dlx" {
			e.stored = false
			q.kill(e, "maxlen")
		}
		return false
	}
	if fromClient && q.dedupWindow > 0 && m.messageID != "" {
		q.seen[m.messageID] = refSighting{now, e.stored}
	}
	e.holdsKey = fromClient && q.dedupPending && m.dedupKey != ""
	if m.delay > 0 {
		e.due = afterWait(now, m.delay)
		e.time = e.due
	}
	q.lastSeq++
	e.seq = q.lastSeq
	q.add(e)
	return true
}

func (q *refQueue) add(e *refEntry) {
	e.state, e.leads = refWaiting, false
	q.entries = append(q.entries, e)
	switch {
	case q.kind == "stream":
		e.state = refReady
		return
	case e.group != "" && q.first(func(o *refEntry) bool { return o.leads && o.group == e.group }) != nil:
		q.model.note("group wait")
		return
	}
	if e.state, e.leads = refDelayed, e.group != ""; e.due == 0 {
		q.arrive(e)
	}
}

// arrive passes a new message straight to a consumer that has room, whatever its TTL.
func (q *refQueue) arrive(e *refEntry) {
	if takers := q.takers(); len(takers) > 0 && q.next() == nil {
		q.model.expectDelivery(e, takers)
	} else {
		e.state, e.due = refReady, 0
	}
}

func (q *refQueue) remove(e *refEntry) {
	q.entries = slices.DeleteFunc(q.entries, func(o *refEntry) bool { return o == e })
	if !e.leads {
		return
	}
	if next := q.first(func(o *refEntry) bool { return o.state == refWaiting && o.group == e.group }); next != nil {
		if next.state, next.leads = refDelayed, true; next.due <= q.model.now {
			next.state, next.due = refReady, 0
		}
	}
}

func (q *refQueue) kill(e *refEntry, reason string) {
	if q.model.note(reason); q.deadLetters == nil || q.kind == "stream" {
		q.remove(e)
		return
	}
	e.state, e.reason, e.holdsKey = refDying, reason, false
	q.dying = append(q.dying, e)
}

// bury moves the dying messages on.
func (q *refQueue) bury() {
	dying, target := q.dying, q.deadLetters
	q.dying = nil
	for _, e := range dying {
		m := e.diedIn(q.name, e.reason)
		m.persistent = m.persistent || e.stored && q.kind != "classic"
		if m.wouldCycle(target.name) {
			q.model.note("cycle")
		} else if !target.absent {
			target.admit(m)
		}
		q.remove(e)
	}
	q.act()
	target.act()
}

func (q *refQueue) rank(e *refEntry) int64 {
	if q.kind == "quorum" && q.maxPriority == noLimit {
		return min(int64(e.priority)/5, 1)
	}
	return max(0, min(int64(e.priority), q.maxPriority))
}

// heads returns the first ready message of each priority.
func (q *refQueue) heads() (heads [10]*refEntry) {
	for _, e := range q.entries {
		if head := &heads[q.rank(e)]; e.state == refReady && (*head == nil || e.time < (*head).time) {
			*head = e
		}
	}
	return heads
}

// next returns the message whose turn it is.
func (q *refQueue) next() *refEntry {
	heads := q.heads()
	if q.streak >= 2 && heads[0] != nil {
		return heads[0]
	}
	slices.Reverse(heads[:])
	return cmp.Or(heads[:]...)
}

// take counts a message's turn: a quorum queue lets out two high ones per normal one.
func (q *refQueue) take(e *refEntry) *refEntry {
	if e.state == refReady && q.kind == "quorum" {
		if q.streak++; q.rank(e) == 0 || q.heads()[0] == nil {
			q.streak = 0
		}
	}
	return e
}

// oldestWaiting returns the oldest message that is next in its group and not scheduled.
func (q *refQueue) oldestWaiting() *refEntry {
	var blocked []string
	return q.first(func(e *refEntry) bool {
		if e.state != refWaiting || slices.Contains(blocked, e.group) {
			return false
		}
		blocked = append(blocked, e.group)
		return e.due == 0
	})
}

func (q *refQueue) deadline(e *refEntry) int64 {
	deadline := int64(noEvent)
	for _, ttl := range []int64{q.ttl, e.ttl} {
		if ttl != noLimit {
			deadline = min(deadline, afterWait(e.time, ttl))
		}
	}
	return deadline
}

// firstToExpire looks only at heads: an expired message behind a live one stays.
func (q *refQueue) firstToExpire() (first *refEntry, deadline int64) {
	heads := q.heads()
	deadline = noEvent
	for _, e := range append([]*refEntry{q.oldestWaiting()}, heads[:]...) {
		if e != nil && q.deadline(e) < deadline {
			first, deadline = e, q.deadline(e)
		}
	}
	return first, deadline
}

func (q *refQueue) firstDue() (first *refEntry, due int64) {
	due = noEvent
	for _, e := range q.entries {
		if e.state == refDelayed && e.due < due {
			first, due = e, e.due
		}
	}
	return first, due
}

func (q *refQueue) nextEvent() int64 {
	_, deadline := q.firstToExpire()
	_, due := q.firstDue()
	return min(deadline, due)
}

// act does all that the queue's state and the clock call for.
func (q *refQueue) act() {
	for e, due := q.firstDue(); due <= q.model.now; e, due = q.firstDue() {
		if q.model.note("due"); e.attempts > 0 {
			e.state, e.due = refReady, 0
		} else {
			q.arrive(e)
		}
	}
	for q.dispatch(); q.dropOne(); q.dispatch() {
		for q.dropOne() {
		}
	}
	if len(q.dying) > 0 && !slices.Contains(q.model.bereaved, q) {
		q.model.bereaved = append(q.model.bereaved, q)
	}
}

func (q *refQueue) dispatch() {
	for e := q.next(); e != nil; e = q.next() {
		if q.deadline(e) <= q.model.now {
			q.kill(q.take(e), "expired")
		} else if takers := q.takers(); len(takers) > 0 {
			q.model.expectDelivery(q.take(e), takers)
		} else {
			return
		}
	}
}

func (q *refQueue) dropOne() bool {
	if e, deadline := q.firstToExpire(); deadline <= q.model.now {
		q.kill(q.take(e), "expired")
		return true
	}
	if q.overflow != "drop-head" || !q.over(0, 0) {
		return false
	}
	e := q.next()
	if waiting := q.oldestWaiting(); e == nil || waiting != nil && waiting.seq < e.seq {
		e = waiting
	}
	if e != nil {
		q.kill(q.take(e), "maxlen")
	}
	return e != nil
}
