package core

import (
	"errors"
	"slices"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

// cause is why a message died, in the words of its x-death header.
type cause string

const (
	alive     cause = ""
	rejected  cause = "rejected"
	expired   cause = "expired"
	tooLong   cause = "maxlen"
	overLimit cause = "delivery_limit"
)

// storedCauses gives a dead letter that has not moved yet a due time that says so in
// the log: minus one, less its index here.
var storedCauses = []cause{rejected, expired, tooLong, overLimit}

var deathEvents = map[cause]Event{rejected: Rejected, expired: Expired, tooLong: Overflowed, overLimit: OverDeliveryLimit}

type corpse struct {
	item
	cause cause
}

// resume lets on an item that has waited, or was restored, and is due.
func (q *queue) resume(w *work, it *item) {
	if it.Due < 0 {
		q.kill(w, it, storedCauses[min(-1-it.Due, int64(len(storedCauses)-1))])
		return
	}
	q.putBack(it)
}

// certify logs a death, so that a restart does not bring the message back to life.
func (q *queue) certify(w *work, c *corpse) {
	if c.Due >= 0 && q.stores(&c.item) && q.relay == nil {
		c.Due = -1 - int64(slices.Index(storedCauses, c.cause))
		w.records.Attempt(q.ref, c.Seq, c.Trait().Attempts, c.Due)
	}
}

// stick keeps a corpse that could not move.
func (q *queue) stick(w *work, c corpse) {
	q.certify(w, &c)
	d := &q.dying
	if d.stuck.push(c); d.retryAt == 0 {
		// The pause grows with their number, as each try reads them all.
		d.retryAt = w.now() + max(stuckPause, int64(d.len()/10))
	}
}

// deathRow holds the messages that are to move to another exchange. That takes
// reading them and locking other queues, so it happens outside this one's lock,
// by one goroutine at a time to keep their order.
type deathRow struct {
	waiting deque[corpse]
	stuck   deque[corpse] // these could not move, and are tried again
	moving  int

	pausedUntil, retryAt int64 // 0 if not
	noDisk               bool  // is the reason for the pause
}

func (d *deathRow) len() int       { return d.waiting.len() + d.stuck.len() + d.moving }
func (d *deathRow) workable() bool { return d.waiting.len() > 0 && d.moving == 0 && d.pausedUntil == 0 }

// crowded reports whether more deaths should wait for earlier ones to move. They
// do not wait for a full disk, which only the consumers behind them can free.
func (q *queue) crowded() bool {
	return q.dying.waiting.len() >= slice && (!q.dying.noDisk || len(q.consumers) == 0)
}

func (d *deathRow) nextTry() int64 {
	due := int64(never)
	if d.pausedUntil != 0 {
		due = d.pausedUntil
	}
	if d.retryAt != 0 {
		due = min(due, d.retryAt)
	}
	return due
}

func (d *deathRow) retryDue(now int64) {
	if d.pausedUntil <= now {
		d.pausedUntil, d.noDisk = 0, false
	}
	if d.retryAt != 0 && d.retryAt <= now {
		for d.waiting.len() > 0 {
			d.stuck.push(d.waiting.pop())
		}
		d.waiting, d.stuck, d.retryAt = d.stuck, deque[corpse]{}, 0
	}
}

// kill dead-letters an item, or removes it if the queue names no exchange for that.
func (q *queue) kill(w *work, it *item, why cause) {
	if q.jobLeft(w, it, string(why)); q.relay == nil && it.Due >= 0 {
		q.countEverywhere(w, deathEvents[why])
	}
	if q.settings.deadLetterExchange == nil && q.relay == nil {
		q.remove(w, it)
		return
	}
	if it.Traits != nil {
		q.dedup.release(it)
	}
	q.dying.waiting.push(corpse{*it, why})
	// The other causes would come about again by themselves.
	if why == rejected || why == overLimit {
		q.certify(w, q.dying.waiting.back())
	}
}

// How much one step moves, and how long it waits when it cannot, in milliseconds.
const (
	maxMoved      = 512
	maxMovedBytes = 4 << 20
	commitPause   = 1
	stuckPause    = 1000
)

// collect takes the next corpses that can be moved.
func (q *queue) collect(w *work) (moves []move) {
	d := &q.dying
	if !d.workable() {
		return nil
	}
	safeBelow, diskFull := q.safeBelow(), w.broker.log.Full()
	for bytes := 0; d.waiting.len() > 0 && len(moves) < maxMoved && bytes < maxMovedBytes; {
		c := d.waiting.front()
		pause := int64(0)
		if diskFull && c.inLog() {
			pause = stuckPause
		} else if c.msg == nil && c.Seq >= safeBelow {
			pause = commitPause
		}
		if pause != 0 {
			if len(moves) == 0 {
				d.pausedUntil, d.noDisk = w.now()+pause, pause == stuckPause
			}
			break
		}
		bytes += c.weight()
		moves = append(moves, move{corpse: d.waiting.pop(), settings: q.settings})
	}
	d.moving = len(moves)
	return moves
}

// bury moves corpses to where their exchange routes them.
func (q *queue) bury(w *work, moves []move) {
	for i := range moves {
		mv := &moves[i]
		m, err := w.load(q, &mv.item)
		if err != nil {
			mv.insist = !errors.Is(err, errLost)
			continue
		}
		q.routeCorpse(w, mv, m)
	}
	q.transfer(w, moves, func(mv *move, moved bool) {
		if q.dying.moving = 0; !moved {
			q.stick(w, mv.corpse)
		}
	})
}

func (q *queue) routeCorpse(w *work, mv *move, m message.Message) {
	var visited []string
	if q.relay != nil {
		mv.next = w.released(m, mv.Trait().DeadLetter)
	} else if mv.settings.deadLetterExchange == nil {
		return // the settings changed while it was dying
	} else {
		m, visited = deadLetter(m, q.spec.Name, mv, w.now())
		mv.next, mv.insist = w.forward(m, store.Traits{DeadLetter: true}), mv.settings.atLeastOnce
	}
	m = mv.next.msg
	w.keys = w.keys[:0]
	if cc, ok := m.Properties().Headers().Get("CC"); ok {
		_ = w.addKeys(cc) // checked when it was published
	}

	v := q.vhost
	v.mu.RLock()
	defer v.mu.RUnlock()
	x := q.relay
	if x == nil {
		x = v.exchanges[string(m.Exchange())]
	}
	if x == nil {
		return
	}
	if _, err := w.match(v, x, m); err != nil {
		w.broker.logger.Warn("cannot route a dead letter", "vhost", v.name, "queue", q.spec.Name, "error", err)
		return
	}
	for _, target := range w.matched {
		if target.relay != nil || !slices.Contains(visited, target.spec.Name) {
			mv.targets = append(mv.targets, target)
		}
	}
	if len(w.matched) > 0 && len(mv.targets) == 0 {
		mv.insist = false // a cycle stays one however often it is tried
	}
}
