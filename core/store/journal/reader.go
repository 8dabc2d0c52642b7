package journal

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

const windowBytes = 32 << 10

var windows = sync.Pool{New: func() any { return new([windowBytes]byte) }}

// Reader reads committed bodies, fastest in ascending order. It serves one
// goroutine at a time.
type Reader struct {
	catalog *catalog
	log     *Log    // nil during a repair, and for a Replica
	scan    scanner // its file is set only while seg is pinned
	seg     *segment
	last    BodyID // the last body read from seg
	next    int64  // the offset after it
	served  int    // bytes returned since the window was last placed
}

// NewReader returns a Reader, which holds no buffer until it is used.
func (l *Log) NewReader() *Reader { return &Reader{catalog: l.catalog, log: l} }

// Read returns a verified copy of a body. The error wraps ErrDamaged, ErrGone or
// ErrClosed; any other is from the file system, and trying again may succeed.
func (r *Reader) Read(id BodyID) ([]byte, error) {
	body, err := r.read(id)
	// Only now, since the term may have ended, and the id been reused, during the read.
	if r.log != nil && r.log.revoked.Load() {
		return nil, fmt.Errorf("read body %d: %w", id, ErrClosed)
	}
	return body, err
}

func (r *Reader) read(id BodyID) ([]byte, error) {
	if len(r.scan.window) > 0 && id > r.last {
		if body, _, _ := r.find(id, r.next); body != nil {
			return body, nil
		}
	}
	body, err := r.load(id)
	if err != nil {
		r.Release() // damage may have been in the reading
		return nil, fmt.Errorf("read body %d: %w", id, err)
	}
	return body, nil
}

// Release gives the read-ahead window back to a pool. The Reader stays usable.
func (r *Reader) Release() {
	if w := r.scan.window; w != nil {
		windows.Put((*[windowBytes]byte)(w[:windowBytes]))
		r.scan.window = nil
	}
}

func (r *Reader) load(id BodyID) ([]byte, error) {
	p, err := r.catalog.pin(id)
	if err != nil {
		return nil, err
	}
	defer r.catalog.unpin(p.seg)

	s := &r.scan
	if s.window == nil {
		s.window = windows.Get().(*[windowBytes]byte)[:0]
	}
	if p.seg != r.seg {
		r.seg, r.last, r.next, s.window = p.seg, 0, 0, s.window[:0]
	}
	// Read on past the body only for a reader that moves forward in short steps.
	adjacent := id > r.last && p.from <= r.next+pointBytes
	s.ahead = int(min(p.to-p.from+itemHeaderBytes, pointBytes+pointBytes/2))
	if adjacent && r.served >= pointBytes/8 {
		s.ahead = windowBytes
	}
	if id > r.last {
		p.from = max(p.from, r.next)
	}
	s.file, s.salt, s.end, s.damagedAt, r.served = p.seg.file, p.seg.salt, p.used, -1, 0
	body, at, err := r.find(id, p.from)
	s.file = nil

	switch {
	case body != nil || err != nil:
		return body, err
	case at < 0 && s.damagedAt < 0 && p.seg.packed:
		return nil, ErrGone
	case at < 0:
		at = max(p.from, s.damagedAt)
	}
	return nil, fmt.Errorf("%w: %s at offset %d", ErrDamaged, r.catalog.dir.path(p.seg.name()), at)
}

// find looks for a body from off on. If that fails, at is where the body is
// damaged, or -1 if it is not there.
func (r *Reader) find(id BodyID, off int64) (body []byte, at int64, err error) {
	for {
		it, ok, err := r.scan.next(off)
		switch {
		case !ok || !it.isFrame() && it.id() > id:
			return nil, -1, err
		case it.tag == uint64(id):
			if body, off, err = r.assemble(it); body != nil {
				r.last, r.next, r.served = id, off, r.served+itemHeaderBytes+len(body)
			}
			return body, it.off, err
		}
		off = it.end()
	}
}

// assemble reads the body that it opens, and returns the offset after it. The
// body is nil if it is damaged.
func (r *Reader) assemble(it item) (body []byte, end int64, err error) {
	s := &r.scan
	if it.rest == 0 && it.size <= windowBytes/2 {
		p, ok, err := s.payload(it)
		if !ok || checksum(p) != it.sum {
			return nil, 0, err
		}
		return slices.Clone(p), it.end(), nil
	}
	if s.file == nil {
		return nil, 0, errMiss
	}
	if it.end()+int64(it.rest) > s.end {
		return nil, 0, nil
	}
	body = make([]byte, int64(it.size)+int64(it.rest))
	for rest := body; ; {
		chunk := rest[:it.size]
		have := copy(chunk, s.cached(it.payload()))
		n, err := s.read(chunk[have:], it.payload()+int64(have))
		if err != nil || have+n < len(chunk) || checksum(chunk) != it.sum {
			return nil, 0, err
		}
		if rest = rest[it.size:]; len(rest) == 0 {
			return body, it.end(), nil
		}
		if it, err = s.nextChunk(it); err != nil {
			if errors.Is(err, ErrDamaged) {
				err = nil
			}
			return nil, 0, err
		}
	}
}

// nextChunk returns the chunk after it, or ErrDamaged.
func (s *scanner) nextChunk(it item) (item, error) {
	for off := it.end(); ; {
		next, ok, err := s.next(off)
		switch {
		case err != nil:
			return item{}, err
		case ok && next.isFrame():
			off = next.end()
		case ok && next.tag == it.tag|continuedBit && int64(next.size)+int64(next.rest) == int64(it.rest):
			return next, nil
		default:
			return item{}, ErrDamaged
		}
	}
}

// ReadBody is Reader.Read for a body that this node has applied, whoever leads.
func (r *Replica) ReadBody(id BodyID) ([]byte, error) {
	r.reshaping.RLock()
	defer r.reshaping.RUnlock()
	if r.shut {
		return nil, ErrClosed
	}
	reader := Reader{catalog: r.store.Load().catalog}
	defer reader.Release()
	return reader.Read(id)
}
