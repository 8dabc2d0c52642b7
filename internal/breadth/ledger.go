package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/warrenmq/warren/internal/bench"
)

// ledger makes a trial's bodies, checks each that arrives, and keeps senders a bounded distance ahead.
type ledger struct {
	t      *trial
	series *bench.Series // nil for empty bodies, which can only be counted

	mu            sync.Mutex
	progress      sync.Cond
	sent, arrived int64
}

func (t *trial) newLedger(size, strands int) *ledger {
	l := &ledger{t: t}
	if l.progress.L = &l.mu; size > 0 {
		l.series = bench.NewSeries(size, strands)
	}
	context.AfterFunc(t.ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.progress.Broadcast()
	})
	return l
}

// firstAhead is the lead that senders start with. It grows as messages arrive, so
// that a very slow broker is not left with minutes of work.
const firstAhead = 100

const unbounded = math.MaxInt

// body returns that of message n in buf, once at most ahead others are on their way.
func (l *ledger) body(buf []byte, n int64, ahead int) ([]byte, error) {
	l.mu.Lock()
	if ahead != unbounded {
		ahead = min(ahead, firstAhead+int(l.arrived))
	}
	err := l.awaitLocked(ahead)
	l.sent++
	l.mu.Unlock()
	if l.series == nil {
		return nil, err
	}
	return l.series.Append(buf[:0], n), err
}

func (l *ledger) awaitLocked(ahead int) error {
	for l.sent-l.arrived > int64(ahead) {
		if err := context.Cause(l.t.ctx); err != nil {
			return err
		}
		l.progress.Wait()
	}
	return nil
}

// awaitAll returns the number of messages, once all have arrived.
func (l *ledger) awaitAll() (int64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.awaitLocked(0)
	return l.arrived, err
}

func (l *ledger) accept(body []byte) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.arrived == l.sent:
		err = errors.New("more messages arrived than were sent")
	case l.series != nil:
		err = l.series.Check(body)
	case len(body) > 0:
		err = fmt.Errorf("an empty body arrived with %d bytes", len(body))
	}
	if err == nil {
		l.arrived++
		l.progress.Broadcast()
	}
	return err
}
