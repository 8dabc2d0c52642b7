package journal

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/warrenmq/warren/core/store/vfs"
)

// replay applies the batches after a checkpoint.
//
// A batch is held back until a later frame says that it was synced, and is then
// applied without reading its bodies. The few that are still held at the end may
// be torn, so those are verified in full.
type replay struct {
	*recovery
	progress            // as of the last batch applied
	volume   volume     // likewise
	chain    []*segment // the segments that were applied from
	torn     bool

	seg      *segment // where reading has got to
	off      int64
	file     vfs.File
	scan     *scanner
	expect   Mark
	held     []extent
	heldData []byte   // their records
	unsynced []extent // applied, with nothing to say that they are on the disk
}

// extent is a batch or link, and where it is.
type extent struct {
	frame
	seg *segment
	off int64
}

func (e *extent) end() int64 { return e.off + e.size() }

func (p *replay) run() (err error) {
	defer func() { err = errors.Join(err, p.leave()) }()
	p.progress, p.expect = p.base.progress, p.base.index+1
	more, err := p.begin()
	for more && err == nil {
		more, err = p.step()
	}
	if err != nil {
		return err
	}
	return p.finish()
}

func (p *replay) begin() (bool, error) {
	at := p.base.at
	seg := numbered(p.files.segments, at.segment)
	if seg == nil || len(p.usable) == 0 {
		if len(p.usable) > 0 {
			if err := p.missing(at.segment); err != nil {
				return false, err
			}
		}
		return p.resume(from(p.files.segments, at.segment), 0)
	}
	p.base.rows[len(p.base.rows)-1].restore(seg)
	p.chain = append(p.chain, seg)
	if seg.size < at.offset {
		if err := p.damage(seg.name(), seg.size, "the file ends before offset %d, which was synced", at.offset); err != nil {
			return false, err
		}
	}
	return true, p.enter(seg, at.offset)
}

func (p *replay) missing(number uint64) error {
	return p.damage(fileName("-*"+extSegment, number), 0, "the segment that follows batch %d is missing", p.expect-1)
}

func (p *replay) enter(seg *segment, off int64) (err error) {
	if p.off = off; seg == p.seg {
		return nil
	}
	if err := p.leave(); err != nil {
		return err
	}
	if p.file, err = p.dir.open(seg.name()); err == nil {
		p.seg, p.scan = seg, newScanner(p.file, seg.salt, seg.size)
		p.scan.ahead = min(p.scan.ahead, 2*pointBytes) // most of what follows a frame is skipped
	}
	return err
}

func (p *replay) leave() (err error) {
	if p.file != nil {
		err = p.file.Close()
	}
	p.file, p.seg = nil, nil
	return err
}

// step reads one frame, and reports whether there may be more.
func (p *replay) step() (bool, error) {
	f, ok, err := p.scan.frameAt(p.off)
	switch {
	case err != nil:
		return false, err
	case ok && f.kind == kindBatch && f.index == p.expect:
		p.expect++
		err = p.hold(f)
		p.off += f.size()
		return true, err
	case ok && f.kind == kindLink && f.index == p.expect-1 && le.Uint64(f.records) > p.seg.number:
		number := le.Uint64(f.records)
		if err := p.hold(f); err != nil {
			return false, err
		}
		if next := numbered(p.files.segments, number); next != nil {
			return true, p.enter(next, 0)
		}
		if err := p.missing(number); err != nil {
			return false, err
		}
		return p.resume(from(p.files.segments, number), 0)
	}
	return p.stop()
}

// hold takes the frame at the current offset, and applies what it vouches for.
func (p *replay) hold(f frame) error {
	if err := p.release(f.synced, p.seg); err != nil {
		return err
	}
	start := len(p.heldData)
	p.heldData = append(p.heldData, f.records...)
	f.records = slices.Clip(p.heldData[start:])
	p.held = append(p.held, extent{f, p.seg, p.off})
	return nil
}

// release applies what a frame in seg with that synced index proves durable.
func (p *replay) release(synced Mark, seg *segment) error {
	n := 0
	for ; n < len(p.held); n++ {
		e := &p.held[n]
		if e.seg == seg && (e.kind == kindLink || e.index > synced) {
			break
		}
		if err := p.apply(e); err != nil {
			return err
		}
	}
	if p.held = slices.Delete(p.held, 0, n); len(p.held) == 0 {
		p.heldData = p.heldData[:0]
	}
	return nil
}

func (p *replay) apply(e *extent) error {
	if e.kind == kindLink {
		if next := numbered(p.files.segments, le.Uint64(e.records)); next != nil {
			next.first, next.end = p.nextBody, p.nextBody
			p.chain = append(p.chain, next)
		}
		return nil
	}
	e.follow(p.progress)
	p.progress, e.seg.used, e.seg.end = e.progress, e.end(), e.nextBody
	if p.replicated() {
		return nil
	}
	if p.volume.add(&e.frame); len(e.machineRecords()) == 0 {
		return nil
	}
	if err := p.machine.Apply(e.records); err != nil {
		p.lose(e.index, e.index)
		return p.damage(e.seg.name(), e.off, "batch %d cannot be applied: %w", e.index, err)
	}
	return nil
}

// search shows visit the intact frames from off in the first of segments on,
// until it returns false.
func (p *replay) search(segments []*segment, off int64, visit func(extent) bool) error {
	for _, seg := range segments {
		more := true
		err := p.dir.with(seg.name(), func(file vfs.File) error {
			for s := newScanner(file, seg.salt, seg.size); more; {
				f, at, ok, err := s.nextFrame(off)
				if !ok {
					return err
				}
				more, off = visit(extent{f, seg, at}), at+f.size()
			}
			return nil
		})
		if err != nil || !more {
			return err
		}
		off = 0
	}
	return nil
}

// stop is called where the expected batch is not. That is the end of the log,
// unless something says that the batch had been synced.
func (p *replay) stop() (bool, error) {
	rest := from(p.files.segments, p.seg.number)
	var synced Mark
	if n := len(p.files.checkpoints); n > 0 {
		synced = p.files.checkpoints[n-1].index
	}
	var here, later bool // there is a frame in this segment; in a later one
	err := p.search(rest, p.off, func(e extent) bool {
		synced, later = max(synced, e.synced), e.seg != p.seg
		here, p.torn = !later, p.torn || e.kind != kindSeal
		return synced < p.expect && !later
	})
	switch {
	case err != nil:
		return false, err
	case synced >= p.expect || later:
		if err := p.damage(p.seg.name(), p.off, "what follows batch %d was synced, but is unreadable", p.expect-1); err != nil {
			return false, err
		}
		return p.resume(rest, p.off)
	case here:
		return false, p.release(synced, p.seg)
	}
	if len(p.held) > 0 {
		err = p.release(synced, p.held[0].seg)
	}
	return false, err
}

// resume moves a repair on to the next intact batch, and notes those passed over.
func (p *replay) resume(segments []*segment, off int64) (bool, error) {
	if err := p.release(0, nil); err != nil {
		return false, err
	}
	var next *extent
	last := p.expect - 1
	if n := len(p.files.checkpoints); n > 0 {
		last = max(last, p.files.checkpoints[n-1].index)
	}
	err := p.search(segments, off, func(e extent) bool {
		if e.kind == kindBatch && e.index >= p.expect {
			next, last = &e, e.index-1
			return false
		}
		last = max(last, e.index)
		return true
	})
	if err != nil {
		return false, err
	}
	p.lose(p.expect, last)
	p.index, p.expect = last, last+1
	if next == nil {
		return false, nil
	}
	return true, p.enter(next.seg, next.off)
}

func (p *replay) lose(first, last Mark) {
	if p.report != nil && first <= last {
		p.report.LostBatches = append(p.report.LostBatches, Gap{first, last})
	}
}

// finish applies the held batches up to the first torn one.
func (p *replay) finish() error {
	for _, e := range p.held {
		if err := p.enter(e.seg, e.off); err != nil {
			return err
		}
		if whole, err := p.scan.intact(e.off, e.end()); !whole {
			p.torn = true
			return err
		}
		if err := p.apply(&e); err != nil {
			return err
		}
		p.unsynced = append(p.unsynced, e)
	}
	return nil
}

// rewriteUnsynced makes the last batches durable. A sync alone would not: after
// a failed one, Linux keeps showing the bytes but no longer means to write them.
func (p *replay) rewriteUnsynced() error {
	if len(p.unsynced) == 0 {
		return nil
	}
	seg, from, to := p.unsynced[0].seg, p.unsynced[0].off, p.unsynced[len(p.unsynced)-1].end()
	return p.dir.with(seg.name(), func(f vfs.File) error {
		if _, err := io.Copy(io.NewOffsetWriter(f, from), io.NewSectionReader(f, from, to-from)); err != nil {
			return err
		}
		if err := f.Sync(); err != nil {
			return err
		}
		// The page cache may have dropped such bytes between the two readings.
		whole, err := newScanner(f, seg.salt, to).intact(from, to)
		if err == nil && !whole {
			err = fmt.Errorf("%s changed while it was being recovered; start again", p.dir.path(seg.name()))
		}
		return err
	})
}
