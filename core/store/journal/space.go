package journal

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/core/store/vfs"
)

const (
	idlePoll  = 5 * time.Second        // how often free space is looked at with no writes
	fullPoll  = 250 * time.Millisecond // and while it is short, or after an error
	quickFill = 10 * time.Second       // a segment filled within this means load
)

// space takes disk space ahead of need, and says when there is too little.
//
// It keeps the next segment ready, and a reserve of spare files. Full turns true
// while the reserve is still whole. From then on new segments are made of spares,
// and any other write that meets a full disk has spares cut down to make room.
type space struct {
	opts    *Options
	dir     *directory
	catalog *catalog
	ballast ballast
	wake    chan struct{}

	uncommitted     atomic.Int64
	room            atomic.Int64 // how many uncommitted bytes make it full
	full, changed   atomic.Bool
	stalled         atomic.Bool  // a commit is waiting for space
	checkpointBytes atomic.Int64 // the size of the last one
	unchecked       int64        // bytes written since the last look; the tail's
	refused         bool         // taking space failed though there seemed to be some; tendLoop's

	mu         sync.Mutex
	spares     []spare
	next       *prepared
	busy       bool
	want       int64 // the size of the next segment
	smallSyncs bool
	lastRoll   time.Time
}

func newSpace(opts *Options, dir *directory, c *catalog, files *listing) *space {
	return &space{
		opts: opts, dir: dir, catalog: c, spares: files.spares, wake: make(chan struct{}, 1),
		ballast: ballast{dir: dir, size: files.ballastBytes},
		want:    opts.smallSegmentBytes(), smallSyncs: true, lastRoll: time.Now(),
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// accepted counts appended bytes. It raises Full at once if they might not fit,
// since a burst is quicker than a look at the disk.
func (s *space) accepted(n int64) {
	if s.uncommitted.Add(n) > s.room.Load() && !s.full.Load() {
		s.setFull(true)
		signal(s.wake)
	}
}

func (s *space) setFull(full bool) {
	if s.full.Swap(full) != full {
		s.changed.Store(true)
	}
}

// wrote counts bytes that have been synced.
func (s *space) wrote(n int64) {
	if s.unchecked += n; s.unchecked >= s.opts.smallSegmentBytes() || s.full.Load() {
		s.unchecked = 0
		signal(s.wake)
	}
}

// relax says that the load is over, so segments can be small and spares few.
func (s *space) relax() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busy {
		s.busy, s.want, s.smallSyncs = false, s.opts.smallSegmentBytes(), true
		signal(s.wake)
	}
}

func (s *space) tendLoop(ctx context.Context, changed func()) {
	poll := time.NewTimer(idlePoll)
	defer poll.Stop()
	var failing, wasFull bool
	for ctx.Err() == nil {
		b, err := s.look()
		if full := s.full.Load(); full != wasFull {
			if wasFull = full; full {
				s.opts.Logger.Warn("disk space is short; publishers are held back", "dir", s.dir.root, "free", b.disk)
			} else {
				s.opts.Logger.Info("there is disk space again", "dir", s.dir.root, "free", b.disk)
			}
		}
		if s.changed.Swap(false) {
			changed()
		}
		var more bool
		if err == nil {
			more, err = s.step(ctx, b)
		}
		if refused := vfs.IsNoSpace(err); refused != s.refused {
			s.refused, more = refused, true
		}
		if err != nil && !failing && !s.refused && ctx.Err() == nil {
			s.opts.Logger.Warn("cannot take disk space ahead", "err", err)
		}
		if failing = err != nil; more {
			continue
		}
		wake := s.wake
		switch {
		case failing:
			wake = nil
			poll.Reset(fullPoll)
		case wasFull:
			poll.Reset(fullPoll)
		default:
			poll.Reset(idlePoll)
		}
		select {
		case <-ctx.Done():
		case <-wake:
		case <-poll.C:
		}
	}
}

// budget is one look at the disk.
type budget struct {
	disk    int64 // free on the disk
	free    int64 // the same, less what uncommitted bytes will take
	spare   int64 // in spare files
	reserve int64 // what spare should be at least
	keep    int64 // and at most
	want    int64 // the size of the next segment

	ballast, ballastLack int64 // what the ballast should weigh, and how much less it does
}

// look works out the budget, and from it Full.
func (s *space) look() (budget, error) {
	free, err := s.dir.fs.Free(s.dir.root)
	if err != nil {
		return budget{}, err
	}
	small, uncommitted := s.opts.smallSegmentBytes(), s.uncommitted.Load()
	s.mu.Lock()
	b := budget{disk: free, free: free - uncommitted, spare: s.spareBytesLocked()}
	b.want = max(small, min(s.want, (free+b.spare)/8))
	busy := s.busy
	s.mu.Unlock()

	// The reserve is for accepted messages, acks and a rewrite.
	// A log with little to drain needs little of it.
	b.reserve = max(small, min(s.catalog.stored.Load(), 2*s.opts.SegmentBytes))
	if busy {
		b.reserve = max(b.reserve, 2*b.want)
	}
	b.ballast = s.ballastBytes()
	b.ballastLack = b.ballast - s.ballast.bytes()
	b.keep = b.reserve
	if busy && free >= s.opts.MinFreeBytes+b.want {
		b.keep += 2 * s.opts.CheckpointBytes // what comes back from one clean-up, and more
	}

	room := free + b.spare - b.reserve - max(0, b.ballastLack)
	s.room.Store(room - b.want)
	s.setFull(room < max(s.opts.MinFreeBytes, b.want+uncommitted) || s.refused || s.stalled.Load())
	return b, nil
}

// ballastBytes is enough for two checkpoints and many acks.
func (s *space) ballastBytes() int64 {
	return s.opts.smallSegmentBytes()/4 + 2*s.checkpointBytes.Load()
}

// has reports whether the disk and the spares may have n bytes between them.
func (s *space) has(n int64) bool {
	free, err := s.dir.fs.Free(s.dir.root)
	s.mu.Lock()
	defer s.mu.Unlock()
	return err != nil || free+s.spareBytesLocked() >= n
}

// write is WriteAt that draws on the spares and the ballast if the disk is full.
func (s *space) write(f vfs.File, p []byte, off int64) error {
	return s.draw(f, p, off, true)
}

func (s *space) draw(f vfs.File, p []byte, off int64, useBallast bool) error {
	for {
		_, err := f.WriteAt(p, off)
		if !vfs.IsNoSpace(err) {
			return err
		}
		n := int64(max(len(p), blockBytes))
		gave := s.release(n)
		if !gave && useBallast {
			gave, _ = s.ballast.grow(-n) // err is the one to report
		}
		if !gave {
			return err
		}
	}
}

// writePatiently is write for a commit, which waits for space until ctx is done.
func (s *space) writePatiently(ctx context.Context, f vfs.File, p []byte, off int64, useBallast bool) error {
	err := s.draw(f, p, off, useBallast)
	if !vfs.IsNoSpace(err) {
		return err
	}
	s.stalled.Store(true)
	defer signal(s.wake)
	defer s.stalled.Store(false)
	for vfs.IsNoSpace(err) && ctx.Err() == nil {
		signal(s.wake)
		select {
		case <-ctx.Done():
		case <-time.After(fullPoll):
		}
		// Bodies must not nibble at what the ballast gives up for a checkpoint.
		if useBallast || s.has(int64(len(p))+2*s.ballastBytes()) {
			err = s.draw(f, p, off, useBallast)
		}
	}
	return err
}

// close lets go of the spares that only a running log under load has a use for.
func (s *space) close() {
	if s.next != nil {
		_ = s.next.file.Close() // nothing was written
		s.next = nil
	}
	s.relax()
	b, err := s.look()
	if err == nil && b.spare > b.keep {
		s.release(b.spare - b.keep)
	}
}
