package journal

import (
	"fmt"
	"sync"
	"sync/atomic"
)

// maxQueuedBytes is how many bytes of records may await Apply before commits do.
const maxQueuedBytes = 4 << 20

// snapshot is the state as of one batch.
type snapshot struct {
	progress
	at      position // where the next batch is
	settled BodyID   // bodies from here on still await their records
	volume  volume
	records []byte
}

// volume counts what has been logged since the checkpoint that Open started from.
type volume struct{ bytes, recordBytes int64 }

// applier gives committed records to the Machine, on a goroutine of its own so
// that taking a checkpoint does not hold up commits.
type applier struct {
	log                *Log
	machine            Machine
	bytes, recordBytes atomic.Int64 // the volume applied

	mu      sync.Mutex
	changed sync.Cond
	queue   backlog
	head    snapshot // of the last batch queued, without records
	// initial is the state that Open found. It spares the Machine a call while
	// the caller of Open may still be reading it.
	initial *snapshot
	asked   bool
	answer  *snapshot
	stopped bool
}

// backlog is the records of several batches, end to end.
type backlog struct {
	records []byte
	ends    []int
}

func newApplier(l *Log, m Machine, initial snapshot) *applier {
	a := &applier{log: l, machine: m, head: initial, initial: &initial}
	a.changed.L, a.head.records = &a.mu, nil
	a.bytes.Store(initial.volume.bytes)
	a.recordBytes.Store(initial.volume.recordBytes)
	return a
}

func (a *applier) enqueue(batches []*Batch) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.queue.records) > maxQueuedBytes && !a.stopped {
		a.changed.Wait()
	}
	for _, b := range batches {
		a.queue.records = append(a.queue.records, b.records...)
		a.queue.ends = append(a.queue.ends, len(a.queue.records))
		a.head.progress, a.head.at, a.head.settled = b.progress(), b.end, b.settled
		a.head.volume.bytes += sealBytes + b.size()
		a.head.volume.recordBytes += int64(len(b.records))
	}
	a.initial = nil
	a.changed.Broadcast()
}

func (a *applier) applyLoop() {
	defer a.stop()
	var work backlog
	for {
		a.mu.Lock()
		for len(a.queue.ends) == 0 && !a.asked && !a.stopped {
			a.changed.Wait()
		}
		work, a.queue = a.queue, backlog{work.records[:0], work.ends[:0]}
		head, asked := a.head, a.asked
		a.changed.Broadcast()
		a.mu.Unlock()
		if len(work.ends) == 0 && !asked {
			return
		}

		if err := a.apply(work, head.index); err != nil {
			a.log.fail(err)
			return
		}
		a.bytes.Store(head.volume.bytes)
		a.recordBytes.Store(head.volume.recordBytes)
		a.log.keeper.applied()
		if cap(work.records) > maxQueuedBytes/8 {
			work = backlog{}
		}
		if asked {
			a.reply(head)
		}
	}
}

func (a *applier) apply(work backlog, last Mark) error {
	start := 0
	for i, end := range work.ends {
		if end > start {
			if err := a.machine.Apply(work.records[start:end:end]); err != nil {
				return fmt.Errorf("apply batch %d: %w", last-Mark(len(work.ends)-1-i), err)
			}
		}
		start = end
	}
	return nil
}

func (a *applier) reply(head snapshot) {
	head.records = a.machine.Checkpoint()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.asked, a.answer = false, &head
	a.changed.Broadcast()
}

// snapshot returns the state as of the last commit, or nil if Apply has failed.
// Only the keeper calls it.
func (a *applier) snapshot() *snapshot {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.initial != nil {
		return a.initial
	}
	a.asked = true
	a.changed.Broadcast()
	for a.asked && !a.stopped {
		a.changed.Wait()
	}
	answer := a.answer
	a.answer = nil
	return answer
}

// volume returns how much has been committed.
func (a *applier) volume() volume {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.head.volume
}

// forgetInitial is for when no snapshot will be asked for before a commit or Close.
func (a *applier) forgetInitial() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.initial = nil
}

// stop ends applyLoop once it has applied what is queued.
func (a *applier) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
	a.changed.Broadcast()
}
