package journal

import (
	"bytes"
	"fmt"
	"slices"
)

// cursorBytes is what a cursor reads at once. Most of what follows a frame is skipped.
const cursorBytes = 8 << 10

// cursor walks over synced batches, reading only their frames unless asked. It
// holds no file between calls.
type cursor struct {
	catalog  *catalog
	progress          // as of the batch before at
	at       position // where the next batch is, or the end of the segment before that
	seg      *segment // of the last batch returned
	scan     scanner
}

func newCursor(c *catalog, p progress, at position) *cursor {
	return &cursor{catalog: c, progress: p, at: at, scan: scanner{window: make([]byte, 0, cursorBytes), ahead: cursorBytes}}
}

// peek returns the frame that comes next, whatever it is. Its records are valid
// until the next call.
func (c *cursor) peek() (frame, error) {
	seg, at, used := c.catalog.locate(c.at)
	if seg != c.seg {
		c.scan.window = c.scan.window[:0]
	}
	c.seg, c.at = seg, at
	c.scan.file, c.scan.salt, c.scan.end = segmentReader{c.catalog, seg}, seg.salt, used
	f, ok, err := c.scan.frameAt(at.offset)
	if err == nil && (!ok || f.kind != kindBatch) {
		err = c.damaged(at.offset)
	}
	return f, err
}

// next moves past the next batch, and returns its frame.
func (c *cursor) next() (frame, error) {
	f, err := c.peek()
	if err != nil {
		return f, err
	}
	if f.index != c.index+1 || f.term < c.term {
		return f, c.damaged(c.at.offset)
	}
	f.follow(c.progress)
	c.progress = f.progress
	c.at.offset += f.size()
	return f, nil
}

// seek moves on until index is the last batch passed.
func (c *cursor) seek(index Mark) (err error) {
	for c.index < index && err == nil {
		_, err = c.next()
	}
	return err
}

// entry returns f, which next just returned, as it was given to Append.
func (c *cursor) entry(f *frame) (Entry, error) {
	e := Entry{Point: f.point()}
	switch {
	case f.opaque():
		if e.Type = f.batchType; len(f.records) > 0 {
			e.Data = bytes.Clone(f.records)
		}
		return e, nil
	case f.inert():
		return e, nil
	}
	e.Data = slices.Grow(e.Data, entryHeadBytes+len(f.records)+int(f.itemBytes))
	e.Data = append(f.appendEntryHead(e.Data), f.records...)
	head := len(e.Data)
	e.Data = e.Data[:head+int(f.itemBytes)]
	items, off := e.Data[head:], c.at.offset-f.itemBytes
	n := copy(items, c.scan.cached(off))
	if n < len(items) {
		more, err := c.scan.read(items[n:], off+int64(n))
		if err != nil {
			return e, err
		}
		n += more
	}
	if n < len(items) || !unstamp(items, c.seg.salt, off) {
		return e, c.damaged(c.at.offset - f.size())
	}
	e.Data = withEntrySum(e.Data)
	return e, nil
}

// forget drops what was read ahead, which a cut may have made stale.
func (c *cursor) forget() { c.scan.window = c.scan.window[:0] }

func (c *cursor) damaged(off int64) error {
	return fmt.Errorf("%w: %s at offset %d", ErrCorrupt, c.catalog.dir.path(c.seg.name()), off)
}

// segmentReader reads a segment for as long as the catalog has it.
type segmentReader struct {
	catalog *catalog
	seg     *segment
}

func (r segmentReader) ReadAt(p []byte, off int64) (int, error) {
	if err := r.catalog.pinFile(r.seg); err != nil {
		return 0, err
	}
	defer r.catalog.unpin(r.seg)
	return r.seg.file.ReadAt(p, off)
}
