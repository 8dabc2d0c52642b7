package journal

import (
	"fmt"
	"slices"
)

// groupBatches bounds one commit, and with it what recovery has to verify.
const groupBatches = 16

// Waiter is told when a mark has been committed.
type Waiter interface{ Committed() }

type waiting struct {
	mark   Mark
	waiter Waiter
}

// Committed returns the last committed mark.
func (l *Log) Committed() Mark { return Mark(l.committed.Load()) }

// Wait returns nil once m is committed, or an error if it never will be.
func (l *Log) Wait(m Mark) error {
	if m <= l.Committed() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hurryForLocked(m)
	for m > l.Committed() {
		switch {
		case l.err != nil:
			return l.err
		case l.stopped:
			return ErrClosed
		}
		l.moved.Wait()
	}
	return nil
}

// Notify returns false if m is already committed. Otherwise w.Committed is called
// once, when m is, on the goroutine that commits it, with no lock held; so it must
// not block. It is not called if the log fails first.
func (l *Log) Notify(m Mark, w Waiter) bool {
	if m <= l.Committed() {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if m <= l.Committed() {
		return false
	}
	if l.err == nil && !l.stopped {
		l.waiters = append(l.waiters, waiting{m, w})
		l.hurryForLocked(m)
	}
	return true
}

func (l *Log) hurryForLocked(m Mark) {
	if m >= l.nextIndex {
		l.hurryLocked()
	}
}

func (l *Log) hurry() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hurryLocked()
}

func (l *Log) hurryLocked() {
	if !l.urgent {
		l.urgent = true
		l.work.Signal()
	}
}

// commitLoop is a single node's: a batch is committed once it is synced.
func (l *Log) commitLoop() {
	defer l.stop()
	var group []*batch
	var due []Waiter
	last := l.applier.head.progress
	for {
		if group = l.take(group[:0]); len(group) == 0 {
			return
		}
		for _, b := range group {
			b.finish()
			b.term = last.term
			b.follow(last)
			last = b.progress
		}
		if err := l.tail.write(l.ctx, group); err != nil {
			l.fail(fmt.Errorf("commit: %w", err))
			return
		}
		for _, b := range group {
			l.applier.enqueue(&b.frame, b.end)
		}
		due = l.advance(group, due[:0])
		for _, w := range due {
			w.Committed()
		}
		clear(due)
		clear(group)
	}
}

func (l *Log) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped, l.waiters = true, nil
	l.moved.Broadcast()
}

// take waits for batches to commit. It returns none once there will be no more.
func (l *Log) take(group []*batch) []*batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.err == nil {
		if (l.urgent || l.closing || len(l.ready) > 0) && len(l.ready) < groupBatches {
			l.cutWantedLocked()
		}
		if n := min(len(l.ready), groupBatches); n > 0 || l.closing {
			group = append(group, l.ready[:n]...)
			l.ready = slices.Delete(l.ready, 0, n)
			break
		}
		l.work.Wait()
	}
	return group
}

// advance moves the commit mark past group, and appends the waiters to call.
func (l *Log) advance(group []*batch, due []Waiter) []Waiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return due
	}
	var bytes int64
	mark := group[len(group)-1].index
	for _, b := range group {
		bytes += b.contentBytes()
		l.recycleLocked(b)
	}
	return l.advanceLocked(mark, bytes, due)
}

func (l *Log) advanceLocked(mark Mark, bytes int64, due []Waiter) []Waiter {
	l.space.uncommitted.Add(-bytes)
	l.committed.Store(uint64(mark))
	l.moved.Broadcast()
	l.waiters = slices.DeleteFunc(l.waiters, func(w waiting) bool {
		if w.mark <= mark {
			due = append(due, w.waiter)
		}
		return w.mark <= mark
	})
	return due
}
