package cluster

import (
	"context"
	"sync"
	"time"
)

const (
	maxBacklogJobs  = 4096
	maxBacklogBytes = 64 << 20
)

// jobs is a queue that the loop fills without waiting, and one worker empties.
// Raft's windows bound it, and so does refusing entries while it is backlogged.
type jobs[T any] struct {
	wake chan struct{}

	mu      sync.Mutex
	waiting []T
	bytes   int
	began   time.Time // what the worker is doing; zero when it is idle
}

func (q *jobs[T]) add(job T, bytes int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting, q.bytes = append(q.waiting, job), q.bytes+bytes
	signal(q.wake)
}

func (q *jobs[T]) backlogged() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting) > maxBacklogJobs || q.bytes > maxBacklogBytes
}

// busyFor reports whether the worker has been at one batch for longer than d.
func (q *jobs[T]) busyFor(d time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.began.IsZero() && time.Since(q.began) > d
}

// run gives work all that has gathered, until it fails or ctx ends.
func (q *jobs[T]) run(ctx context.Context, work func([]T) error) error {
	var batch []T
	for ctx.Err() == nil {
		clear(batch)
		q.mu.Lock()
		batch, q.waiting, q.bytes, q.began = q.waiting, batch[:0], 0, time.Time{}
		if len(batch) > 0 {
			q.began = time.Now()
		}
		q.mu.Unlock()
		if len(batch) == 0 {
			select {
			case <-q.wake:
			case <-ctx.Done():
			}
		} else if err := work(batch); err != nil {
			return err
		}
	}
	return nil
}
