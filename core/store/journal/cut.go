package journal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/core/store/vfs"
)

// Cut implements Committer.
func (t *tail) Cut(after Mark) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if committed := t.log.Committed(); after < committed {
		return fmt.Errorf("cannot cut the log back to batch %d: batch %d is committed", after, committed)
	}
	if after < t.index && t.out.err == nil {
		t.out.err = t.cut(after)
	}
	return t.out.err
}

// cut empties segments from the last one back, so that a crash at any point
// leaves a whole log, only a longer one than was asked for.
func (t *tail) cut(after Mark) error {
	c := t.log.catalog
	c.mu.Lock()
	segments := slices.Clone(c.segments)
	c.mu.Unlock()

	for i, seg := range slices.Backward(segments) {
		var off int64
		var kept progress
		var found bool
		err := c.dir.with(seg.name(), func(f vfs.File) (err error) {
			if off, kept, found, err = findCut(newScanner(f, seg.salt, seg.used), seg.first, after); err != nil {
				return err
			}
			return errors.Join(f.Truncate(off), f.Sync())
		})
		if err != nil {
			return err
		}
		if found {
			return t.moveBack(seg, off, kept, segments[i+1:])
		}
	}
	return fmt.Errorf("batch %d is not in the log", after+1)
}

// findCut returns the offset of the batch that follows after, and the progress
// before it. It is not found if the segment has only later batches.
func findCut(s *scanner, first BodyID, after Mark) (off int64, kept progress, found bool, err error) {
	kept = progress{index: after, nextBody: first}
	for off < s.end {
		f, ok, err := s.frameAt(off)
		switch {
		case err != nil:
			return 0, kept, false, err
		case !ok:
			return 0, kept, false, fmt.Errorf("%w: no batch at offset %d", ErrCorrupt, off)
		case f.index > after:
			return off, kept, f.index == after+1, nil
		}
		kept, off = f.progress, off+f.size()
	}
	return off, kept, off > 0, nil
}

func (t *tail) moveBack(seg *segment, off int64, kept progress, emptied []*segment) error {
	c := t.log.catalog
	file, err := c.dir.open(seg.name())
	if err != nil {
		return err
	}
	c.replace(emptied, nil)
	c.mu.Lock()
	c.stored.Add(off - seg.used)
	seg.used, seg.end = off, kept.nextBody
	c.releaseLocked(seg)
	c.mu.Unlock()

	err = t.file.Close()
	t.progress, t.synced = kept, kept.index
	t.enter(seg, file)
	for _, s := range emptied {
		err = errors.Join(err, c.dir.remove(s.name()))
	}
	return errors.Join(err, t.trim())
}
