package journal

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/warrenmq/warren/core/store/vfs"
	"github.com/warrenmq/warren/internal/crashfs"
)

// metered counts the bytes that are read.
type metered struct {
	*crashfs.FS
	bytes atomic.Int64
}

type meteredFile struct {
	vfs.File
	bytes *atomic.Int64
}

func (m *metered) Open(name string) (vfs.File, error) {
	f, err := m.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return meteredFile{f, &m.bytes}, nil
}

func (f meteredFile) ReadAt(p []byte, off int64) (int, error) {
	n, err := f.File.ReadAt(p, off)
	f.bytes.Add(int64(n))
	return n, err
}

func TestReadAheadFollowsThePattern(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, _ *driver) {
		const bodies = 10_000
		meter := &metered{FS: fs}
		l := openFIFO(t, Options{Dir: dataDir, FS: meter})
		pump(t, l, bodies, 256, 500, keepAll)
		synctest.Wait()
		for _, c := range []struct{ stride, maxReads, maxBytesEach int }{
			{stride: 1, maxReads: bodies / 80, maxBytesEach: 400},
			{stride: 100, maxReads: 2 * bodies / 100, maxBytesEach: 16 << 10},
		} {
			r, reads, bytes := l.NewReader(), fs.Ops(crashfs.OpRead), meter.bytes.Load()
			for id := 1; id <= bodies; id += c.stride {
				_, err := r.Read(BodyID(id))
				must(t, err)
			}
			reads, each := fs.Ops(crashfs.OpRead)-reads, int(meter.bytes.Load()-bytes)*c.stride/bodies
			if reads > c.maxReads || each > c.maxBytesEach {
				t.Errorf("one body in %d took %d reads, and %d bytes each", c.stride, reads, each)
			}
		}
	})
}

func TestRecoverySkipsSyncedBodies(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, _ *driver) {
		const logged = 8 << 20
		pump(t, openFIFO(t, Options{Dir: dataDir, FS: fs, SegmentBytes: 512 << 10}), logged/(256<<10), 256<<10, 1, keepAll)
		synctest.Wait()
		meter := &metered{FS: fs.Kill()}
		openFIFO(t, Options{Dir: dataDir, FS: meter})
		if n := meter.bytes.Load(); n > logged/2 {
			t.Errorf("recovery read %d bytes of %d", n, logged)
		}
	})
}

func TestReadsInAnyOrderWithFewDescriptors(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		d.fill(4*maxOpenFiles, 0, 700, 2500)
		r := d.log.NewReader()
		for i := range 2000 {
			if d.rng.IntN(3) == 0 {
				r.Release()
			}
			if i%100 == 0 {
				c := d.log.catalog
				c.mu.Lock()
				for evict(c.indexed, c.dropPointsLocked) {
				}
				c.mu.Unlock()
				d.fill(1, 50)
			}
			e := d.state()[1+d.rng.Uint64N(d.lastKey)]
			if body, err := r.Read(e.body); err != nil || checksum(body) != e.sum {
				t.Fatalf("body %d is wrong: %v", e.body, err)
			}
		}
		if n := fs.OpenFiles(); n > maxOpenFiles+2 {
			t.Errorf("%d files are open", n)
		}
		for _, id := range []BodyID{0, d.lastBody + 1} {
			if _, err := r.Read(id); !errors.Is(err, ErrGone) {
				t.Errorf("Read(%d) = %v, want ErrGone", id, err)
			}
		}
	})
}

func TestASegmentOutlivesItsReader(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		d.fill(20, 500)
		p, err := d.log.catalog.pin(1)
		must(t, err)
		d.commit(change{deletes: d.keys()})
		idle()
		path := d.log.dir.path(p.seg.name())
		pinned := fs.Contents(path) != nil
		d.log.catalog.unpin(p.seg)
		synctest.Wait()
		if !pinned || fs.Contents(path) != nil {
			t.Errorf("the segment is there while it is read: %v; and afterwards: %v", pinned, fs.Contents(path) != nil)
		}
	})
}
