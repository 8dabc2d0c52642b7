package cluster

import (
	"time"

	"github.com/warrenmq/warren/core/store/journal"
)

const (
	defaultKeepBytes = 256 << 20
	// advanceWindow is how long a node counts as catching up after it last applied something.
	advanceWindow = 30 * time.Second
	windowSteps   = 16
)

// window follows the index after which the log has grown by a given size.
type window struct {
	steps []uint64 // an index for each sixteenth of it
	bytes int64    // since the last step
	start uint64
}

func (w *window) add(last uint64, bytes int, size int64) {
	step := max(size/windowSteps, 1)
	for w.bytes += int64(bytes); w.bytes >= step; w.bytes -= step {
		if w.steps = append(w.steps, last); len(w.steps) > windowSteps {
			w.start, w.steps = w.steps[0], w.steps[1:]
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
		if p.applied >= g.kept.start || g.leads() && catchingUp {
			after = min(after, p.applied)
		}
	}
	g.replica.Keep(journal.Mark(after))
}
