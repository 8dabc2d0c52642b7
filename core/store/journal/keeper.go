package journal

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	tickEvery = 500 * time.Millisecond
	// After this many ticks of little traffic the log shrinks, and then is reviewed.
	relaxTicks, reviewTicks = 3, 4
	// busyReviews is the least time between reviews under load.
	busyReviews = 10 * time.Second
	// Until the log is still, reviews take about one part in restFactor of the time.
	restFactor = 20
)

// keeper writes checkpoints and cleans up. Enough bytes logged force a
// checkpoint. A review, which goes by the clock, writes one only if it pays.
type keeper struct {
	store       *store
	active, due chan struct{}
	// The volume at which a checkpoint is due.
	dueBytes, dueRecordBytes atomic.Int64
	// How many snapshots are open, and how many have been closed.
	snapshots, released atomic.Int64

	mu sync.Mutex // held while a sweep is in use

	claims         claims // as of the last attempt
	reviewedClaims claims
	checkpoints    []checkpointFile // the older, if any, and the newer
	saved          volume           // as of the newer
	seen           int64            // bytes at the last tick
	reviewed       int64            // bytes at the last complete review, or -1
	calm, still    int              // ticks of little traffic, and of none
	lastReview     time.Time
	lastCost       time.Duration
	retryAt        time.Time
}

func newKeeper(s *store, checkpoints []checkpointFile) *keeper {
	k := &keeper{
		store: s, checkpoints: checkpoints, reviewed: -1, lastReview: time.Now(),
		active: make(chan struct{}, 1), due: make(chan struct{}, 1),
	}
	k.schedule()
	return k
}

func (k *keeper) newest() checkpointFile { return k.checkpoints[len(k.checkpoints)-1] }

// schedule spaces checkpoints so that they are a small part of what is written,
// yet replay stays short. Replay reads records and skips bodies.
func (k *keeper) schedule() {
	least, size := k.store.opts.CheckpointBytes, k.newest().size
	k.dueBytes.Store(k.saved.bytes + max(least, min(32*size, 8*least), 2*size))
	k.dueRecordBytes.Store(k.saved.recordBytes + max(least/4, size))
	k.store.space.checkpointBytes.Store(size)
}

func (k *keeper) isDue() bool {
	a := k.store.applier
	return a.bytes.Load() >= k.dueBytes.Load() || a.recordBytes.Load() >= k.dueRecordBytes.Load()
}

// applied is called by the applier after each round.
func (k *keeper) applied() {
	signal(k.active)
	if k.isDue() {
		signal(k.due)
	}
}

func (k *keeper) keepLoop(ctx context.Context) {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-k.due:
			if k.isDue() {
				k.attempt(ctx, k.force)
			}
		case <-ticker.C:
			if k.tick(ctx) {
				continue
			}
			ticker.Stop()
			k.sleep(ctx)
			ticker.Reset(tickEvery)
		}
	}
}

// sleep returns once something has been committed.
func (k *keeper) sleep(ctx context.Context) {
	for ctx.Err() == nil && k.store.applier.bytes.Load() == k.seen {
		select {
		case <-ctx.Done():
		case <-k.active:
		}
	}
}

// tick reports whether there is more to do even if nothing is committed.
func (k *keeper) tick(ctx context.Context) bool {
	s := k.store
	bytes := s.applier.bytes.Load()
	k.calm, k.still = k.calm+1, k.still+1
	if bytes > k.seen {
		k.still = 0
	}
	if bytes > k.seen+s.opts.smallSegmentBytes()/32 {
		k.calm = 0
	}
	k.seen = bytes

	var rolled, small bool
	var err error
	if k.calm >= relaxTicks {
		s.space.relax()
		s.owner.dropBuffers()
	}
	if k.calm >= reviewTicks {
		if rolled, small, err = s.tail.shrink(); rolled {
			k.reviewed = -1
		}
	}
	if k.still > 0 && err == nil {
		err = s.tail.seal()
	}
	if err != nil {
		s.owner.fail(fmt.Errorf("write to the log: %w", err))
		return true
	}
	// Nothing says when a claim ends, so keep looking while there is one.
	claimed := k.snapshots.Load() > 0
	claims := k.currentClaims()
	if claims != k.reviewedClaims {
		k.reviewed = -1
	}
	if k.reviewed != bytes && k.timeToReview() {
		k.attempt(ctx, k.review)
	}
	return k.still < reviewTicks || !small || k.reviewed != bytes || claimed || claims.from != math.MaxUint64
}

func (k *keeper) timeToReview() bool {
	switch rested := time.Since(k.lastReview); {
	case k.still >= reviewTicks:
		return true
	case k.store.space.full.Load():
		return rested >= 2*k.lastCost
	case k.calm >= reviewTicks:
		return rested >= max(reviewTicks*tickEvery, restFactor*k.lastCost)
	default:
		return rested >= max(busyReviews, restFactor*k.lastCost)
	}
}

// attempt runs a job on a fresh sweep. The log goes on if it fails: nothing
// depends on a file that was not finished.
func (k *keeper) attempt(ctx context.Context, job func(*sweep) error) {
	start := time.Now()
	if start.Before(k.retryAt) {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.claims = k.currentClaims()
	s, err := k.sweep(ctx)
	if err == nil {
		err = job(s)
	}
	k.lastReview, k.lastCost = time.Now(), time.Since(start)
	if err != nil && !errors.Is(err, errInterrupted) && ctx.Err() == nil {
		k.store.opts.Logger.Warn("cannot checkpoint or clean up; will try again", "err", err)
		k.retryAt = time.Now().Add(reviewTicks * tickEvery)
	}
}

// force checkpoints, and cleans up only what is cheap, since the log is busy.
func (k *keeper) force(s *sweep) error {
	return errors.Join(k.save(s), k.clean(s, 4))
}

// review checkpoints if that frees more than it writes, or shortens the next start.
func (k *keeper) review(s *sweep) error {
	if k.store.space.full.Load() { // make room for the checkpoints first
		if err := k.dropDead(s); err != nil {
			return err
		}
	}
	size := int64(len(s.records))
	gain, upTo, err := s.reclaimable(2, k.spares)
	if err != nil {
		return err
	}
	pays := gain > 2*size || gain > 0 && k.store.space.full.Load()
	for _, c := range k.checkpoints {
		pays = pays || c.size > 2*size+k.store.opts.smallSegmentBytes()+int64(len(s.files))*rowBytes
	}
	if pays || k.worthSaving(s.volume, size) {
		err = k.save(s)
	}
	// Segments can go only once the older checkpoint is past them too.
	if older := k.checkpoints[0]; pays && err == nil && (older.segment <= upTo || older.size > 2*k.newest().size) {
		err = k.save(s)
	}
	if pays {
		err = errors.Join(err, k.clean(s, 2))
	}
	if err == nil {
		k.reviewed, k.reviewedClaims = s.volume.bytes, k.claims
	}
	return err
}

func (k *keeper) worthSaving(v volume, size int64) bool {
	return len(k.checkpoints) < 2 || v.bytes-k.saved.bytes >= max(size, k.store.opts.smallSegmentBytes())
}

// finish checkpoints a closing log, if that makes the next start quicker.
func (k *keeper) finish() {
	if k.worthSaving(k.store.applier.volume(), k.newest().size) {
		k.attempt(context.Background(), k.save)
	}
}

// save writes a checkpoint and removes all but the one before it.
func (k *keeper) save(s *sweep) error {
	c := checkpoint{progress: s.progress, at: s.at, records: s.records}
	for _, u := range s.files {
		c.rows = append(c.rows, rowOf(u.seg, !u.dead()))
	}
	c.rows = append(c.rows, s.currentRow())
	file, err := c.write(k.store.dir, k.store.space.write)
	if err != nil {
		return err
	}
	stale := k.checkpoints[:len(k.checkpoints)-1]
	k.checkpoints, k.saved = []checkpointFile{k.newest(), file}, s.volume
	k.schedule()
	for _, old := range stale {
		err = errors.Join(err, k.store.dir.remove(old.name()))
	}
	return err
}
