package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/warrenmq/warren/core/store/vfs"
)

const (
	formatVersion = 1
	formatText    = "warren data format %d\n"
)

// checkFormat reports whether the format file is readable. A version other than
// this one is an error.
func checkFormat(d *directory) (bool, error) {
	text, err := d.readFile(formatName)
	if err != nil {
		return false, err
	}
	var version uint
	if _, err := fmt.Sscanf(string(text), formatText, &version); err != nil || version < formatVersion {
		return false, nil
	}
	if version > formatVersion {
		return false, fmt.Errorf("the data directory %s has format version %d, but this warren reads only version %d: run a newer warren",
			d.root, version, formatVersion)
	}
	return true, nil
}

func writeFormat(d *directory) error {
	return d.publish(formatName, func(f vfs.File) error { return plainWrite(f, fmt.Appendf(nil, formatText, formatVersion), 0) })
}

// Exists reports whether the directory holds a log, sound or not. It takes no lock
// and changes nothing. If it cannot tell it says yes, so that Open gives the cause.
func Exists(opts Options) bool {
	opts, err := opts.withDefaults()
	if err != nil {
		return false
	}
	files, err := (&directory{fs: opts.FS, root: opts.Dir}).list()
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	return !files.unused()
}

// unused reports whether no log was ever started here. The format file is made
// last, and nothing is written to a segment before it is.
func (ls *listing) unused() bool {
	return !ls.hasFormat && len(ls.packs) == 0 &&
		!slices.ContainsFunc(ls.segments, func(s *segment) bool { return s.size > 0 }) &&
		!slices.ContainsFunc(ls.checkpoints, func(c checkpointFile) bool { return c.index > 0 })
}

// restart durably begins a log that continues from c in a new, empty segment.
func restart(d *directory, c *checkpoint) error {
	seg := d.newSegment()
	f, err := d.fs.Create(d.path(seg.name()))
	if err != nil {
		return err
	}
	if err := errors.Join(f.Close(), d.sync()); err != nil {
		return err
	}
	seg.first, seg.end, c.settled = c.nextBody, c.nextBody, c.nextBody
	c.at, c.rows = position{segment: seg.number}, append(c.rows, rowOf(seg, true))
	for range 2 {
		if _, err := c.write(d, plainWrite); err != nil {
			return err
		}
	}
	return writeFormat(d)
}
