package journal

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// scanBytes is the window of a scanner that goes through a whole file.
const scanBytes = 64 << 10

// errMiss is what a scanner with no file returns when its window is not enough.
var errMiss = errors.New("not in the window")

// scanner reads the items of one file through a window. Its methods return
// errors only for I/O; what is damaged or absent is "not ok".
type scanner struct {
	file io.ReaderAt
	salt uint64
	end  int64 // nothing is read from here on

	window []byte
	base   int64 // the offset of the window
	ahead  int   // how much to read on a miss, at most cap(window)
	big    []byte

	damagedAt int64 // where next first passed over something, or -1
}

func newScanner(file io.ReaderAt, salt uint64, end int64) *scanner {
	n := int(min(scanBytes, max(end, itemHeaderBytes)))
	return &scanner{file: file, salt: salt, end: end, window: make([]byte, 0, n), ahead: n, damagedAt: -1}
}

// cached returns the bytes from off on that are in the window.
func (s *scanner) cached(off int64) []byte {
	if at := off - s.base; at >= 0 && at <= int64(len(s.window)) {
		return s.window[at:]
	}
	return nil
}

// peek returns n or more bytes at off, valid until the next call, or fewer if the file ends.
func (s *scanner) peek(off int64, n int) ([]byte, error) {
	if p := s.cached(off); len(p) >= n {
		return p, nil
	}
	if n > cap(s.window) {
		s.big = slices.Grow(s.big[:0], n)[:n]
		got, err := s.read(s.big, off)
		return s.big[:got], err
	}
	if s.file == nil {
		return nil, errMiss
	}
	got, err := s.read(s.window[:max(n, s.ahead)], off)
	s.window, s.base = s.window[:got], off
	return s.window, err
}

// read bypasses the window. Meeting the end is no error.
func (s *scanner) read(p []byte, off int64) (int, error) {
	if s.file == nil {
		return 0, errMiss
	}
	if off >= s.end {
		return 0, nil
	}
	n, err := s.file.ReadAt(p[:min(int64(len(p)), s.end-off)], off)
	if errors.Is(err, io.EOF) {
		return n, nil
	}
	return n, err
}

// itemAt returns the item whose header is at off.
func (s *scanner) itemAt(off int64) (it item, ok bool, err error) {
	p, err := s.peek(off, itemHeaderBytes)
	if err != nil || len(p) < itemHeaderBytes || !isStamped(p, s.salt, off) {
		return item{}, false, err
	}
	return decodeItem(p, off), true, nil
}

// next returns the first item at or after off, passing over damage.
func (s *scanner) next(off int64) (it item, ok bool, err error) {
	for ; ; off++ {
		p, err := s.peek(off, itemHeaderBytes)
		if err != nil {
			return item{}, false, err
		}
		whole := len(p) >= itemHeaderBytes
		if whole && isStamped(p, s.salt, off) {
			return decodeItem(p, off), true, nil
		}
		if s.damagedAt < 0 && off < s.end {
			s.damagedAt = off
		}
		if !whole {
			return item{}, false, nil
		}
	}
}

// each visits every intact header in the file.
func (s *scanner) each(visit func(item) error) error {
	for off := int64(0); ; {
		it, ok, err := s.next(off)
		if !ok {
			return err
		}
		if err := visit(it); err != nil {
			return err
		}
		off = it.end()
	}
}

// payload returns the unverified payload of it, valid until the next call.
func (s *scanner) payload(it item) (p []byte, ok bool, err error) {
	if it.end() > s.end {
		return nil, false, nil
	}
	p, err = s.peek(it.payload(), int(it.size))
	if err != nil || len(p) < int(it.size) {
		return nil, false, err
	}
	return p[:it.size], true, nil
}

// frameAt returns the frame at off. Its records are valid until the next call.
func (s *scanner) frameAt(off int64) (f frame, ok bool, err error) {
	it, ok, err := s.itemAt(off)
	if !ok || !it.isFrame() {
		return frame{}, false, err
	}
	p, ok, err := s.payload(it)
	if !ok {
		return frame{}, false, err
	}
	f, ok = decodeFrame(it, p)
	return f, ok, nil
}

// nextFrame returns the first intact frame at or after off. It searches for the
// tag, which is far quicker than next over megabytes of stale bytes.
func (s *scanner) nextFrame(off int64) (f frame, at int64, ok bool, err error) {
	tag := le.AppendUint64(nil, frameTag)
	for {
		p, err := s.peek(off, itemHeaderBytes)
		if err != nil || len(p) < itemHeaderBytes {
			return frame{}, 0, false, err
		}
		i := bytes.Index(p, tag)
		if i < 0 {
			off += int64(len(p) - len(tag) + 1)
			continue
		}
		off += int64(i)
		if f, ok, err := s.frameAt(off); ok || err != nil {
			return f, off, ok, err
		}
		off++
	}
}

// intact reports whether [from, to) is nothing but whole items with good checksums.
func (s *scanner) intact(from, to int64) (bool, error) {
	for from < to {
		it, ok, err := s.itemAt(from)
		if !ok {
			return false, err
		}
		if p, ok, err := s.payload(it); !ok || checksum(p) != it.sum {
			return false, err
		}
		from = it.end()
	}
	return from == to, nil
}
