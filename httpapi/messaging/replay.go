package messaging

import (
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

const (
	maxReplay      = 4096
	maxReplayBytes = 4 << 20
	replayTime     = 2 * lingerTime
	// Once all replays take this part of the memory limit, each keeps only an equal share of it.
	replayPart = 32
)

// replayMemory counts what all replays keep.
type replayMemory struct {
	broker         *core.Broker
	bytes, replays atomic.Int64
}

// allowance returns how many bytes one replay may keep now.
func (m *replayMemory) allowance() int64 {
	if part := m.broker.Health().MemoryLimit / replayPart; m.bytes.Load() > part {
		return min(maxReplayBytes, part/m.replays.Load())
	}
	return maxReplayBytes
}

// replay keeps a subscription's events after they were written, as they may never
// have arrived. They are numbered from 1.
type replay struct {
	memory         *replayMemory
	recent         []event
	forgotten      uint64 // the number of the event before recent[0]
	bytes, counted int64
}

type event struct {
	message message.Message // nil for a gap
	made    time.Time
}

func (e event) bytes() int64 {
	const own = 48
	return own + int64(len(e.message))
}

func (m *replayMemory) newReplay() replay {
	m.replays.Add(1)
	return replay{memory: m}
}

func (r *replay) last() uint64 { return r.forgotten + uint64(len(r.recent)) }

func (r *replay) record(m message.Message) {
	e := event{m, time.Now()}
	r.recent, r.bytes = append(r.recent, e), r.bytes+e.bytes()
}

// forget drops the events that are too old or too many.
func (r *replay) forget() {
	r.count(r.bytes)
	oldest, allowed := time.Now().Add(-replayTime), r.memory.allowance()
	for len(r.recent) > 0 && (len(r.recent) > maxReplay || r.bytes > allowed || r.recent[0].made.Before(oldest)) {
		r.bytes -= r.recent[0].bytes()
		r.recent[0] = event{}
		r.recent = r.recent[1:]
		r.forgotten++
	}
	r.count(r.bytes)
}

func (r *replay) count(bytes int64) {
	if change := bytes - r.counted; change != 0 {
		r.counted = bytes
		r.memory.bytes.Add(change)
		r.memory.broker.Charge(change)
	}
}

func (r *replay) release() {
	r.count(0)
	r.memory.replays.Add(-1)
}
