package journal

import (
	"hash/crc32"

	"github.com/warrenmq/warren/core/store/vfs"
)

const (
	checkpointHeadBytes = 6 * 8
	rowBytes            = 8 * 8
)

// checkpointFile is what a checkpoint's name and size say.
type checkpointFile struct {
	number  uint64
	index   Mark
	segment uint64
	size    int64
}

func (c checkpointFile) name() string {
	return fileName(extCheckpoint, c.number, uint64(c.index), c.segment)
}

// checkpoint is the contents of a checkpoint file.
type checkpoint struct {
	progress
	at      position
	rows    []row // the files before at, in order of id, and then the one it is in
	records []byte
}

// row describes a file with bodies, so that start-up need not open it.
type row struct {
	number                uint64
	needed                bool // some of its bodies are live
	first, end            BodyID
	used, largest         int64
	liveBodies, liveBytes int64
}

func rowOf(s *segment, needed bool) row {
	return row{s.number, needed, s.first, s.end, s.used, s.largest, s.liveBodies, s.liveBytes}
}

func (r row) restore(s *segment) {
	if !s.packed {
		s.first, s.end = r.first, r.end
	}
	s.used, s.largest, s.liveBodies, s.liveBytes = r.used, r.largest, r.liveBodies, r.liveBytes
}

func appendWords(b []byte, words ...uint64) []byte {
	for _, w := range words {
		b = le.AppendUint64(b, w)
	}
	return b
}

func wordOf(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// words is what appendWords wrote.
type words []byte

func (w *words) next() uint64 {
	word := le.Uint64(*w)
	*w = (*w)[8:]
	return word
}

// head is all that comes before the records.
func (c *checkpoint) head() []byte {
	head := appendWords(nil, uint64(c.index), c.term, uint64(c.nextBody), c.at.segment, uint64(c.at.offset), uint64(len(c.rows)))
	for i, r := range c.rows {
		needed := wordOf(r.needed)
		if i == len(c.rows)-1 { // it is always needed, so the word is free to say more
			needed = uint64(max(c.settled, 1))
		}
		head = appendWords(head, r.number, needed, uint64(r.first), uint64(r.end),
			uint64(r.used), uint64(r.largest), uint64(r.liveBodies), uint64(r.liveBytes))
	}
	return head
}

// write durably adds the checkpoint to the directory.
func (c *checkpoint) write(dir *directory, writeAt func(vfs.File, []byte, int64) error) (checkpointFile, error) {
	head := c.head()
	file := checkpointFile{dir.newNumber(), c.index, c.at.segment, int64(len(head) + len(c.records) + 4)}
	return file, dir.publish(file.name(), func(f vfs.File) error {
		out := output{writeAt: func(p []byte, off int64) error { return writeAt(f, p, off) }}
		out.add(head)
		out.add(c.records)
		out.add(le.AppendUint32(nil, crc32.Update(checksum(head), castagnoli, c.records)))
		return out.flush()
	})
}

func decodeCheckpoint(p []byte) (*checkpoint, bool) {
	end := len(p) - 4
	if end < checkpointHeadBytes || checksum(p[:end]) != le.Uint32(p[end:]) {
		return nil, false
	}
	w := words(p[:end])
	c := &checkpoint{progress: progress{index: Mark(w.next()), term: w.next(), nextBody: BodyID(w.next())}, at: position{w.next(), int64(w.next())}}
	count := w.next()
	if count == 0 || count > uint64(len(w)/rowBytes) || c.at.offset < 0 {
		return nil, false
	}
	for range count {
		number, needed := w.next(), w.next()
		c.rows = append(c.rows, row{number, needed != 0, BodyID(w.next()), BodyID(w.next()),
			int64(w.next()), int64(w.next()), int64(w.next()), int64(w.next())})
		c.settled = BodyID(needed)
	}
	c.records = w
	return c, true
}

func plainWrite(f vfs.File, p []byte, off int64) error {
	_, err := f.WriteAt(p, off)
	return err
}
