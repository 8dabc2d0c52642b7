package core_test

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store/journal"
)

// tinyLog makes a short script fill segments, cut bodies into chunks,
// checkpoint and clean up.
var tinyLog = journal.Options{SegmentBytes: 8 << 10, CheckpointBytes: 12 << 10, BatchBytes: 2 << 10}

// durableState is what the script can have made durable.
type durableState struct {
	Queues   map[string][]int // the numbers of their messages
	Bound    []string         // to the exchange; nil if there is no exchange
	HasAlice bool
}

func (s durableState) clone() durableState {
	s.Bound, s.Queues = slices.Clone(s.Bound), maps.Clone(s.Queues)
	for name, ids := range s.Queues {
		s.Queues[name] = slices.Clone(ids)
	}
	return s
}

func (s *durableState) take(queue string, id int) {
	s.Queues[queue] = slices.DeleteFunc(s.Queues[queue], func(other int) bool { return other == id })
}

// script runs a workload until the broker lets it down, and keeps the state
// after each atomic step. Recovery must yield one of those, and none earlier
// than the last that the broker vouched for.
type script struct {
	rig *rig
	c   *client

	states    []durableState
	promised  int
	delivered map[string][]int // by queue
	lastID    int
	published int // by this client
}

// letDown unwinds a script.
type letDown struct{ error }

func (*script) must(err error) {
	if err != nil {
		panic(letDown{err})
	}
}

// step notes a change before the broker is asked for it.
func (s *script) step(change func(*durableState)) {
	next := s.states[len(s.states)-1].clone()
	change(&next)
	s.states = append(s.states, next)
}

func (s *script) await(heard func() bool) {
	s.rig.settle()
	for waited := 0; !heard(); waited++ {
		if s.must(errors.Join(s.rig.broker.Err(), s.c.failure)); waited == 100 {
			s.must(errors.New("no answer"))
		}
		s.rig.sleep(time.Millisecond)
	}
}

// answered waits for the answer to a request, which vouches for all before it.
func (s *script) answered(err error) {
	s.must(err)
	before := len(s.c.replies)
	s.c.Reply(nil)
	s.await(func() bool { return len(s.c.replies) > before })
	s.promised = len(s.states) - 1
}

func (s *script) start() {
	s.must(s.rig.start())
	s.c, s.published = s.rig.connect(), 0
	s.c.EnableConfirms()
}

func (s *script) declare(name string, args ...any) {
	s.step(func(d *durableState) { d.Queues[name] = nil })
	_, err := s.c.DeclareQueue(core.QueueSpec{Name: name, Durable: true, Args: table(args...)})
	s.answered(err)
}

func (s *script) bind(queue string) {
	s.step(func(d *durableState) { d.Bound = append(d.Bound, queue) })
	s.answered(s.c.Bind(core.BindingSpec{Source: "fan", Destination: queue}))
}

// scriptedSize makes some bodies span batches, and some of those segments.
func scriptedSize(id int) int {
	switch {
	case id%23 == 0:
		return 11 << 10
	case id%7 == 0:
		return 3 << 10
	}
	return 10 + id*37%400
}

const cappedLength = 2

// next makes a message for a queue, or with "" for the exchange.
func (s *script) next(d *durableState, queue string) message.Message {
	s.lastID++
	exchange, targets := "", []string{queue}
	if queue == "" {
		exchange, targets = "fan", d.Bound
	}
	for _, q := range targets {
		if d.Queues[q] = append(d.Queues[q], s.lastID); q == "capped" && len(d.Queues[q]) > cappedLength {
			d.Queues["overflow"], d.Queues[q] = append(d.Queues["overflow"], d.Queues[q][0]), d.Queues[q][1:]
		}
	}
	return message.New(exchange, queue, persistent(), numberedBody(s.lastID, scriptedSize(s.lastID)))
}

func (s *script) publish(queue string, count int) {
	first := len(s.states) - 1 - s.published
	for range count {
		var m message.Message
		s.step(func(d *durableState) { m = s.next(d, queue) })
		s.must(s.c.Publish(m, false))
	}
	before := s.published
	s.published += count
	s.await(func() bool {
		if len(s.c.confirms) > before {
			s.promised = first + len(s.c.confirms)
		}
		return len(s.c.confirms) == s.published
	})
}

func (s *script) get(queue string) (tag uint64, id int) {
	s.c.deliveries = nil
	_, err := s.c.Get(queue, false)
	s.must(err)
	s.await(func() bool { return len(s.c.deliveries) > 0 })
	d := s.c.deliveries[0]
	s.delivered[queue] = append(s.delivered[queue], numberOf(d.Message))
	return d.Tag, numberOf(d.Message)
}

func (s *script) ack(queue string, count int) {
	for range count {
		tag, id := s.get(queue)
		s.step(func(d *durableState) { d.take(queue, id) })
		s.must(s.c.Settle(tag, false, core.Ack))
		s.c.out.Flush() // or publishes of the same batch would be logged ahead of it
	}
}

// idle gives the log's upkeep time, and a dead letter that could not be read another try.
func (s *script) idle() { s.rig.sleep(3 * time.Second) }

func (s *script) reject() {
	tag, id := s.get("work")
	s.step(func(d *durableState) {
		d.take("work", id)
		d.Queues["dead"] = append(d.Queues["dead"], id)
	})
	s.must(s.c.Settle(tag, false, core.Discard))
	s.idle()
}

// transact takes a message from one queue and publishes to the others.
func (s *script) transact(from string, to ...string) {
	tag, id := s.get(from)
	tx := s.c.Begin()
	s.must(tx.Settle(tag, false, core.Ack))
	s.step(func(d *durableState) {
		d.take(from, id)
		for _, queue := range to {
			s.must(tx.Publish(s.next(d, queue), false))
		}
	})
	s.answered(tx.Commit())
}

func (s *script) define() {
	s.declare("work", "x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead")
	s.declare("dead")
	s.declare("audit", "x-queue-type", "quorum")
	s.declare("history", "x-queue-type", "stream")
	s.declare("overflow")
	s.declare("capped", "x-max-length", cappedLength, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", "overflow")
	s.step(func(d *durableState) { d.Bound = []string{} })
	s.answered(s.c.DeclareExchange(core.ExchangeSpec{Name: "fan", Kind: "fanout", Durable: true}))
	s.bind("audit")
	s.bind("work")
	s.step(func(d *durableState) { d.HasAlice = true })
	s.must(s.rig.broker.PutUser("alice", "guest"))
	s.promised = len(s.states) - 1
}

// churn leaves a few live messages among many dead ones, so that their segments
// are rewritten, and then reads them from there.
func (s *script) churn() {
	for range 4 {
		s.publish("audit", 1)
		s.publish("work", 15)
		s.ack("work", 15)
	}
	s.idle()
	s.must(s.rig.stop())
	s.start()
	s.ack("audit", 2)
}

func (s *script) workload() {
	s.start()
	s.define()
	s.publish("", 8)
	s.publish("history", 2)
	s.ack("work", 3)
	s.publish("work", 6)
	s.reject()
	s.transact("work", "audit", "history", "dead", "", "audit", "work", "dead")
	s.publish("capped", 5)
	s.idle()
	s.get("audit") // stays unacked
	s.ack("audit", 6)
	s.publish("", 3)

	s.must(s.rig.stop())
	s.start()
	s.reject()
	s.step(func(d *durableState) { d.Queues["work"] = nil })
	_, err := s.c.Purge("work")
	s.answered(err)
	s.publish("", 12)
	s.transact("dead", "work", "work", "history", "audit")
	s.step(func(d *durableState) {
		delete(d.Queues, "audit")
		d.Bound = []string{"work"}
	})
	_, err = s.c.DeleteQueue("audit", false, false)
	s.answered(err)
	s.delivered["audit"] = nil
	s.declare("audit")
	s.ack("work", 12)
	s.idle()
	s.churn()
	s.publish("audit", 6)
	s.step(func(d *durableState) { d.Bound = []string{} })
	s.answered(s.c.Unbind(core.BindingSpec{Source: "fan", Destination: "work"}))
	s.get("work")
}

// runScript returns the script's record, and why it did not get to the end.
func runScript(r *rig) (s *script, err error) {
	s = &script{rig: r, states: []durableState{{Queues: map[string][]int{}}}, delivered: map[string][]int{}}
	defer func() {
		if p := recover(); p != nil {
			down, ok := p.(letDown)
			if !ok {
				panic(p)
			}
			err = down.error
		}
	}()
	s.workload()
	return s, nil
}
