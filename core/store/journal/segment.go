package journal

import (
	"math"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/core/store/vfs"
)

const (
	// pointBytes is the least distance between two points.
	pointBytes = 8 << 10
	// unknownSize stands for the largest body of a file that has not been scanned.
	unknownSize = math.MaxInt32
)

// position is a place in the log.
type position struct {
	segment uint64
	offset  int64
}

// segment is a file that holds bodies: a segment proper, or a pack.
type segment struct {
	number, salt uint64
	packed       bool
	first        BodyID

	loading sync.Mutex   // held while the file is opened or indexed
	held    atomic.Int32 // by this many snapshots

	// These are guarded by catalog.mu, and fixed once the log has left the segment.
	end     BodyID // it holds ids in [first, end)
	used    int64  // bytes of synced batches
	size    int64  // of the file
	largest int64  // bytes of its largest body

	// These are guarded by catalog.mu.
	points    []point
	unindexed int64 // points do not cover the bytes before this offset
	file      vfs.File
	pins      int
	lastUse   uint64
	gone      bool // from the catalog

	// These are the keeper's: what was live when it last measured, if it has.
	liveBodies, liveBytes int64
	keptAt                int64 // how many were live when damage stopped a rewrite
}

func (s *segment) name() string {
	if s.packed {
		return fileName(extPack, s.number, s.salt, uint64(s.first), uint64(s.end))
	}
	return fileName(extSegment, s.number, s.salt)
}

// before reports whether replay from the numbered segment does without s.
func (s *segment) before(number uint64) bool { return s.packed || s.number < number }

// point says where a body starts.
type point struct {
	id  BodyID
	off int64
}

// span returns the offsets between which the body starts, if it is there.
func (s *segment) span(id BodyID) (from, to int64) {
	i := sort.Search(len(s.points), func(i int) bool { return s.points[i].id > id })
	if i > 0 {
		from = s.points[i-1].off
	}
	if i < len(s.points) {
		return from, s.points[i].off
	}
	return from, s.used
}

// indexer makes points of the items that it is shown in order.
type indexer struct {
	points  []point
	next    int64 // the least offset of another point
	largest int64
}

func (x *indexer) note(it item) {
	if !it.opensBody() {
		return
	}
	x.largest = max(x.largest, it.bodyBytes())
	if it.off >= x.next {
		x.points = append(x.points, point{it.id(), it.off})
		x.next = it.off + pointBytes
	}
}

// holder returns the index of the segment whose range has id, or -1.
func holder(segments []*segment, id BodyID) int {
	i := sort.Search(len(segments), func(i int) bool { return segments[i].end > id })
	if i == len(segments) || id < segments[i].first {
		return -1
	}
	return i
}
