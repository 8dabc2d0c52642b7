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

// write durably adds the checkpoint to the directory.
func (c *checkpoint) write(dir *directory, writeAt func(vfs.File, []byte, int64) error) (checkpointFile, error) {
	head := appendWords(nil, uint64(c.index), c.term, uint64(c.nextBody), c.at.segment, uint64(c.at.offset), uint64(len(c.rows)))
	for _, r := range c.rows {
		var needed uint64
		if r.needed {
			needed = 1
		}
		head = appendWords(head, r.number, needed, uint64(r.first), uint64(r.end),
			uint64(r.used), uint64(r.largest), uint64(r.liveBodies), uint64(r.liveBytes))
	}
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
	p = p[:end]
	word := func() uint64 {
		w := le.Uint64(p)
		p = p[8:]
		return w
	}
	c := &checkpoint{progress: progress{Mark(word()), word(), BodyID(word())}, at: position{word(), int64(word())}}
	count := word()
	if count == 0 || count > uint64(len(p)/rowBytes) || c.at.offset < 0 {
		return nil, false
	}
	for range count {
		c.rows = append(c.rows, row{word(), word() != 0, BodyID(word()), BodyID(word()),
			int64(word()), int64(word()), int64(word()), int64(word())})
	}
	c.records = p
	return c, true
}

func plainWrite(f vfs.File, p []byte, off int64) error {
	_, err := f.WriteAt(p, off)
	return err
}
