package scratch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/warrenmq/warren/core/store/journal"
)

const windowBytes = 64 << 10

// Reader reads messages, keeping what follows each in case it is wanted next. It
// is for one goroutine at a time.
type Reader struct {
	log    *Log
	number uint64 // of the extent that window is from
	offset int64
	window []byte
}

// NewReader returns a Reader that holds no buffer until it is used.
func (l *Log) NewReader() *Reader { return &Reader{log: l} }

// Read returns a copy of a message that has not been released. If its file was
// changed or removed, the error wraps journal.ErrDamaged.
func (r *Reader) Read(id journal.BodyID) ([]byte, error) {
	number, offset := locate(id)
	if at := offset - r.offset; number == r.number && at >= 0 && at < int64(len(r.window)) {
		if data, ok := cut(r.window[at:]); ok {
			return bytes.Clone(data), nil
		}
	}
	if data, ok := r.log.readBuffered(number, offset); ok {
		return data, nil
	}
	data, err := r.readFile(number, offset)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %s at offset %d", journal.ErrDamaged, r.log.path(number), offset)
	}
	return data, err
}

// cut returns the message that buf starts with, if it is whole and intact.
func cut(buf []byte) ([]byte, bool) {
	if len(buf) < headerBytes {
		return nil, false
	}
	size, rest := int64(binary.LittleEndian.Uint32(buf)), buf[headerBytes:]
	if size > int64(len(rest)) {
		return nil, false
	}
	return rest[:size], crc32.Checksum(rest[:size], castagnoli) == binary.LittleEndian.Uint32(buf[4:])
}

func (l *Log) readBuffered(number uint64, offset int64) ([]byte, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.extents[number]
	if e == nil || e.data == nil {
		return nil, false
	}
	data, ok := cut(e.data[offset:])
	return bytes.Clone(data), ok
}

// readFile returns io.EOF if the file does not hold an intact message there.
func (r *Reader) readFile(number uint64, offset int64) ([]byte, error) {
	f, err := r.log.fs.Open(r.log.path(number))
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if r.window == nil {
		r.window = make([]byte, windowBytes)
	}
	n, err := f.ReadAt(r.window[:windowBytes], offset)
	r.number, r.offset, r.window = number, offset, r.window[:n]
	if data, ok := cut(r.window); ok {
		return bytes.Clone(data), nil
	}
	if err != nil {
		return nil, err
	}
	fileSize, err := f.Size()
	if err != nil {
		return nil, err
	}
	large := make([]byte, min(headerBytes+int64(binary.LittleEndian.Uint32(r.window)), fileSize-offset))
	if _, err := f.ReadAt(large, offset); err != nil {
		return nil, err
	}
	if data, ok := cut(large); ok {
		return data, nil
	}
	return nil, io.EOF
}
