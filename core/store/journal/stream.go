package journal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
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
