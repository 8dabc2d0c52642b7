package cluster

import (
	"time"

	"github.com/warrenmq/warren/core/store/journal"
)

const (
	defaultKeepBytes = 256 << 20
	// advanceWindow is how long a node counts as catching up after it last applied something.
	advanceWindow = 30 * time.Second
	tailSteps     = 16
)

// tail finds the index after which the log has grown by a given size.
type tail struct {
	steps []uint64 // an index for each sixteenth of it
	bytes int64    // since the last step
	start uint64
}

func (t *tail) add(last uint64, bytes int, size int64) {
	step := max(size/tailSteps, 1)
	for t.bytes += int64(bytes); t.bytes >= step; t.bytes -= step {
		if t.steps = append(t.steps, last); len(t.steps) > tailSteps {
			t.start, t.steps = t.steps[0], t.steps[1:]
		}
	}
}

// keep spares from clean-up what other nodes still need.
//
// One that is away is waited for until it is KeepBytes behind. One that is being
// sent a snapshot, or is working through the entries after it, gets all of them
// while the disk has room: with any fixed bound, enough publishing during one
// snapshot would call for the next, for ever.
func (g *group) keep() {
	after := g.storage.last
	for _, p := range g.peers {
		catchingUp := p.snapshot.streaming() || g.now.Sub(p.advanced) < advanceWindow && g.now.Sub(p.heard) < linkTimeout
		if p.applied >= g.tail.start || g.leads() && catchingUp {
			after = min(after, p.applied)
		}
	}
	g.replica.Keep(journal.Mark(after))
}
