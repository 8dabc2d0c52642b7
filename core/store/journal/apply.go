package journal

import (
	"fmt"
	"sync"
	"sync/atomic"
)

// maxQueuedBytes is how much may await Apply before commits do.
const maxQueuedBytes = 4 << 20

// state is the committed state as of one batch.
type state struct {
	progress
	at      position // where the next batch is
	volume  volume
	records []byte
}

// volume counts what has been committed since the checkpoint that recovery started from.
type volume struct{ bytes, recordBytes int64 }

func (v *volume) add(f *frame) {
	v.bytes += f.size()
	v.recordBytes += int64(len(f.machineRecords()))
}

// applier gives committed records to the Machine, on a goroutine of its own so
// that taking a checkpoint does not hold up commits.
type applier struct {
	store              *store
	machine            Machine
	bytes, recordBytes atomic.Int64 // the volume applied
	work               backlog      // for whoever has the Machine

	mu       sync.Mutex
	changed  sync.Cond
	queue    backlog
	head     state // of the last batch queued, without records
	busy     bool  // someone has the Machine
	lent     bool  // and may be waiting for a commit
	waiting  int   // for the Machine; they go before applyLoop
	stopping bool
	err      error // why the Machine is not to be had
}

// backlog is the records of several batches, end to end.
type backlog struct {
	records []byte
	ends    []int
}

func (b *backlog) size() int { return len(b.records) + 8*len(b.ends) }

func newApplier(s *store, m Machine, initial state) *applier {
	a := &applier{store: s, machine: m, head: initial}
	a.changed.L = &a.mu
	a.bytes.Store(initial.volume.bytes)
	a.recordBytes.Store(initial.volume.recordBytes)
	return a
}

// enqueue takes the next committed batch, which ends at end.
func (a *applier) enqueue(f *frame, end position) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.queue.size() > maxQueuedBytes && !a.lent && a.err == nil {
		a.changed.Wait()
	}
	if a.err != nil {
		return
	}
	a.queue.records = append(a.queue.records, f.machineRecords()...)
	a.queue.ends = append(a.queue.ends, len(a.queue.records))
	a.head.progress, a.head.at = f.progress, end
	a.head.volume.add(f)
	a.changed.Broadcast()
}

func (a *applier) applyLoop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.err == nil {
		switch {
		case a.busy || a.waiting > 0:
			a.changed.Wait()
		case len(a.queue.ends) > 0:
			_ = a.turnLocked(func(state) error { return nil }) // kept in a.err
		case a.stopping:
			a.err = ErrClosed
		default:
			a.changed.Wait()
		}
	}
}

// turnLocked takes the Machine, applies what is queued, and calls use. It lets
// go of the lock meanwhile.
func (a *applier) turnLocked(use func(head state) error) error {
	a.busy = true
	a.work, a.queue = a.queue, backlog{a.work.records[:0], a.work.ends[:0]}
	head := a.head
	a.changed.Broadcast()
	a.mu.Unlock()

	var failure error
	defer func() {
		a.mu.Lock()
		a.busy, a.lent, a.err = false, false, failure
		a.changed.Broadcast()
	}()
	if failure = a.apply(head); failure != nil {
		a.store.owner.fail(failure)
		return failure
	}
	return use(head)
}

func (a *applier) apply(head state) error {
	start, work := 0, a.work
	for i, end := range work.ends {
		if end > start {
			if err := a.machine.Apply(work.records[start:end:end]); err != nil {
				return fmt.Errorf("apply batch %d: %w", head.index-Mark(len(work.ends)-1-i), err)
			}
		}
		start = end
	}
	if cap(work.records) > maxQueuedBytes/8 {
		a.work = backlog{}
	}
	a.bytes.Store(head.volume.bytes)
	a.recordBytes.Store(head.volume.recordBytes)
	a.store.keeper.applied()
	return nil
}

// borrow calls use once the Machine is free and has all that is committed.
func (a *applier) borrow(lent bool, use func(head state) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting++
	for a.busy {
		a.changed.Wait()
	}
	if a.waiting--; a.err != nil {
		return a.err
	}
	a.lent = lent
	return a.turnLocked(use)
}

func (a *applier) lend(use func(Machine) error) error {
	return a.borrow(true, func(state) error { return use(a.machine) })
}

// state returns the state as of the last commit.
func (a *applier) state() (now state, err error) {
	err = a.borrow(false, func(head state) error {
		now, now.records = head, a.machine.Checkpoint()
		return nil
	})
	return now, err
}

// volume returns how much has been committed.
func (a *applier) volume() volume {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.head.volume
}

// stop ends applyLoop once it has applied what is queued.
func (a *applier) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopping = true
	a.changed.Broadcast()
}
