package journal

import (
	"errors"
	"math"
	"slices"
	"sort"
	"sync"
)

// waypointBytes is the least distance between two waypoints in a segment.
const waypointBytes = 128 << 10

// history is what a Replica knows of its entries without reading them.
type history struct {
	mu        sync.Mutex
	base      Point
	applied   Point
	last      progress
	keep      Mark
	terms     []Point    // the first entry of each term, from that of base on
	waypoints []waypoint // among them the first entry of each segment
	logged    int64      // bytes of all entries so far
}

// waypoint says where an entry starts.
type waypoint struct {
	before progress
	at     position
	logged int64 // bytes of the entries before it
}

func newHistory(base progress) *history {
	return &history{base: base.point(), last: base, keep: math.MaxUint64, terms: []Point{base.point()}}
}

// loadHistory indexes the entries around a recovered checkpoint. Those before it
// only spare slow followers a snapshot, so it does without them if it must.
func (s *store) loadHistory(from state, reachBack bool) error {
	h, c := (*history)(nil), newCursor(s.catalog, progress{}, position{segment: s.keeper.checkpoints[0].segment})
	if f, err := c.peek(); reachBack && err == nil && f.index < from.index {
		c.progress, c.at.offset = f.progress, c.at.offset+f.size()
		if h = newHistory(c.progress); h.extend(c, from.index) != nil || h.last.point() != from.point() {
			h = nil
		}
	}
	if h == nil {
		h = newHistory(from.progress)
	}
	h.applied, h.last, s.history = from.point(), from.progress, h
	return h.extend(newCursor(s.catalog, from.progress, from.at), s.tail.index)
}

func (h *history) extend(c *cursor, to Mark) error {
	for c.index < to {
		f, err := c.next()
		if err != nil {
			return err
		}
		h.add(&f, c.at)
	}
	return nil
}

// add notes the next entry, which has been synced and ends at end.
func (h *history) add(f *frame, end position) {
	h.mu.Lock()
	defer h.mu.Unlock()
	at := position{end.segment, end.offset - f.size()}
	if n := len(h.waypoints) - 1; n < 0 || h.waypoints[n].at.segment != at.segment || at.offset >= h.waypoints[n].at.offset+waypointBytes {
		h.waypoints = append(h.waypoints, waypoint{h.last, at, h.logged})
	}
	if f.term != h.last.term {
		h.terms = append(h.terms, f.point())
	}
	h.last, h.logged = f.progress, h.logged+f.size()
}

// cut forgets the entries after kept, the first of which starts at at.
func (h *history) cut(kept progress, at position) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w := h.waypoints[h.waypointLocked(kept.index+1)]
	h.last, h.logged = kept, w.logged+at.offset-w.at.offset
	h.waypoints = slices.DeleteFunc(h.waypoints, func(w waypoint) bool { return w.before.index >= kept.index })
	h.terms = h.terms[:h.termLocked(kept.index)+1]
}

// termLocked returns which of terms an entry is in.
func (h *history) termLocked(index Mark) int {
	return sort.Search(len(h.terms), func(i int) bool { return h.terms[i].Index > index }) - 1
}

// waypointLocked returns the last waypoint at or before an entry.
func (h *history) waypointLocked(index Mark) int {
	return sort.Search(len(h.waypoints), func(i int) bool { return h.waypoints[i].before.index >= index }) - 1
}

func (h *history) term(index Mark) (uint64, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if index < h.base.Index || index > h.last.index {
		return 0, ErrGone
	}
	return h.terms[h.termLocked(index)].Term, nil
}

// skipHeld drops the first entries if the log has them, so that a crash cannot
// lose what it had acknowledged. It returns the index that the rest follow.
func (h *history) skipHeld(entries []Entry) (after Mark, rest []Entry) {
	base, _, _ := h.bounds()
	for after = entries[0].Index - 1; len(entries) > 0 && entries[0].Index == after+1; after, entries = after+1, entries[1:] {
		if term, err := h.term(after + 1); after >= base.Index && (err != nil || term != entries[0].Term) {
			break
		}
	}
	return after, entries
}

// bounds returns Base, Applied and Last.
func (h *history) bounds() (base, applied Point, last progress) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.base, h.applied, h.last
}

func (h *history) setApplied(p Point) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.applied = p
}

func (h *history) setKeep(after Mark) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.keep = after
}

// cursor returns one whose next entry is index.
func (h *history) cursor(c *catalog, index Mark) (*cursor, error) {
	h.mu.Lock()
	if index <= h.base.Index || index > h.last.index {
		h.mu.Unlock()
		return nil, ErrGone
	}
	w := h.waypoints[h.waypointLocked(index)]
	h.mu.Unlock()
	cur := newCursor(c, w.before, w.at)
	return cur, cur.seek(index - 1)
}

// spared returns the first segment that clean-up should leave for slow
// followers, so that at most about limit bytes are kept for them.
func (h *history) spared(limit int64) uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.keep >= h.last.index {
		return math.MaxUint64
	}
	i := sort.Search(len(h.waypoints), func(i int) bool { return h.logged-h.waypoints[i].logged <= limit })
	if i = max(i, h.waypointLocked(h.keep+1)); i == len(h.waypoints) {
		return math.MaxUint64
	}
	return h.waypoints[i].at.segment
}

// forgetSegment raises Base past the entries in a segment and those before it.
func (h *history) forgetSegment(number uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waypoints = slices.DeleteFunc(h.waypoints, func(w waypoint) bool { return w.at.segment <= number })
	if len(h.waypoints) > 0 {
		h.raiseLocked(h.waypoints[0].before.index)
	} else {
		h.raiseLocked(h.last.index)
	}
}

// giveUp is told why an entry could not be read. If that is damage and the entry
// is applied, Base rises past it, so that a snapshot is sent in its place. It
// reports whether the entry is gone.
func (h *history) giveUp(index Mark, cause error) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if errors.Is(cause, ErrCorrupt) && index <= h.applied.Index {
		h.raiseLocked(index)
	}
	return index <= h.base.Index
}

func (h *history) raiseLocked(index Mark) {
	if index > h.base.Index {
		h.terms = h.terms[h.termLocked(index):]
		h.base = Point{index, h.terms[0].Term}
	}
}
