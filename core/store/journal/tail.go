package journal

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/warrenmq/warren/core/store/vfs"
)

// tail writes to the last segment and syncs it.
//
// A segment is synced, link and all, before anything is written to the next. So
// whatever was not synced lies in one file, and a frame in a later file proves
// that all before it was.
type tail struct {
	store *store

	// mu is held while waiting for disk space, so the keeper only ever tries it.
	mu sync.Mutex
	progress
	synced    Mark
	seg       *segment
	file      vfs.File
	out       output
	indexer   indexer
	head      [linkBytes]byte
	syncs     int64 // of this segment
	sealed    bool
	ctx       context.Context // of the write in progress, which alone waits for space
	hasBodies bool            // whether that write has any
}

func (t *tail) enter(seg *segment, file vfs.File) {
	t.seg, t.file, t.syncs, t.sealed = seg, file, 0, false
	t.out.writeAt, t.out.off = t.writeAt, seg.used
	t.indexer = indexer{points: t.indexer.points[:0]}
}

func (t *tail) writeAt(p []byte, off int64) error {
	if t.ctx == nil {
		return t.store.space.write(t.file, p, off)
	}
	return t.store.space.writePatiently(t.ctx, t.file, p, off, !t.hasBodies)
}

// write syncs the batches that come next. It waits for disk space until ctx is done.
func (t *tail) write(ctx context.Context, batches []*batch) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ctx = ctx
	t.hasBodies = slices.ContainsFunc(batches, func(b *batch) bool { return b.itemBytes > 0 })
	defer func() { t.ctx = nil }()
	for _, b := range batches {
		if t.overflowedBy(b) {
			// If the next segment is not ready, this one grows: a commit never waits for it.
			if next := t.store.space.takeNext(t.out.off / max(t.syncs, 1)); next != nil {
				t.roll(next)
			}
		}
		t.put(b)
	}
	return t.sync(t.out.off)
}

// overflowedBy reports whether b belongs in a new segment. A body's chunks stay together.
func (t *tail) overflowedBy(b *batch) bool {
	var first item
	if len(b.items) > 0 {
		first = decodeItem(b.items, 0)
	}
	// Raft's own entries can fall between chunks. A new term's first entry can be
	// cut again, and the next chunk take its place.
	if first.continues() || t.unsettled() && (b.inert() || b.term != t.term) {
		return false
	}
	need := b.size() + int64(first.rest) + linkBytes
	return t.out.off > 0 && t.out.off+need > max(t.seg.size, t.store.opts.smallSegmentBytes())
}

func (t *tail) put(b *batch) {
	t.progress, t.sealed, b.kind = b.progress, false, kindBatch
	t.putFrame(b.frame)
	if b.shared {
		t.putShared(b.items)
	} else {
		t.putOwn(b)
	}
	b.end = position{t.seg.number, t.out.off}
}

// putShared stamps copies of the headers.
func (t *tail) putShared(items []byte) {
	for header := t.head[:itemHeaderBytes]; len(items) > 0; {
		copy(header, items)
		stamp(header, t.seg.salt, t.out.off)
		it := decodeItem(header, t.out.off)
		t.indexer.note(it)
		t.out.add(header)
		t.out.add(items[itemHeaderBytes:][:it.size])
		items = items[itemHeaderBytes:][it.size:]
	}
}

// putOwn stamps the headers in place.
func (t *tail) putOwn(b *batch) {
	off := t.out.off
	for header := range b.headers {
		stamp(header, t.seg.salt, off)
		it := decodeItem(header, off)
		t.indexer.note(it)
		off = it.end()
	}
	for piece := range b.pieces {
		t.out.add(piece)
	}
}

func (t *tail) putFrame(f frame) {
	f.progress, f.synced = t.progress, t.synced
	t.out.add(f.appendHead(t.head[:0], t.seg.salt, t.out.off))
	t.out.add(f.records)
}

// sync makes what was put durable, and the bodies before used readable. After an
// error nothing is written or synced again.
func (t *tail) sync(used int64) error {
	if t.out.flush() == nil {
		t.out.err = t.file.Sync()
	}
	if t.out.err == nil {
		t.synced = t.index
		t.syncs++
		t.store.space.wrote(used - t.seg.used)
		t.store.catalog.extend(t.seg, used, t.nextBody, &t.indexer)
	}
	return t.out.err
}

// roll links the segment to the next and moves there.
func (t *tail) roll(next *prepared) {
	used := t.out.off
	t.putFrame(frame{kind: kindLink, records: le.AppendUint64(nil, next.seg.number)})
	if t.sync(used) != nil {
		_ = next.file.Close() // nothing was written
		return
	}
	t.out.err = t.file.Close()
	next.seg.first, next.seg.end = t.nextBody, t.nextBody
	t.store.catalog.add(next.seg)
	t.enter(next.seg, next.file)
}

// seal records that every batch is synced, so that damage to the last ones is
// not taken for a torn write. It does nothing during a commit or on a full disk.
func (t *tail) seal() error {
	if !t.mu.TryLock() {
		return nil
	}
	defer t.mu.Unlock()
	if t.sealed || t.out.err != nil {
		return t.out.err
	}
	if ok, err := t.writeSeal(); !ok {
		return err
	}
	t.sealed = true
	return t.sync(t.out.off)
}

func (t *tail) writeSeal() (bool, error) {
	f := frame{progress: t.progress, synced: t.synced, kind: kindSeal}
	_, err := t.file.WriteAt(f.appendHead(t.head[:0], t.seg.salt, t.out.off), t.out.off)
	if vfs.IsNoSpace(err) {
		return false, nil
	}
	t.out.err = err
	return err == nil, err
}

// shrink leaves a large segment for a small one, so that it can be cleaned up.
// It reports whether it did, and whether that is all it can do until the next batch.
func (t *tail) shrink() (rolled, small bool, err error) {
	if !t.mu.TryLock() {
		return false, false, nil
	}
	defer t.mu.Unlock()
	if t.seg.size <= 2*t.store.opts.smallSegmentBytes() || t.unsettled() || t.out.err != nil {
		return false, true, t.out.err
	}
	// Make sure of room for the link first, as a failed roll fails the log.
	if err := t.store.space.write(t.file, make([]byte, linkBytes-sealBytes), t.out.off+sealBytes); err != nil {
		return false, false, nil
	}
	next := t.store.space.takeSmallNext()
	if next == nil {
		return false, false, nil
	}
	t.roll(next)
	return true, true, t.out.err
}

func (t *tail) close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.out.err = ErrClosed
	return t.file.Close()
}

// trim durably ends the segment at the current offset, so that no later write
// can bring back what lay beyond. All before it must be synced.
func (t *tail) trim() error {
	sealed, err := t.writeSeal()
	if err != nil {
		return err
	}
	keep := t.out.off
	if sealed {
		keep += sealBytes
	}
	if err := t.file.Truncate(keep); err != nil {
		return err
	}
	if err := t.file.Allocate(max(t.seg.size, t.store.opts.smallSegmentBytes())); err != nil && !vfs.IsNoSpace(err) {
		return err
	}
	size, err := t.file.Size()
	t.store.catalog.mu.Lock()
	t.seg.size, t.sealed = size, sealed
	t.store.catalog.mu.Unlock()
	return errors.Join(err, t.file.Sync())
}
