package core_test

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/core"
)

// The reference queue's dealings with consumers, streams and restarts.

type refConsumer struct {
	tag      string // empty for a get
	session  *refSession
	queue    *refQueue
	noAck    bool
	leaving  bool
	prefetch int
	priority int
	held     int
}

type refUnackedEntry struct {
	*refEntry
	tag      uint64
	consumer *refConsumer
}

type refSession struct {
	*client
	consumers []*refConsumer
	unacked   []refUnackedEntry // by tag
}

// sessionLost is the outcome of what a session held when it closed.
const sessionLost = core.Outcome(255)

// takers returns the consumers, any of which may be given the next message.
func (q *refQueue) takers() (takers []*refConsumer) {
	candidates := q.consumers
	if q.singleActive && len(candidates) > 0 {
		best := slices.MaxFunc(candidates, func(a, b *refConsumer) int { return a.priority - b.priority })
		if q.active != best && slices.Contains(candidates, q.active) && q.active.held > 0 {
			return nil
		}
		q.active, candidates = best, []*refConsumer{best}
	}
	for _, c := range candidates {
		switch {
		case c.leaving || !c.noAck && c.prefetch > 0 && c.held >= c.prefetch:
		case len(takers) == 0 || c.priority > takers[0].priority:
			takers = []*refConsumer{c}
		case c.priority == takers[0].priority:
			takers = append(takers, c)
		}
	}
	return takers
}

func (q *refQueue) settle(u refUnackedEntry, outcome core.Outcome) {
	e := u.refEntry
	switch u.consumer.held--; {
	case outcome == core.Ack || q.source != nil && q.group == "":
		q.remove(e)
		return
	case outcome == core.Discard:
		q.kill(e, "rejected")
		return
	}
	e.state = refReady
	if q.model.stopping || q.kind == "classic" && q.deliveryLimit == noLimit && q.retryDelay == 0 {
		return
	}
	if e.attempts++; q.deliveryLimit != noLimit && e.attempts > q.deliveryLimit {
		q.kill(e, "delivery_limit")
	} else if q.retryDelay > 0 && outcome != sessionLost {
		q.model.note("retry")
		e.state, e.due = refDelayed, afterWait(q.model.now, min(q.retryDelay<<min(e.attempts-1, 20), q.retryMax))
	}
}

func (q *refQueue) purge() {
	q.entries = slices.DeleteFunc(q.entries, func(e *refEntry) bool { return e.state != refUnacked })
	q.streak = 0
}

// newReader returns a queue that is fed the stream q from an offset.
func (q *refQueue) newReader(group string, offset int64) *refQueue {
	s := plainSettings(q.name)
	if group != "" {
		s = q.refSettings
		s.kind, s.maxPriority = "quorum", 0
	}
	return &refQueue{refSettings: s, model: q.model, id: q.model.newID(), source: q, group: group, lastSeq: offset}
}

// feed gives a reader what is new in its stream.
func (q *refQueue) feed() {
	for _, e := range q.source.entries {
		if e.seq > q.lastSeq {
			own := *e
			if own.queue, own.mayBeFlagged, q.lastSeq = q, false, e.seq; q.group == "" {
				own.group = ""
			}
			q.add(&own)
		}
	}
}

// reopen keeps what a restart keeps.
func (q *refQueue) reopen(crashed bool) {
	if crashed {
		q.delivered = q.lastSeq
	}
	maps.DeleteFunc(q.seen, func(_ string, s refSighting) bool { return !s.stored })
	old := q.entries
	q.entries, q.consumers, q.streak, q.absent = nil, nil, 0, !q.durable
	for _, e := range old {
		if !e.stored {
			continue
		}
		e.mayBeFlagged = e.seq <= q.delivered
		// A message holds its key again unless the log knows that it was delivered.
		if q.dedupPending && e.dedupKey != "" && len(e.deaths) == 0 && e.attempts == 0 {
			for _, older := range q.entries {
				older.holdsKey = older.holdsKey && older.dedupKey != e.dedupKey
			}
			e.holdsKey = true
		}
		if q.add(e); e.state == refDelayed && e.due <= q.model.now {
			e.state, e.due = refReady, 0
		}
	}
}
