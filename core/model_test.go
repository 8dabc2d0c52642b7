package core_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store/journal"
)

var (
	modelSeeds = flag.Uint64("model.seeds", 60, "how many seeds TestModel runs")
	modelFirst = flag.Uint64("model.first", 1, "the first seed of TestModel")
)

const modelSteps = 250

// TestModel does random operations on the broker and on a reference, and wants
// the same deliveries, confirms and counts after each, at the same millisecond.
// The one choice left to the broker is which of equal consumers gets a message.
func TestModel(t *testing.T) {
	seen, ran := map[string]int{}, 0
	for seed := *modelFirst; seed < *modelFirst+*modelSeeds && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			ran++
			d := dice{rand.New(rand.NewPCG(seed, 0))}
			options := core.Options{
				MemoryLimit: pick[int64](d, 2<<20, 1<<30),
				Log:         journal.Options{SegmentBytes: pick[int64](d, 8<<10, 64<<10), CheckpointBytes: 16 << 10, BatchBytes: 4 << 10},
			}
			withRig(t, options, func(t *testing.T, r *rig) {
				m := &model{t: t, rig: r, dice: d, seed: seed, seen: seen, now: time.Now().UnixMilli()}
				m.play()
			})
		})
	}
	if t.Failed() || ran < 50 {
		return
	}
	for _, event := range []string{
		"delivery", "duplicate", "refusal", "refused transaction", "group wait", "due", "retry", "cycle",
		"rejected", "expired", "maxlen", "delivery_limit", "stream group", "burst", "scratch file", "restart", "crash",
	} {
		if seen[event] == 0 {
			t.Errorf("no seed led to: %s", event)
		}
	}
	t.Log(seen)
}

type model struct {
	t   *testing.T
	rig *rig
	dice
	seed  uint64
	seen  map[string]int // how often each kind of event happened
	trace []string

	now      int64
	lastID   int
	stopping bool
	queues   []*refQueue // all that are declared
	inputs   []*refQueue // those that clients publish to
	readers  []*refQueue
	bereaved []*refQueue // these have dead letters to move, in this order
	sessions []*refSession
}

func (m *model) note(event string) { m.seen[event]++ }

func (m *model) logf(format string, args ...any) {
	m.trace = append(m.trace, fmt.Sprintf("%8d ", m.now%1e8)+fmt.Sprintf(format, args...))
}

func (m *model) failf(format string, args ...any) {
	m.t.Helper()
	var queues strings.Builder
	for _, q := range m.queues {
		fmt.Fprintf(&queues, "%s durable=%t %v\n", q.name, q.durable, message.Nested(q.args()))
	}
	if !testing.Verbose() {
		m.trace = m.trace[max(0, len(m.trace)-30):]
	}
	m.t.Fatalf("%s\n%s%s\nrepeat with: go test ./core -v -run 'TestModel$' -model.first %d -model.seeds 1",
		strings.Join(m.trace, "\n"), &queues, fmt.Sprintf(format, args...), m.seed)
}

func (m *model) check(err error) {
	m.t.Helper()
	if err != nil {
		m.failf("%v", err)
	}
}

func (m *model) play() {
	m.makeQueues()
	m.connect()
	steps := m.steps()
	for range modelSteps {
		pick(m.dice, steps...)(pick(m.dice, m.sessions...))
		// Asking for counts makes a queue catch up, which could hide a missed timer.
		if m.finish(); m.oneIn(2) {
			m.compareCounts()
		}
	}
	m.drain()
}

// connect opens the sessions and declares what is missing, which must be missing.
func (m *model) connect() {
	m.sessions = nil
	for range 3 {
		m.openSession()
	}
	s := m.sessions[0]
	for _, q := range m.queues {
		if _, err := s.InspectQueue(q.name); q.absent != errors.Is(err, core.ErrNotFound) {
			m.failf("queue %s: got error %v, want it absent: %t", q.name, err, q.absent)
		}
		if !q.absent {
			continue
		}
		_, err := s.DeclareQueue(core.QueueSpec{Name: q.name, Durable: q.durable, Args: q.args()})
		if m.check(err); slices.Contains(m.inputs, q) {
			m.check(s.Bind(core.BindingSpec{Source: "amq.fanout", Destination: q.name}))
		}
		q.absent, q.id = false, m.newID()
	}
	m.rig.settle()
}

func (m *model) openSession() {
	s := &refSession{client: m.rig.connect()}
	s.EnableConfirms()
	m.sessions = append(m.sessions, s)
}

func (m *model) newID() int {
	m.lastID++
	return m.lastID
}

func (m *model) all() []*refQueue {
	return slices.SortedFunc(slices.Values(slices.Concat(m.queues, m.readers)), func(a, b *refQueue) int { return a.id - b.id })
}

// finish lets the reference come to rest. By then it must have accounted for all
// that the broker delivered.
func (m *model) finish() {
	for _, q := range m.all() {
		q.act()
	}
	for _, q := range m.readers {
		q.feed()
	}
	for len(m.bereaved) > 0 {
		q := m.bereaved[0]
		m.bereaved = m.bereaved[1:]
		q.bury()
	}
	for _, s := range m.sessions {
		if m.check(s.failure); len(s.deliveries) > 0 {
			m.failf("unexpected deliveries: %s", m.unmatched())
		}
	}
}

func (m *model) unmatched() string {
	var list []string
	for _, s := range m.sessions {
		for _, d := range s.deliveries {
			list = append(list, fmt.Sprintf("#%d to %q", numberOf(d.Message), d.consumer))
		}
	}
	return fmt.Sprint(list)
}

// expectDelivery wants e to be the next that one of the takers was really given.
func (m *model) expectDelivery(e *refEntry, takers []*refConsumer) {
	for _, c := range takers {
		s := c.session
		i := slices.IndexFunc(s.deliveries, func(d delivery) bool { return d.consumer == c.tag })
		if i < 0 || numberOf(s.deliveries[i].Message) != e.id {
			continue
		}
		d, q := s.deliveries[i], e.queue
		s.deliveries = slices.Delete(s.deliveries, i, i+1)
		m.logf("  #%d from %s to %q, tag %d", e.id, q.name, c.tag, d.Tag)
		m.compareDelivery(e, d)
		e.state, e.due, e.redelivered, e.holdsKey = refUnacked, 0, true, false
		if q.delivered = max(q.delivered, e.seq); c.noAck && c.tag != "" {
			q.remove(e)
			return
		}
		c.held++
		at, _ := slices.BinarySearchFunc(s.unacked, d.Tag, func(u refUnackedEntry, tag uint64) int { return int(u.tag - tag) })
		s.unacked = slices.Insert(s.unacked, at, refUnackedEntry{e, d.Tag, c})
		return
	}
	m.failf("want #%d from %s for %q or its like, got %s", e.id, e.queue.name, takers[0].tag, m.unmatched())
}

func (m *model) compareDelivery(e *refEntry, d delivery) {
	headers := d.Message.Properties().Headers()
	switch m.note("delivery"); {
	case !bytes.Equal(d.Message.Body(), numberedBody(e.id, e.size)) || d.Message.Properties().Priority() != e.priority:
		m.failf("#%d is corrupt", e.id)
	case d.Redelivered != e.redelivered && (e.redelivered || !e.mayBeFlagged):
		m.failf("#%d: redelivered = %t", e.id, d.Redelivered)
	case intField(headers, "x-delivery-count") != e.attempts:
		m.failf("#%d: x-delivery-count = %d, want %d", e.id, intField(headers, "x-delivery-count"), e.attempts)
	case e.queue.source != nil && intField(headers, "x-stream-offset") != e.seq-1:
		m.failf("#%d: x-stream-offset = %d, want %d", e.id, intField(headers, "x-stream-offset"), e.seq-1)
	case !slices.Equal(deathsOf(d.Message), e.deaths):
		m.failf("#%d: x-death = %v, want %v", e.id, deathsOf(d.Message), e.deaths)
	}
}

func (m *model) compareCounts() {
	for _, q := range m.queues {
		want, _ := q.counts()
		want.Name, want.Consumers = q.name, len(q.consumers)
		for _, reader := range m.readers {
			if reader.source == q {
				want.Consumers += len(reader.consumers)
			}
		}
		got, err := m.sessions[0].InspectQueue(q.name)
		if m.check(err); got != want {
			m.failf("counts are %+v, want %+v", got, want)
		}
	}
	m.rig.settle()
	m.finish()
}

func (m *model) nextEvent() int64 {
	next := int64(noEvent)
	for _, q := range m.all() {
		next = min(next, q.nextEvent())
	}
	return next
}

// advance moves the clock, and stops both at each event and just before it.
func (m *model) advance(to int64) {
	for m.now < to {
		next := min(m.nextEvent(), to)
		if next-1 > m.now {
			next--
		}
		m.rig.sleep(time.Duration(next-m.now) * time.Millisecond)
		m.now = next
		m.finish()
	}
}

// drain takes all that is left, so that nothing wrong can stay unseen in a queue.
func (m *model) drain() {
	m.logf("drain")
	m.restart(nil)
	s := m.sessions[0]
	for _, q := range m.all() {
		if q.kind != "stream" {
			m.subscribe(&refConsumer{session: s, queue: q}, table())
			m.finish()
		}
	}
	for len(s.unacked) > 0 || m.nextEvent() != noEvent {
		if len(s.unacked) == 0 {
			m.advance(m.nextEvent())
		} else {
			m.settleUpTo(s, len(s.unacked)-1, true, core.Ack)
			m.finish()
		}
	}
	m.compareCounts()
	if n := m.rig.broker.Health().Damaged; n > 0 {
		m.failf("%d messages were damaged", n)
	}
}
