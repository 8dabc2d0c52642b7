package journal

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/warrenmq/warren/core/store/vfs"
)

// cleanFor is how long clean-up may keep a checkpoint that is due waiting.
const cleanFor = time.Second

var errInterrupted = errors.New("clean-up was interrupted")

// sweep is a state, and which bodies it needs of the files before it.
type sweep struct {
	state
	dir     *directory
	files   []*usage
	current *segment     // the one that the state's position is in
	pause   func() error // says whether to stop
}

// usage is the live bodies of one file.
type usage struct {
	seg       *segment
	count     int64
	unsettled bool     // it has bodies whose records are yet to come
	bitmap    []uint64 // for a file with close ids
	ids       []BodyID // for any other
}

func (u *usage) dead() bool { return u.count == 0 && !u.unsettled }

func (u *usage) mark(id BodyID) {
	span := uint64(u.seg.end - u.seg.first)
	if span > uint64(u.seg.used) {
		u.ids = append(u.ids, id)
		return
	}
	if u.bitmap == nil {
		u.bitmap = make([]uint64, (span+63)/64)
	}
	i := id - u.seg.first
	u.bitmap[i/64] |= 1 << (i % 64)
}

func (u *usage) tally() {
	slices.Sort(u.ids)
	u.ids = slices.Compact(u.ids)
	u.count = int64(len(u.ids))
	for _, word := range u.bitmap {
		u.count += int64(bits.OnesCount64(word))
	}
}

// holds reports whether it is part of a live body.
func (u *usage) holds(it item) bool {
	id := it.id()
	if it.isFrame() || id < u.seg.first || id >= u.seg.end {
		return false
	}
	if i := id - u.seg.first; u.bitmap != nil {
		return u.bitmap[i/64]&(1<<(i%64)) != 0
	}
	_, ok := slices.BinarySearch(u.ids, id)
	return ok
}

func (k *keeper) sweep(ctx context.Context) (*sweep, error) {
	now, err := k.store.applier.state()
	if err != nil {
		return nil, err
	}
	start := time.Now()
	s := &sweep{state: now, dir: k.store.dir, pause: func() error {
		if ctx.Err() != nil || k.isDue() && time.Since(start) > cleanFor {
			return errInterrupted
		}
		return nil
	}}
	var segments []*segment
	segments, s.current, s.at = k.store.catalog.split(s.at)
	for _, seg := range segments {
		s.files = append(s.files, &usage{seg: seg, unsettled: seg.end > s.settled})
	}
	if len(segments) == 0 {
		return s, nil
	}
	last := s.files[0]
	err = k.store.applier.machine.Bodies(s.records, func(id BodyID) {
		if id < last.seg.first || id >= last.seg.end {
			i := holder(segments, id)
			if i < 0 {
				return
			}
			last = s.files[i]
		}
		last.mark(id)
	})
	if err != nil {
		return nil, fmt.Errorf("list the live bodies: %w", err)
	}
	for _, u := range s.files {
		u.tally()
	}
	return s, nil
}

// currentRow describes the segment that the state's position is in, as far as that.
func (s *sweep) currentRow() row {
	return row{number: s.current.number, needed: true, first: s.current.first, end: s.nextBody, used: s.at.offset, largest: unknownSize}
}

// sparse reports whether at most one part in n of a file is live. If so,
// seg.liveBytes says how much. The file is scanned only if the answer may be yes.
func (s *sweep) sparse(u *usage, n int64) (bool, error) {
	seg := u.seg
	if u.unsettled || u.count == seg.keptAt {
		return false, nil
	}
	bodies, bytes := seg.liveBodies, seg.liveBytes
	if bodies == 0 {
		bodies, bytes = int64(seg.end-seg.first), seg.used
	}
	limit := seg.size / n
	if u.count == seg.liveBodies {
		return bytes <= limit, nil
	}
	if died := min(bodies-u.count, unknownSize); min(bytes-died*seg.largest, u.count*seg.largest) > limit {
		return false, nil
	}
	if err := s.pause(); err != nil {
		return false, err
	}
	var live, largest int64
	_, err := s.scan(u, func(_ *scanner, it item) error {
		live += it.end() - it.off
		largest = max(largest, it.bodyBytes())
		return nil
	})
	if err != nil {
		return false, err
	}
	seg.liveBodies, seg.liveBytes, seg.largest = u.count, live, largest
	return live <= limit, nil
}

// scan visits the live items of a file, and reports whether it passed over damage.
func (s *sweep) scan(u *usage, visit func(*scanner, item) error) (damaged bool, err error) {
	err = s.dir.with(u.seg.name(), func(f vfs.File) error {
		sc := newScanner(f, u.seg.salt, u.seg.used)
		defer func() { damaged = sc.damagedAt >= 0 }()
		return sc.each(func(it item) error {
			if u.holds(it) {
				return visit(sc, it)
			}
			return nil
		})
	})
	return damaged, err
}

// reclaimable returns how many bytes a clean-up would free once checkpoints
// allow, and the number of the last segment that it would touch.
func (s *sweep) reclaimable(n int64, spared func(*segment) bool) (gain int64, upTo uint64, err error) {
	for _, u := range s.files {
		if spared(u.seg) {
			continue
		}
		if u.dead() {
			gain += max(u.seg.size, 1)
		} else if sparse, err := s.sparse(u, n); err != nil {
			return 0, 0, err
		} else if sparse {
			gain += u.seg.size - u.seg.liveBytes
		} else {
			continue
		}
		if !u.seg.packed {
			upTo = u.seg.number
		}
	}
	return gain, upTo, nil
}
