package journal

import (
	"errors"
	"slices"

	"github.com/warrenmq/warren/core/store/vfs"
)

// cut durably ends the log at an offset of seg, after the batch kept.
func (t *tail) cut(seg *segment, off int64, kept progress) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.out.err == nil {
		t.out.err = t.moveBack(seg, off, kept)
	}
	return t.out.err
}

// moveBack empties segments from the last one back, so that a crash at any point
// leaves a whole log, only a longer one than was asked for.
func (t *tail) moveBack(seg *segment, off int64, kept progress) error {
	c := t.store.catalog
	c.mu.Lock()
	later := slices.Clone(c.segments[slices.Index(c.segments, seg)+1:])
	c.mu.Unlock()

	truncate := func(s *segment, size int64) error {
		return c.dir.with(s.name(), func(f vfs.File) error {
			if err := f.Truncate(size); err != nil {
				return err
			}
			return f.Sync()
		})
	}
	for _, s := range slices.Backward(later) {
		if err := truncate(s, 0); err != nil {
			return err
		}
	}
	if err := truncate(seg, off); err != nil {
		return err
	}
	file, err := c.dir.open(seg.name())
	if err != nil {
		return err
	}
	c.replace(later, nil)
	c.shorten(seg, off, kept.nextBody)

	err = t.file.Close()
	t.progress, t.synced = kept, kept.index
	t.enter(seg, file)
	for _, s := range later {
		err = errors.Join(err, c.dir.remove(s.name()))
	}
	return errors.Join(err, t.trim())
}
