package journal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"
)

const (
	streamMagic     = "warren snapshot\n"
	streamHeadBytes = len(streamMagic) + 7*8
	shippedBytes    = 6 * 8
	sumBytes        = 4
	copyBytes       = 256 << 10
	// maxStreamBytes is more than any disk, and keeps sums of sizes from overflowing.
	maxStreamBytes = 1 << 60
)

var (
	errForeign   = errors.New("this is not a warren snapshot")
	errTruncated = errors.New("the snapshot is cut short")
	errMangled   = errors.New("the snapshot is damaged")
)

// manifest is what a snapshot's stream starts with. It holds no names.
type manifest struct {
	progress
	recordBytes int64
	files       []shipped // in order of id; the log goes on in the last
}

// shipped is a file in a snapshot, of which the used bytes are sent.
type shipped struct {
	row
	salt   uint64
	packed bool
}

func (m *manifest) streamBytes() int64 {
	n := int64(streamHeadBytes) + m.recordBytes + 3*sumBytes
	for _, f := range m.files {
		n += shippedBytes + f.used + sumBytes
	}
	return n
}

func (m *manifest) write(out *streamWriter) {
	out.section(appendWords([]byte(streamMagic), formatVersion,
		uint64(m.index), m.term, uint64(m.nextBody), uint64(m.settled), uint64(m.recordBytes), uint64(len(m.files))))
	var rows []byte
	for _, f := range m.files {
		rows = appendWords(rows, wordOf(f.packed), f.salt, uint64(f.first), uint64(f.end), uint64(f.used), uint64(f.largest))
	}
	out.section(rows)
}

func readManifest(in *streamReader) (*manifest, error) {
	head := make([]byte, streamHeadBytes)
	err := in.fill(head[:len(streamMagic)])
	if !strings.HasPrefix(streamMagic, string(head[:in.n])) || in.n == 0 && errors.Is(err, errTruncated) {
		return nil, errForeign
	}
	if err == nil {
		err = in.fill(head[len(streamMagic):])
	}
	if err == nil {
		err = in.endSection()
	}
	if err != nil {
		return nil, err
	}
	w := words(head[len(streamMagic):])
	if version := w.next(); version != formatVersion {
		return nil, fmt.Errorf("the snapshot has format version %d, but this warren reads only version %d: run a newer warren", version, formatVersion)
	}
	m := &manifest{progress: progress{Mark(w.next()), w.next(), BodyID(w.next()), BodyID(w.next())}, recordBytes: int64(w.next())}
	for range w.next() {
		if err := in.fill(head[:shippedBytes]); err != nil {
			return nil, err
		}
		w := words(head)
		m.files = append(m.files, shipped{packed: w.next() != 0, salt: w.next(), row: row{
			needed: true, first: BodyID(w.next()), end: BodyID(w.next()), used: int64(w.next()), largest: int64(w.next()),
		}})
	}
	if err := in.endSection(); err != nil {
		return nil, err
	}
	if !m.consistent() {
		return nil, fmt.Errorf("%w: its list of files makes no sense", errMangled)
	}
	in.total = m.streamBytes()
	return m, nil
}

func (m *manifest) consistent() bool {
	next, room := BodyID(1), maxStreamBytes-m.recordBytes
	for _, f := range m.files {
		if f.first < next || f.end < f.first || f.used < 0 || f.used > room || f.largest < 0 {
			return false
		}
		next, room = f.end, room-f.used
	}
	return len(m.files) > 0 && !m.files[len(m.files)-1].packed && m.recordBytes >= 0 && m.index < continuedBit &&
		next == m.nextBody && next < continuedBit && m.settled >= 1 && m.settled <= next
}

// streamWriter writes sections, each followed by the checksum of the whole stream
// but for the checksums. The first error sticks.
type streamWriter struct {
	w   io.Writer
	n   int64
	sum uint32
	err error
}

func (s *streamWriter) Write(p []byte) (int, error) {
	s.sum = crc32.Update(s.sum, castagnoli, p)
	return s.send(p)
}

func (s *streamWriter) send(p []byte) (n int, _ error) {
	if s.err == nil && len(p) > 0 {
		n, s.err = s.w.Write(p)
		s.n += int64(n)
	}
	return n, s.err
}

// section writes the rest of a section, and ends it.
func (s *streamWriter) section(p []byte) {
	_, _ = s.Write(p) // kept in s.err
	_, _ = s.send(le.AppendUint32(nil, s.sum))
}

// streamReader undoes streamWriter. It never reads past the stream's end.
type streamReader struct {
	r        io.Reader
	n, total int64 // total is 0 until the manifest has been read
	verified int64
	sum      uint32
	buf      []byte
}

func (s *streamReader) fill(p []byte) error {
	n, err := io.ReadFull(s.r, p)
	s.n, s.sum = s.n+int64(n), crc32.Update(s.sum, castagnoli, p[:n])
	switch {
	case err == nil:
		return nil
	case !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("read the snapshot: %w", err)
	case s.total > 0:
		return fmt.Errorf("%w: it ends after %d of %d bytes", errTruncated, s.n, s.total)
	}
	return fmt.Errorf("%w: it ends after %d bytes", errTruncated, s.n)
}

func (s *streamReader) endSection() error {
	want, got := s.sum, make([]byte, sumBytes)
	if err := s.fill(got); err != nil {
		return err
	}
	if le.Uint32(got) != want {
		return fmt.Errorf("%w: bytes %d to %d fail their checksum", errMangled, s.verified, s.n)
	}
	s.sum, s.verified = want, s.n
	return nil
}

// section passes on a section of known size in pieces, and then verifies it.
func (s *streamReader) section(size int64, take func([]byte) error) error {
	if want := min(size, copyBytes); int64(len(s.buf)) < want {
		s.buf = make([]byte, want)
	}
	for size > 0 {
		p := s.buf[:min(size, copyBytes)]
		if err := s.fill(p); err != nil {
			return err
		}
		if err := take(p); err != nil {
			return err
		}
		size -= int64(len(p))
	}
	return s.endSection()
}
