package journal

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// flightBatches is how many full batches' worth of bytes may be uncommitted.
	flightBatches = 4
	// The open batch is cut short only while fewer than eagerFlights are
	// uncommitted. Otherwise it grows, so that load makes the batches.
	eagerFlights = 2
	// closeWait is how long Close waits for a majority.
	closeWait = 2 * time.Second
)

// Leader is the Log of one term. Its Marks are its own, and not Raft's indexes.
type Leader struct {
	*Log
	replica *Replica

	// These are guarded by Log.mu.
	flights     []int64 // the bytes of each batch that is proposed, and not yet committed
	flightBytes int64
}

// Lead returns a Log for one term, and ends any earlier one. Every entry must
// have been committed.
//
// A goroutine of the Log's calls propose with each batch, in order. The data is
// the callee's, and must not change. If one cannot be made an entry of this term,
// the caller must Resign. A call that was on its way may come after Resign.
func (r *Replica) Lead(propose func(data []byte)) (*Leader, error) {
	r.reshaping.RLock()
	defer r.reshaping.RUnlock()
	r.committing.Lock()
	defer r.committing.Unlock()
	if err := r.usable(); err != nil {
		return nil, err
	}
	s := r.store.Load()
	_, applied, last := s.history.bounds()
	if applied.Index != last.index {
		return nil, fmt.Errorf("cannot lead: entries %d to %d are not committed", applied.Index+1, last.index)
	}
	r.depose(ErrDeposed)
	l := &Leader{Log: new(Log), replica: r}
	l.init(s, 0, last.nextBody)
	l.close = sync.OnceValue(l.stepDown)
	l.interrupt = func() {
		l.flights = nil
		l.revoked.Store(true)
		r.leader.CompareAndSwap(l, nil)
	}
	r.leader.Store(l)
	if err := r.Err(); err != nil { // it failed before it could know of l
		l.fail(err)
		return nil, err
	}
	l.committing.Go(func() { l.proposeLoop(propose) })
	return l, nil
}

func (r *Replica) depose(cause error) {
	if l := r.leader.Load(); l != nil {
		l.fail(cause)
	}
}

func (r *Replica) spaceChanged() {
	if l := r.leader.Load(); l != nil {
		l.spaceChanged()
	}
}

func (r *Replica) dropBuffers() {
	if l := r.leader.Load(); l != nil {
		l.dropBuffers()
	}
}

func (l *Leader) proposeLoop(propose func([]byte)) {
	defer l.stop()
	for b := l.next(); b != nil; b = l.next() {
		b.finish()
		if data := b.encode(); l.launch(b) {
			propose(data)
		}
	}
}

// next waits for a batch that may be proposed. It returns nil once the Log has
// failed, or is closing and all is committed.
func (l *Leader) next() *batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.err == nil {
		if len(l.ready) == 0 && (l.urgent || l.closing) && len(l.flights) < eagerFlights {
			l.cutWantedLocked()
		}
		switch {
		case len(l.ready) > 0 && l.flightBytes < flightBatches*l.opts.BatchBytes:
			b := l.ready[0]
			l.ready[0], l.ready = nil, l.ready[1:]
			return b
		case l.closing && len(l.flights) == 0:
			return nil
		}
		l.work.Wait()
	}
	return nil
}

func (l *Leader) launch(b *batch) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return false
	}
	l.flights = append(l.flights, b.contentBytes())
	l.flightBytes += b.contentBytes()
	l.recycleLocked(b)
	return true
}

// Advance says that n more of the proposed batches are committed, and that
// Replica.Commit has covered them. It calls their waiters.
func (l *Leader) Advance(n int) {
	var due []Waiter
	l.mu.Lock()
	if l.err == nil && n > 0 {
		var bytes int64
		for _, size := range l.flights[:n:len(l.flights)] {
			bytes += size
		}
		l.flights, l.flightBytes = slices.Delete(l.flights, 0, n), l.flightBytes-bytes
		due = l.advanceLocked(l.Committed()+Mark(n), bytes, nil)
		l.work.Signal()
	}
	l.mu.Unlock()
	for _, w := range due {
		w.Committed()
	}
}

// Resign fails the Log with ErrDeposed. It is safe at any time, and twice.
func (l *Leader) Resign() { l.fail(ErrDeposed) }

// SetFull makes Full true whatever this disk has, for when another node's is full.
func (l *Leader) SetFull(full bool) {
	if l.heldBack.Swap(full) != full {
		l.spaceChanged()
	}
}

func (l *Leader) stepDown() error {
	l.beginClosing()
	defer time.AfterFunc(closeWait, l.Resign).Stop()
	l.committing.Wait()
	l.revoked.Store(true)
	l.replica.leader.CompareAndSwap(l, nil)
	return l.Err()
}
