package journal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"syscall"

	"github.com/warrenmq/warren/core/store/vfs"
)

// stagedSyncBytes is how much of a staged file may be unsynced, so that the log's
// own syncs do not wait behind much more.
const stagedSyncBytes = 16 << 20

// Received is a snapshot that is verified and on the disk, in temporary files. It
// is for one Install or Discard.
type Received struct {
	Point
	dir     *directory
	numbers numberRange // of the names that its files will have
	files   []staged
}

type staged struct{ temp, name string }

// Receive reads one snapshot's stream, and nothing past its end. The Replica goes
// on working, and is not changed.
func (r *Replica) Receive(stream io.Reader) (*Received, error) {
	if err := r.usable(); err != nil {
		return nil, err
	}
	in := &streamReader{r: stream}
	m, err := readManifest(in)
	if err != nil {
		return nil, err
	}
	return stage(r.dir, m, in)
}

// Discard removes the files. After Install it does nothing.
func (x *Received) Discard() {
	for _, f := range x.files {
		_ = x.dir.remove(f.temp) // or else at the next start
	}
	x.files = nil
}

// Restore makes a single node's log out of a snapshot, which may be a cluster's,
// in a directory that holds no log. If the snapshot is refused, none of it stays.
func Restore(opts Options, snapshot io.Reader) (err error) {
	in := &streamReader{r: snapshot}
	m, err := readManifest(in)
	if err != nil {
		return err
	}
	m.term = 0
	_, dir, err := claim(opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.lock.Close()) }()
	files, err := dir.list()
	if err != nil {
		return err
	}
	if !files.unused() {
		return fmt.Errorf("%s already holds warren data: restore into a new directory", dir.root)
	}
	if err := dir.removeAll(files.temps); err != nil {
		return err
	}
	x, err := stage(dir, m, in)
	if err != nil {
		return err
	}
	// A reader with a checksum of its own gives its verdict only at the end.
	if _, err := io.Copy(io.Discard, snapshot); err != nil {
		x.Discard()
		return fmt.Errorf("the snapshot is cut short or damaged: %w", err)
	}
	if err := x.install(); err != nil {
		return errors.Join(err, dir.settleInstall())
	}
	return nil
}

// stage writes the rest of the stream as two checkpoints and their files, under
// numbers of this directory's.
func stage(dir *directory, m *manifest, in *streamReader) (*Received, error) {
	need := m.streamBytes() + m.recordBytes
	if free, err := dir.fs.Free(dir.root); err == nil && free < need {
		return nil, fmt.Errorf("the snapshot needs %d bytes, and %s has %d free: %w", need, dir.root, free, syscall.ENOSPC)
	}
	x := &Received{Point: m.point(), dir: dir, numbers: dir.newNumbers(uint64(len(m.files)) + 2)}
	c := checkpoint{progress: m.progress}
	for i, f := range m.files {
		f.number = x.numbers.first + uint64(i)
		c.rows, c.at = append(c.rows, f.row), position{f.number, f.used}
	}
	err := x.stageCheckpoints(&c, m.recordBytes, in)
	for i := 0; i < len(m.files) && err == nil; i++ {
		f := m.files[i]
		seg := segment{number: c.rows[i].number, salt: f.salt, packed: f.packed, first: f.first, end: f.end}
		err = x.create(seg.name(), func(write func([]byte) error) error { return in.section(f.used, write) })
	}
	if err != nil {
		x.Discard()
		return nil, err
	}
	return x, nil
}

func (x *Received) stageCheckpoints(c *checkpoint, recordBytes int64, in *streamReader) error {
	name := func(number uint64) string {
		return checkpointFile{number: number, index: c.index, segment: c.at.segment}.name()
	}
	return x.create(name(x.numbers.end-2), func(older func([]byte) error) error {
		return x.create(name(x.numbers.end-1), func(newer func([]byte) error) error {
			var sum uint32
			both := func(p []byte) error {
				sum = crc32.Update(sum, castagnoli, p)
				return errors.Join(older(p), newer(p))
			}
			if err := both(c.head()); err != nil {
				return err
			}
			if err := in.section(recordBytes, both); err != nil {
				return err
			}
			return both(le.AppendUint32(nil, sum))
		})
	})
}

// create stages a file, whose contents fill writes in order.
func (x *Received) create(name string, fill func(write func([]byte) error) error) error {
	temp := fileName(extTemp, x.dir.newNumber())
	x.files = append(x.files, staged{temp, name})
	return x.dir.create(temp, func(f vfs.File) error {
		var off, synced int64
		return fill(func(p []byte) error {
			err := plainWrite(f, p, off)
			if off += int64(len(p)); err == nil && off-synced >= stagedSyncBytes {
				synced, err = off, f.Sync()
			}
			return err
		})
	})
}
