package core_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

// The model test's operations. Each runs on the broker first, and then on the reference.

// steps returns each operation as many times as its weight, which varies by seed.
func (m *model) steps() (steps []func(*refSession)) {
	add := func(weight int, step func(*refSession)) {
		for range weight * (1 + m.IntN(3)) {
			steps = append(steps, step)
		}
	}
	add(30, m.publish)
	add(20, m.settleSome)
	add(10, m.get)
	add(8, m.passTime)
	add(6, m.transact)
	add(5, m.consume)
	add(2, m.cancel)
	add(2, m.reconnect)
	add(1, m.burst)
	add(1, m.purge)
	add(1, m.restart)
	add(1, m.crash)
	return steps
}

// route draws one queue, or all through a fan-out.
func (m *model) route() (exchange, key string, targets []*refQueue) {
	if m.oneIn(6) {
		return "amq.fanout", "", m.inputs
	}
	q := pick(m.dice, m.inputs...)
	return "", q.name, []*refQueue{q}
}

// accepted is false for a call that was held back for want of memory.
func (m *model) accepted(err error) bool {
	if _, blocked := errors.AsType[*core.Blocked](err); blocked {
		return false
	}
	m.check(err)
	return true
}

func (m *model) publish(s *refSession) {
	exchange, key, targets := m.route()
	m.publishBatch(s, exchange, key, targets, []refMessage{m.newMessage(targets...)})
}

func (m *model) publishBatch(s *refSession, exchange, key string, targets []*refQueue, batch []refMessage) {
	before := len(s.confirms)
	batch = slices.DeleteFunc(batch, func(msg refMessage) bool {
		m.logf("publish to %s%s %+v", exchange, key, msg)
		return !m.accepted(s.Publish(msg.encode(exchange, key), false))
	})
	m.rig.settle()
	var want []bool
	for _, msg := range batch {
		ok := true
		for _, q := range targets {
			ok = q.admit(msg) && ok
		}
		want = append(want, ok)
	}
	if got := s.confirms[before:]; !slices.Equal(got, want) {
		m.failf("confirms are %v, want %v", got, want)
	}
}

// burst makes a backlog that is compressed, or large enough for the scratch log.
func (m *model) burst(s *refSession) {
	q := pick(m.dice, m.inputs...)
	if !q.takesBursts() || len(q.entries) > 100 {
		return
	}
	m.note("burst")
	batch := make([]refMessage, 80+m.IntN(80))
	for i := range batch {
		batch[i] = m.newMessage(q)
	}
	if !q.bulk {
		m.publishBatch(s, "", q.name, []*refQueue{q}, batch)
		return
	}
	for _, msg := range batch {
		if msg.persistent = m.oneIn(8); msg.delay == 0 && msg.ttl == noLimit {
			msg.size = 48 << 10
		}
		m.publishBatch(s, "", q.name, []*refQueue{q}, []refMessage{msg})
		m.finish()
	}
	if files, _ := m.rig.fs.List(filepath.Join(m.rig.options.Log.Dir, "scratch")); len(files) > 0 {
		m.note("scratch file")
	}
}

func (m *model) outcome() core.Outcome {
	return pick(m.dice, core.Ack, core.Ack, core.Discard, core.Return, core.Fail)
}

func (m *model) settleSome(s *refSession) {
	if len(s.unacked) > 0 {
		m.settleUpTo(s, m.IntN(len(s.unacked)), m.oneIn(3), m.outcome())
	}
}

func (m *model) settleUpTo(s *refSession, last int, multiple bool, outcome core.Outcome) {
	m.logf("settle #%d, tag %d, multiple %t, outcome %d", s.unacked[last].id, s.unacked[last].tag, multiple, outcome)
	m.check(s.Settle(s.unacked[last].tag, multiple, outcome))
	m.rig.settle()
	first := last
	if multiple {
		first = 0
	}
	s.settleRange(first, last+1, outcome)
}

// settleRange has each queue act after its run of the outcomes. A queue takes back
// all its messages before it delivers any again.
func (s *refSession) settleRange(from, to int, outcome core.Outcome) {
	list := slices.Clone(s.unacked[from:to])
	if s.unacked = slices.Delete(s.unacked, from, to); outcome != core.Ack {
		slices.SortStableFunc(list, func(a, b refUnackedEntry) int { return a.queue.id - b.queue.id })
	}
	for i, u := range list {
		if u.queue.settle(u, outcome); i+1 == len(list) || list[i+1].queue != u.queue {
			u.queue.act()
		}
	}
}

func (m *model) get(s *refSession) {
	q, noAck := pick(m.dice, m.queues...), m.oneIn(3)
	if q.kind == "stream" {
		return
	}
	m.logf("get from %s, no-ack %t", q.name, noAck)
	found, err := s.Get(q.name, noAck)
	m.check(err)
	m.rig.settle()
	e := q.next()
	if found != (e != nil) {
		m.failf("found = %t: %s", found, m.unmatched())
	}
	if !found {
		return
	}
	m.expectDelivery(q.take(e), []*refConsumer{{session: s, queue: q}})
	if q.act(); noAck {
		i := slices.IndexFunc(s.unacked, func(u refUnackedEntry) bool { return u.refEntry == e })
		s.settleRange(i, i+1, core.Ack)
	}
}

func (m *model) transact(s *refSession) {
	tx, commit := s.Begin(), !m.oneIn(5)
	m.logf("transaction, commit %t", commit)
	batches, refused := map[*refQueue][]refMessage{}, false
	for range 2 {
		exchange, key, targets := m.route()
		if slices.ContainsFunc(targets, func(q *refQueue) bool { return batches[q] != nil }) {
			continue
		}
		for range m.IntN(4) {
			msg := m.newMessage(targets...)
			if m.logf("  publish to %s%s %+v", exchange, key, msg); m.accepted(tx.Publish(msg.encode(exchange, key), false)) {
				for _, q := range targets {
					batches[q] = append(batches[q], msg)
				}
			}
		}
	}
	for q, batch := range batches {
		refused = refused || q.refuses(batch...)
	}
	settled, outcome := slices.Clone(s.unacked[:min(len(s.unacked), m.IntN(4))]), m.outcome()
	for _, u := range settled {
		m.logf("  settle #%d, outcome %d", u.id, outcome)
		m.check(tx.Settle(u.tag, false, outcome))
	}
	if !commit {
		tx.Rollback()
		m.rig.settle()
		return
	}
	if err := tx.Commit(); refused != errors.Is(err, core.ErrPrecondition) || !refused && err != nil {
		m.failf("commit: got error %v, want it refused: %t", err, refused)
	}
	m.rig.settle()
	if s.unacked = s.unacked[len(settled):]; refused {
		m.note("refused transaction")
		batches, outcome = nil, sessionLost
	}
	for _, q := range m.inputs {
		for _, msg := range batches[q] {
			q.admit(msg)
		}
	}
	for _, u := range settled {
		u.queue.settle(u, outcome)
	}
}

func (m *model) consume(s *refSession) {
	if len(s.consumers) >= 3 {
		return
	}
	q := pick(m.dice, m.queues...)
	c := &refConsumer{session: s, queue: q, prefetch: pick(m.dice, 0, 1, 1, 2, 5)}
	// Without acks, the order of groups would depend on which writer runs first.
	c.noAck = m.oneIn(6) && !q.grouped && q.kind != "stream"
	if q.bulk {
		c.noAck, c.prefetch = false, 1+m.IntN(3)
	} else if m.oneIn(3) {
		c.priority = m.IntN(3) - 1
	}
	args := table("x-priority", c.priority)
	if q.kind == "stream" {
		offset, group := m.Int64N(q.lastSeq+2), pick(m.dice, "", "one", "two")
		if q.limited() || q.ttl != noLimit {
			group, c.prefetch = "", 0 // what retention takes from a reader that lags is open
		} else if group != "" && q.deadLetters != nil {
			group = "one" // the order of two groups' dead letters is open
		}
		args = args.Append("x-stream-offset", message.Int64(offset))
		i := slices.IndexFunc(m.readers, func(r *refQueue) bool { return group != "" && r.group == group })
		if i < 0 {
			i, m.readers = len(m.readers), append(m.readers, q.newReader(group, offset))
		}
		c.queue = m.readers[i]
	}
	m.subscribe(c, args)
}

func (m *model) subscribe(c *refConsumer, args message.Table) {
	s, q := c.session, c.queue
	if q.group != "" {
		m.note("stream group")
		args = args.Append("x-stream-group", message.String(q.group))
	}
	c.tag = fmt.Sprint("c", len(m.trace))
	m.logf("consume %s as %s, prefetch %d, no-ack %t, %v", q.name, c.tag, c.prefetch, c.noAck, message.Nested(args))
	s.SetPrefetch(c.prefetch, false)
	m.check(s.Consume(core.ConsumerSpec{Queue: q.name, Tag: c.tag, NoAck: c.noAck, Args: args}))
	m.rig.settle()
	s.consumers, q.consumers = append(s.consumers, c), append(q.consumers, c)
}

func (m *model) cancel(s *refSession) {
	if len(s.consumers) > 0 {
		c := pick(m.dice, s.consumers...)
		m.logf("cancel %s", c.tag)
		s.Cancel(c.tag)
		m.rig.settle()
		m.forget(c)
	}
}

func (m *model) forget(c *refConsumer) {
	same := func(other *refConsumer) bool { return other == c }
	c.session.consumers, c.queue.consumers = slices.DeleteFunc(c.session.consumers, same), slices.DeleteFunc(c.queue.consumers, same)
	m.readers = slices.DeleteFunc(m.readers, func(q *refQueue) bool { return q == c.queue && q.group == "" })
}

func (m *model) purge(s *refSession) {
	if q := pick(m.dice, m.queues...); q.kind != "stream" {
		m.logf("purge %s", q.name)
		want, _ := q.counts()
		got, err := s.Purge(q.name)
		if m.check(err); got != want.Ready {
			m.failf("purged %d, want %d", got, want.Ready)
		}
		m.rig.settle()
		q.purge()
	}
}

func (m *model) passTime(*refSession) {
	m.logf("time passes")
	m.advance(m.now + pick(m.dice, 1+m.Int64N(100), m.wait()/10, m.wait()))
}
