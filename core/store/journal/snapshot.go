package journal

import (
	"fmt"
	"io"
	"sync"
)

// Snapshot is the committed state at one moment, and the files that hold its
// bodies. Clean-up leaves those alone until Close.
type Snapshot struct {
	Point
	// Bytes is how much WriteTo writes.
	Bytes int64

	catalog  *catalog
	manifest manifest
	records  []byte
	segments []*segment
	release  func()
}

// Snapshot returns all that is committed now. Appends go on meanwhile.
func (l *Log) Snapshot() (*Snapshot, error) {
	if err := l.Err(); err != nil {
		return nil, err
	}
	return l.snapshot()
}

// Snapshot returns the state as of Applied. Appends go on meanwhile.
func (r *Replica) Snapshot() (*Snapshot, error) {
	if err := r.usable(); err != nil {
		return nil, err
	}
	return r.store.Load().snapshot()
}

func (s *store) snapshot() (*Snapshot, error) {
	k := s.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	now, err := k.sweep(s.ctx)
	if err != nil {
		return nil, fmt.Errorf("take a snapshot: %w", err)
	}
	snap := &Snapshot{
		Point: now.point(), catalog: s.catalog, records: now.records,
		manifest: manifest{progress: now.progress, recordBytes: int64(len(now.records))},
	}
	add := func(seg *segment, r row) {
		seg.held.Add(1)
		snap.segments = append(snap.segments, seg)
		snap.manifest.files = append(snap.manifest.files, shipped{r, seg.salt, seg.packed})
	}
	for _, u := range now.files {
		if !u.dead() {
			add(u.seg, rowOf(u.seg, true))
		}
	}
	add(now.current, now.currentRow())
	snap.Bytes = snap.manifest.streamBytes()
	k.snapshots.Add(1)
	snap.release = sync.OnceFunc(func() {
		for _, seg := range snap.segments {
			seg.held.Add(-1)
		}
		k.released.Add(1)
		k.snapshots.Add(-1)
	})
	return snap, nil
}

// WriteTo writes the snapshot as a stream that Receive and Restore read. It fails
// once the log has been closed, or another snapshot installed.
func (s *Snapshot) WriteTo(w io.Writer) (int64, error) {
	out := &streamWriter{w: w}
	s.manifest.write(out)
	out.section(s.records)
	buf := make([]byte, copyBytes)
	for i, seg := range s.segments {
		size := s.manifest.files[i].used
		n, err := io.CopyBuffer(out, io.NewSectionReader(segmentReader{s.catalog, seg}, 0, size), buf)
		if err != nil {
			return out.n, err
		}
		// A file that lost its end costs those bodies, as it does here, and no more.
		for ; n < size; n += copyBytes {
			clear(buf)
			_, _ = out.Write(buf[:min(size-n, copyBytes)]) // kept in out.err
		}
		out.section(nil)
	}
	return out.n, out.err
}

// Close lets clean-up have the files. It is safe to call twice.
func (s *Snapshot) Close() { s.release() }
