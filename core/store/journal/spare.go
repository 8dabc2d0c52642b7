package journal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/warrenmq/warren/core/store/vfs"
)

const (
	// Zero-filling writes a segment twice, which pays only for syncs smaller than this.
	smallSyncBytes = 128 << 10
	// fillBytes is how much is zero-filled between syncs, so that commits get a turn.
	fillBytes = 1 << 20
	// blockBytes is the least that is worth giving back to the file system.
	blockBytes = 4 << 10
)

// spare is a file that holds nothing but disk space.
type spare struct {
	name    string
	size    int64
	written int64 // this much has been written before, which makes it quick to sync
}

// prepared is an empty segment whose name is durable.
type prepared struct {
	seg  *segment
	file vfs.File
}

func (s *space) spareBytesLocked() (n int64) {
	for _, sp := range s.spares {
		n += sp.size
	}
	return n
}

// addSpare keeps the spares in order, with the best for a segment last.
func (s *space) addSpare(sp spare) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, _ := slices.BinarySearchFunc(s.spares, sp, func(a, b spare) int {
		return cmp.Or(cmp.Compare(a.written, b.written), cmp.Compare(a.size, b.size))
	})
	s.spares = slices.Insert(s.spares, i, sp)
}

// takeSpare removes the best spare or the worst from the pool.
func (s *space) takeSpare(best bool) (spare, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.spares) == 0 {
		return spare{}, false
	}
	i := 0
	if best {
		i = len(s.spares) - 1
	}
	sp := s.spares[i]
	s.spares = slices.Delete(s.spares, i, i+1)
	return sp, true
}

// recycle makes a spare of a file that the log is done with.
func (s *space) recycle(seg *segment) error {
	defer signal(s.wake)
	if seg.packed {
		return s.dir.remove(seg.name())
	}
	sp := spare{name: fileName(extSpare, seg.number), size: seg.size, written: seg.used}
	if err := s.dir.rename(seg.name(), sp.name); err != nil {
		return err
	}
	s.addSpare(sp)
	return nil
}

// takeNext returns the next segment for a log that has filled one, or nil.
func (s *space) takeNext(bytesPerSync int64) *prepared {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.next
	if next == nil {
		return nil
	}
	if time.Since(s.lastRoll) < quickFill {
		s.busy, s.want = true, min(4*s.want, s.opts.SegmentBytes)
	}
	s.next, s.lastRoll, s.smallSyncs = nil, time.Now(), bytesPerSync < smallSyncBytes
	signal(s.wake)
	return next
}

// takeSmallNext returns the next segment if it is ready and small, or nil.
func (s *space) takeSmallNext() *prepared {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.next
	if next == nil || next.seg.size > s.opts.smallSegmentBytes() {
		return nil
	}
	s.next = nil
	signal(s.wake)
	return next
}

// step does the most pressing thing that the budget calls for, if any.
func (s *space) step(ctx context.Context, b budget) (did bool, err error) {
	small := s.opts.smallSegmentBytes()
	s.mu.Lock()
	next, busy, fill := s.next, s.busy, s.smallSyncs
	oversize := next != nil && !busy && next.seg.size > small
	s.mu.Unlock()

	lack := b.reserve - b.spare
	size := min(max(lack, b.want), s.opts.SegmentBytes)
	switch {
	case next == nil:
		err = s.prepare(ctx, b, fill)
	case oversize:
		_, err = s.truncateNext(small)
	case b.ballastLack < -b.ballast, b.ballastLack > 0 && b.disk >= 2*b.ballastLack:
		_, err = s.ballast.grow(b.ballastLack)
	case lack > 0 && b.free >= max(lack, size) && !s.stalled.Load():
		err = s.allocate(size)
	case b.spare-b.keep > b.want, !busy && b.spare-b.keep > small/2:
		return s.release(min(b.spare-b.keep, s.opts.SegmentBytes)), nil
	default:
		return false, nil
	}
	return err == nil, err
}

// allocate adds a new spare.
func (s *space) allocate(size int64) error {
	sp := spare{name: fileName(extSpare, s.dir.newNumber()), size: size}
	f, err := s.dir.fs.Create(s.dir.path(sp.name))
	if err != nil {
		return err
	}
	if err := errors.Join(f.Allocate(size), f.Close()); err != nil {
		return errors.Join(err, s.dir.remove(sp.name))
	}
	s.addSpare(sp)
	return nil
}

// prepare makes the next segment out of a spare, which may be an empty one.
func (s *space) prepare(ctx context.Context, b budget, fill bool) error {
	sp, ok := s.takeSpare(true)
	if !ok {
		return s.allocate(0)
	}
	if err := s.dir.with(sp.name, func(f vfs.File) error { return s.shape(ctx, f, &sp, b, fill) }); err != nil {
		if ctx.Err() != nil || vfs.IsNoDescriptors(err) {
			s.addSpare(sp)
			return err
		}
		return errors.Join(err, s.dir.remove(sp.name))
	}
	seg := s.dir.newSegment()
	seg.size = sp.size
	var file vfs.File
	err := s.dir.rename(sp.name, seg.name())
	if err == nil {
		sp.name = seg.name()
		err = s.dir.sync()
	}
	if err == nil {
		file, err = s.dir.open(sp.name)
	}
	if err != nil {
		s.addSpare(sp)
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next = &prepared{seg, file}
	return nil
}

// shape brings a spare to the wanted size, as far as there is room.
func (s *space) shape(ctx context.Context, f vfs.File, sp *spare, b budget, fill bool) (err error) {
	switch lack := b.want - sp.size; {
	case lack < 0 && !s.full.Load():
		err = f.Truncate(b.want)
	case lack > 0 && lack <= b.free:
		if err = f.Allocate(b.want); vfs.IsNoSpace(err) {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	if sp.size, err = f.Size(); err != nil {
		return err
	}
	for fill && sp.written < sp.size {
		to := min(sp.written+fillBytes, sp.size)
		if err := errors.Join(vfs.Zero(f, sp.written, to), f.Sync(), ctx.Err()); err != nil {
			return err
		}
		sp.written = to
	}
	return nil
}

func (s *space) truncateNext(size int64) (did bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil || s.next.seg.size <= size {
		return false, nil
	}
	if err := s.next.file.Truncate(size); err != nil {
		return false, err
	}
	s.next.seg.size = size
	return true, nil
}

// release gives about n bytes back to the file system, out of the spares or else
// the next segment. It reports whether it gave any.
func (s *space) release(n int64) (gave bool) {
	defer signal(s.wake)
	for n > 0 {
		sp, ok := s.takeSpare(false)
		if !ok {
			if !gave {
				gave, _ = s.truncateNext(0) // the caller has its own error to report
			}
			return gave
		}
		keep := sp.size - n
		if keep > 0 && s.dir.with(sp.name, func(f vfs.File) error { return f.Truncate(keep) }) == nil {
			s.addSpare(spare{sp.name, keep, min(keep, sp.written)})
			return true
		}
		if s.dir.remove(sp.name) == nil { // or else the next start finds it
			n, gave = n-sp.size, true
		}
	}
	return gave
}
