package journal

import (
	"errors"
	"math"
	"slices"

	"github.com/warrenmq/warren/core/store/vfs"
)

// maxRun is how many files one rewrite reads, since it is not interrupted.
const maxRun = 8

// errKept says that a file was not rewritten, because that would lose what is
// left of a damaged body that is still wanted.
var errKept = errors.New("a file with a damaged body was kept")

// cleanable reports whether replay from either checkpoint does without the
// file, and nobody else wants it.
func (k *keeper) cleanable(u *usage) bool {
	return len(k.checkpoints) == 2 && u.seg.before(k.checkpoints[0].segment) && !k.spares(u.seg)
}

// spares reports whether a file is wanted by a snapshot or a slow follower.
func (k *keeper) spares(seg *segment) bool { return seg.held.Load() > 0 || !seg.before(k.claims.from) }

// claims is what keeps clean-up from files that the state has no use for.
type claims struct {
	from     uint64 // the first segment that slow followers want
	released int64  // how many snapshots have been closed
}

func (k *keeper) currentClaims() claims {
	c := claims{math.MaxUint64, k.released.Load()}
	if s := k.store; s.history != nil && !s.space.full.Load() {
		c.from = s.history.spared(s.opts.KeepBytes)
	}
	return c
}

func (k *keeper) dropDead(s *sweep) error {
	var dead []*segment
	s.files = slices.DeleteFunc(s.files, func(u *usage) bool {
		drop := u.dead() && k.cleanable(u)
		if drop {
			dead = append(dead, u.seg)
		}
		return drop
	})
	return k.retire(dead, nil)
}

func (k *keeper) retire(old []*segment, with *segment) (err error) {
	for _, seg := range old {
		if h := k.store.history; h != nil && !seg.packed {
			h.forgetSegment(seg.number)
		}
	}
	k.store.catalog.replace(old, with)
	for _, seg := range old {
		err = errors.Join(err, k.store.space.recycle(seg))
	}
	return err
}

// clean drops dead files, and rewrites those of which at most one part in n is
// live. Neighbours share a pack, and small ones join in, so files stay few.
func (k *keeper) clean(s *sweep, n int64) error {
	if err := k.dropDead(s); err != nil {
		return err
	}
	var run []*usage
	var runBytes int64
	var pays bool
	flush := func() (err error) {
		if pays || len(run) > 1 {
			err = k.rewrite(s, run)
		}
		run, runBytes, pays = nil, 0, false
		return err
	}
	for _, u := range s.files {
		if !k.cleanable(u) {
			if err := flush(); err != nil {
				return err
			}
			continue
		}
		sparse, err := s.sparse(u, n)
		if err != nil {
			return err
		}
		bytes := u.seg.size
		if sparse {
			bytes = u.seg.liveBytes
		}
		joins := sparse || bytes < k.store.opts.SegmentBytes/32 && !u.unsettled && u.count != u.seg.keptAt
		if !joins || runBytes+bytes > k.store.opts.SegmentBytes/2 || len(run) == maxRun {
			if err := flush(); err != nil {
				return err
			}
		}
		if joins {
			run, runBytes, pays = append(run, u), runBytes+bytes, pays || sparse
		}
	}
	return flush()
}

// rewrite copies the live bodies of neighbouring files into a pack. Once its name
// is durable it stands for every older file in its range of ids.
func (k *keeper) rewrite(s *sweep, run []*usage) error {
	if err := s.pause(); err != nil {
		return err
	}
	pack := s.dir.newSegment()
	pack.packed, pack.first, pack.end = true, run[0].seg.first, run[len(run)-1].seg.end
	var old []*segment
	err := s.dir.publish(pack.name(), func(f vfs.File) error {
		out := output{writeAt: func(p []byte, off int64) error { return k.store.space.write(f, p, off) }}
		for _, u := range run {
			if err := s.copyLive(u, pack, &out); err != nil {
				return err
			}
			old = append(old, u.seg)
		}
		pack.size, pack.used, pack.liveBytes = out.off, out.off, out.off
		return out.flush()
	})
	if errors.Is(err, errKept) {
		k.store.opts.Logger.Warn("a damaged file is kept until its messages are settled", "file", s.dir.path(run[len(old)].seg.name()))
		return errInterrupted // so that the others are tried again
	}
	if err != nil {
		// If only the directory's sync was refused, the pack has its name. Left
		// there, it could overlap a later one in part.
		_ = s.dir.remove(pack.name())
		return err
	}
	return k.retire(old, pack)
}

// copyLive copies checksums as they are, so a damaged body stays known as such.
func (s *sweep) copyLive(u *usage, pack *segment, out *output) error {
	var bodies, owed int64 // owed is the bytes of later chunks not yet seen
	var header [itemHeaderBytes]byte
	damaged, err := s.scan(u, func(sc *scanner, it item) error {
		payload, ok, err := sc.payload(it)
		if !ok {
			sc.damagedAt = it.off
			return err
		}
		if it.opensBody() {
			bodies, owed = bodies+1, owed+int64(it.rest)
			pack.largest = max(pack.largest, it.bodyBytes())
		} else {
			owed -= int64(it.size)
		}
		stamp(appendItem(header[:0], it), pack.salt, out.off)
		out.add(header[:])
		out.add(payload)
		return out.err
	})
	if err == nil && damaged && (bodies < u.count || owed != 0) {
		u.seg.keptAt = u.count
		return errKept
	}
	pack.liveBodies += u.count
	return err
}
