package core

import (
	"runtime"
	"sync/atomic"
)

// The shares of the memory limit add up to more than the limit, so that each can be large
// when it is the only one in demand. Their sum is what keeps the limit: as it grows, first
// messages give way (pressure.tight and pressure.alarming), and then every share shrinks.

// gauge counts the bytes of one share. It passes them on to a sum in coarse steps,
// so that the sum seldom changes and costs its readers nothing.
type gauge struct {
	bytes atomic.Int64
	sum   *atomic.Int64 // or nil
}

func (g *gauge) Load() int64 { return g.bytes.Load() }

func (g *gauge) Add(change int64) {
	const step = 256 << 10
	now := g.bytes.Add(change)
	if steps := now/step - (now-change)/step; steps != 0 && g.sum != nil {
		g.sum.Add(steps * step)
	}
}

// total is all the memory that is counted.
func (p *pressure) total() int64 { return p.used.Load() + p.besides.Load() }

// crowded leaves room for what cannot be put off: the largest message on its way through,
// the log's buffers and the garbage collector.
func (p *pressure) crowded() bool {
	return p.besides.Load() > 3*p.eighth() || p.total() > 9*p.eighth()/2
}

// Crowded reports whether the shares of the memory limit together take so much that
// each must keep to CrowdedShare. It takes no lock.
func (b *Broker) Crowded() bool { return b.pressure.crowded() }

// CrowdedShare is what is left of a share while the broker is crowded. That much is
// always granted, so that no share can shut out another.
func CrowdedShare(share int64) int64 { return share / 4 }

// allowed returns how much a share may hold now, of which used is taken.
func (p *pressure) allowed(share, used int64) int64 {
	if least := CrowdedShare(share); p != nil && used > least/2 && p.crowded() {
		return least
	}
	return share
}

// leastLarge is the size from which a message matters to the least limit.
const leastLarge = leastShared / 8 / 4

// makeWay is for an output that holds a large message, or has just held it. It acts
// once for each quarter of the largest size.
func (o *Output) makeWay(before int64) {
	p := &o.broker.pressure
	quarter := p.eighth() / 4
	if o.holding/quarter == before/quarter {
		return
	}
	if o.holding-before >= quarter {
		o.favour() // so that, should an alarm come, no other starts beside it
	}
	// Such a message leaves copies of itself, faster than the collector would come for them.
	if p.besides.Load() > p.eighth() && p.total()+2*before > 3*p.eighth() {
		runtime.GC()
	}
}

// SetConnectionBytes says how much memory connections take beside their buffers.
// Calls must not overlap.
func (b *Broker) SetConnectionBytes(bytes int64) {
	p := &b.pressure
	p.connections.Add(bytes - p.connections.Load())
	p.charge(0)
}
