package core

import (
	"strings"
	"sync"
)

// Event is something that can happen to a message.
type Event uint8

// The events. The last four are deaths in a queue, whether or not a dead letter follows.
const (
	Published Event = iota
	Routed          // it reached a queue
	Confirmed
	Dropped  // it reached no queue
	Returned // it reached no queue, and its publisher was told
	Delivered
	DeliveredNoAck
	Got
	GotNoAck
	GotEmpty
	Redelivered
	Acked
	Expired
	Overflowed
	Rejected
	OverDeliveryLimit

	eventCount
)

// Traffic is how often each Event has happened, and how often a second of late.
type Traffic struct {
	Count [eventCount]uint64
	Rate  [eventCount]float64
}

// Add adds other's figures to t's.
func (t *Traffic) Add(other *Traffic) {
	for e := range eventCount {
		t.Count[e] += other.Count[e]
		t.Rate[e] += other.Rate[e]
	}
}

// Inflow is a queue's traffic from one exchange: the one that it was published to.
type Inflow struct {
	Exchange string
	Count    uint64
	Rate     float64
}

// rateStep is in milliseconds. A rate covers the last one or two steps.
const rateStep = 2500

// tally counts events. It keeps two earlier readings for rates, and takes them when
// it is next used, so that nothing has to visit idle queues. Its owner guards it.
type tally struct {
	recentAt, olderAt int64
	events            [eventCount]reading
	inflows           []inflow
}

type reading struct{ now, recent, older uint64 }

type inflow struct {
	exchange string
	reading
}

const maxInflows = 16

// current returns *t as of now, making it if need be: most queues and channels are idle.
func current(t **tally, now int64) *tally {
	if *t == nil {
		*t = new(tally)
	}
	if age := now - (*t).recentAt; age >= rateStep || age < -rateStep { // the clock may be set back
		(*t).roll(now)
	}
	return *t
}

func (t *tally) roll(now int64) {
	// Any event in the step before now would have made it roll already.
	idle := now-t.recentAt >= 2*rateStep || now < t.recentAt
	shift := func(r *reading) {
		if r.older, r.recent = r.recent, r.now; idle {
			r.older = r.now
		}
	}
	for e := range t.events {
		shift(&t.events[e])
	}
	for i := range t.inflows {
		shift(&t.inflows[i].reading)
	}
	if t.olderAt, t.recentAt = t.recentAt, now; idle {
		t.olderAt = now - rateStep
	}
}

func (t *tally) rate(r reading, now int64) float64 {
	return float64(r.now-r.older) * 1000 / float64(max(now-t.olderAt, rateStep))
}

// flowIn follows a bounded number of exchanges. A new one replaces one that is idle.
func (t *tally) flowIn(exchange string, n uint64) {
	spare := -1
	for i := range t.inflows {
		if in := &t.inflows[i]; in.exchange == exchange {
			in.now += n
			return
		} else if in.now == in.older {
			spare = i
		}
	}
	if len(t.inflows) < maxInflows {
		spare, t.inflows = len(t.inflows), append(t.inflows, inflow{})
	}
	if spare >= 0 {
		t.inflows[spare] = inflow{strings.Clone(exchange), reading{now: n}}
	}
}

func trafficOf(t *tally, now int64) (traffic Traffic) {
	if t != nil {
		for e, r := range &current(&t, now).events {
			traffic.Count[e], traffic.Rate[e] = r.now, t.rate(r, now)
		}
	}
	return traffic
}

// happened is a number of like events.
type happened struct {
	event Event
	times int
}

func (t *tally) add(list []happened) {
	for _, h := range list {
		t.events[h.event].now += uint64(h.times)
	}
}

// meter is a tally with a lock of its own.
type meter struct {
	mu    sync.Mutex
	tally *tally
}

func (m *meter) add(now int64, list ...happened) {
	m.mu.Lock()
	current(&m.tally, now).add(list)
	m.mu.Unlock()
}

func (m *meter) traffic(now int64) Traffic {
	m.mu.Lock()
	defer m.mu.Unlock()
	return trafficOf(m.tally, now)
}
