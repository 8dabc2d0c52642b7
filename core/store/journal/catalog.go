package journal

import (
	"slices"
	"sync"
	"sync/atomic"
)

const (
	maxOpenFiles = 32        // for reading, besides those in the middle of a read
	maxPoints    = 256 << 10 // 4 MiB, which map 2 GiB of small bodies
)

// catalog knows which file holds which bodies, and caches descriptors and points.
type catalog struct {
	dir    *directory
	stored atomic.Int64 // the sum of used

	mu       sync.Mutex
	unpinned sync.Cond
	segments []*segment // in order of id; the log is writing to the last
	opened   []*segment
	indexed  []*segment
	points   int
	clock    uint64
	closed   bool
}

func newCatalog(dir *directory, segments []*segment) *catalog {
	c := &catalog{dir: dir, segments: segments}
	c.unpinned.L = &c.mu
	for _, s := range segments {
		s.unindexed = s.used
		c.stored.Add(s.used)
	}
	return c
}

// place is where to look for a body. Its segment stays until unpin.
type place struct {
	seg      *segment
	from, to int64 // the body starts in this range
	used     int64
}

func (c *catalog) pin(id BodyID) (place, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return place{}, ErrClosed
	}
	i := holder(c.segments, id)
	if i < 0 {
		return place{}, ErrGone
	}
	s := c.segments[i]
	if err := c.pinLocked(s, id); err != nil {
		return place{}, err
	}
	from, to := s.span(id)
	return place{s, from, to, s.used}, nil
}

// pinFile keeps s.file open until unpin.
func (c *catalog) pinFile(s *segment) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return ErrClosed
	case s.gone:
		return ErrGone
	}
	return c.pinLocked(s, 0)
}

// pinLocked also indexes s as far as id, unless that is 0.
func (c *catalog) pinLocked(s *segment, id BodyID) error {
	s.pins++
	c.clock++
	s.lastUse = c.clock
	for s.file == nil || s.lacksPointLocked(id) {
		c.mu.Unlock()
		err := c.load(s, id)
		c.mu.Lock()
		if err != nil {
			c.unpinLocked(s)
			return err
		}
	}
	return nil
}

func (s *segment) lacksPointLocked(id BodyID) bool {
	return id != 0 && s.unindexed > 0 && (len(s.points) == 0 || id < s.points[0].id)
}

func (c *catalog) unpin(s *segment) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unpinLocked(s)
}

func (c *catalog) unpinLocked(s *segment) {
	if s.pins--; s.pins == 0 {
		c.unpinned.Broadcast()
	}
}

// load opens a pinned segment, and indexes it if finding id takes that.
func (c *catalog) load(s *segment, id BodyID) error {
	s.loading.Lock()
	defer s.loading.Unlock()
	c.mu.Lock()
	file, lacks, unindexed := s.file, s.lacksPointLocked(id), s.unindexed
	c.mu.Unlock()

	if file == nil {
		var err error
		if file, err = c.dir.open(s.name()); err != nil {
			return err
		}
		c.mu.Lock()
		s.file, c.opened = file, append(c.opened, s)
		for len(c.opened) > maxOpenFiles && evict(c.opened, c.closeFileLocked) {
		}
		c.mu.Unlock()
	}
	if !lacks {
		return nil
	}
	var x indexer
	if err := newScanner(file, s.salt, unindexed).each(func(it item) error { x.note(it); return nil }); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setPointsLocked(s, slices.Concat(x.points, s.points))
	s.unindexed = 0
	return nil
}

// evict calls drop on the least recently used of list that is not pinned, if any.
func evict(list []*segment, drop func(*segment)) bool {
	var oldest *segment
	for _, s := range list {
		if s.pins == 0 && (oldest == nil || s.lastUse < oldest.lastUse) {
			oldest = s
		}
	}
	if oldest != nil {
		drop(oldest)
	}
	return oldest != nil
}

func without(list []*segment, s *segment) []*segment {
	return slices.DeleteFunc(list, func(o *segment) bool { return o == s })
}

func (c *catalog) closeFileLocked(s *segment) {
	if s.file != nil {
		_ = s.file.Close() // only read from
		s.file, c.opened = nil, without(c.opened, s)
	}
}

func (c *catalog) dropPointsLocked(s *segment) {
	if len(s.points) > 0 {
		c.points -= len(s.points)
		c.indexed = without(c.indexed, s)
	}
	s.points, s.unindexed = nil, s.used
}

// setPointsLocked gives s more points than it had.
func (c *catalog) setPointsLocked(s *segment, points []point) {
	if len(s.points) == 0 && len(points) > 0 {
		c.indexed = append(c.indexed, s)
	}
	c.points += len(points) - len(s.points)
	s.points = points
	for c.points > maxPoints && evict(c.indexed, c.dropPointsLocked) {
	}
}

// extend makes the bodies that were just synced to s readable.
func (c *catalog) extend(s *segment, used int64, end BodyID, x *indexer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stored.Add(used - s.used)
	c.clock++
	s.used, s.end, s.size = used, end, max(s.size, used)
	s.largest, s.lastUse = max(s.largest, x.largest), c.clock
	c.setPointsLocked(s, append(s.points, x.points...))
	x.points = x.points[:0]
}

// add appends the segment that the log has moved on to.
func (c *catalog) add(s *segment) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.segments = append(c.segments, s)
}

// replace swaps segments for one that covers them, or for none if it is nil.
// When it returns nobody reads the old ones, and their files are closed.
func (c *catalog) replace(old []*segment, with *segment) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range old {
		s.gone = true
	}
	if with != nil {
		c.segments[slices.Index(c.segments, old[0])] = with
		with.unindexed = with.used
		c.stored.Add(with.used)
	}
	c.segments = slices.DeleteFunc(c.segments, func(s *segment) bool { return s.gone })
	for _, s := range old {
		c.releaseLocked(s)
		c.stored.Add(-s.used)
	}
}

// shorten ends s at used, and forgets where its bodies were.
func (c *catalog) shorten(s *segment, used int64, end BodyID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stored.Add(used - s.used)
	s.used, s.end = used, end
	c.releaseLocked(s)
}

func (c *catalog) releaseLocked(s *segment) {
	for s.pins > 0 {
		c.unpinned.Wait()
	}
	c.closeFileLocked(s)
	c.dropPointsLocked(s)
}

// locateLocked returns which segment at is in. A position at the end of a finished
// segment, or in one that is gone, counts as the start of the next.
func (c *catalog) locateLocked(at position) (int, position) {
	i := len(c.segments) - 1
	for i > 0 && !c.segments[i-1].before(at.segment) {
		i--
	}
	for {
		if s := c.segments[i]; s.number != at.segment {
			at = position{segment: s.number}
		}
		if i+1 == len(c.segments) || at.offset != c.segments[i].used {
			return i, at
		}
		i++
	}
}

// locate returns the segment that at is in, and how much of it is synced.
func (c *catalog) locate(at position) (*segment, position, int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, at := c.locateLocked(at)
	return c.segments[i], at, c.segments[i].used
}

// split returns the segments that lie wholly before at, and the one it is in.
func (c *catalog) split(at position) ([]*segment, *segment, position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, at := c.locateLocked(at)
	return slices.Clone(c.segments[:i]), c.segments[i], at
}

func (c *catalog) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, s := range c.segments {
		c.releaseLocked(s)
	}
}
