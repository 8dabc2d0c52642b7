// Package scratch holds transient messages that do not fit in memory. Nothing in
// it is synced, and it is wiped at start.
//
// Messages are gathered into extents, and a full extent is written as one file:
//
//	u32 length | u32 CRC-32C | bytes, repeated
//
// A file goes when the last of its messages is released. An extent that cannot
// be written stays in memory, so a full disk loses nothing.
package scratch

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"log/slog"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/core/store/vfs"
)

// An id is a bit that the log's ids never have, an extent's number and an offset.
const (
	idFlag      = 1 << 62
	offsetBits  = 21
	extentBytes = 1 << offsetBits
	headerBytes = 8
	retryWait   = time.Second
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Holds reports whether id names a message in a scratch log.
func Holds(id journal.BodyID) bool { return id&idFlag != 0 }

func locate(id journal.BodyID) (number uint64, offset int64) {
	return uint64(id&^idFlag) >> offsetBits, int64(id & (extentBytes - 1))
}

// Log is a scratch log. It is safe for concurrent use.
type Log struct {
	fs     vfs.FS
	dir    string
	charge func(bytes int64)
	logger *slog.Logger
	dirty  atomic.Bool // Flush has something to do

	flushing sync.Mutex // taken before mu
	retry    *time.Timer
	closed   bool

	mu      sync.Mutex
	extents map[uint64]*extent
	last    uint64
	open    *extent
	full    []*extent // to be written
	dead    []*extent // to be removed
	spare   []byte
}

type extent struct {
	number uint64
	data   []byte // nil once it is on disk
	live   int
}

// Open empties dir and keeps a scratch log in it. It calls charge as the bytes
// that wait in memory to be written rise and fall.
func Open(fs vfs.FS, dir string, charge func(bytes int64), logger *slog.Logger) (*Log, error) {
	l := &Log{fs: fs, dir: dir, charge: charge, logger: logger, extents: make(map[uint64]*extent)}
	if err := fs.MkdirAll(dir); err != nil {
		return nil, err
	}
	return l, l.wipe()
}

func (l *Log) wipe() error {
	files, err := l.fs.List(l.dir)
	for _, f := range files {
		err = errors.Join(err, l.fs.Remove(filepath.Join(l.dir, f.Name)))
	}
	return err
}

// Close removes the files.
func (l *Log) Close() {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	if l.closed = true; l.retry != nil {
		l.retry.Stop()
	}
	_ = l.wipe() // the next start does it again
}

func (l *Log) path(number uint64) string {
	return filepath.Join(l.dir, strconv.FormatUint(number, 10))
}

// Append copies data into the log. It does no I/O: Flush must follow.
func (l *Log) Append(data []byte) journal.BodyID {
	sum := crc32.Checksum(data, castagnoli)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil {
		l.last++
		l.open, l.spare = &extent{number: l.last, data: l.spare}, nil
		l.extents[l.last] = l.open
	}
	e := l.open
	id := journal.BodyID(idFlag | e.number<<offsetBits | uint64(len(e.data)))
	e.data = binary.LittleEndian.AppendUint32(e.data, uint32(len(data)))
	e.data = append(binary.LittleEndian.AppendUint32(e.data, sum), data...)
	if e.live++; len(e.data) >= extentBytes {
		l.full, l.open = append(l.full, e), nil
		l.charge(int64(len(e.data)))
		l.dirty.Store(true)
	}
	return id
}

// Retain adds a holder to a message that has one. Each must call Release.
func (l *Log) Retain(id journal.BodyID) {
	number, _ := locate(id)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.extents[number].live++
}

// Release says that a message is no longer needed. Flush must follow.
func (l *Log) Release(id journal.BodyID) {
	number, _ := locate(id)
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.extents[number]
	if e.live--; e.live > 0 {
		return
	}
	if delete(l.extents, number); e == l.open {
		l.open = nil
	} else {
		l.dead = append(l.dead, e)
		l.dirty.Store(true)
	}
	if len(l.extents) == 0 {
		l.spare = nil
	}
}

// Flush writes full extents and removes dead ones. Doing that on the caller's
// time is what holds a publisher to the disk's pace.
func (l *Log) Flush() {
	if !l.dirty.Load() {
		return
	}
	l.flushing.Lock()
	defer l.flushing.Unlock()
	if !l.dirty.Swap(false) || l.closed {
		return
	}
	l.mu.Lock()
	full, dead := l.full, l.dead
	l.full, l.dead = nil, nil
	l.mu.Unlock()
	for _, e := range dead {
		if e.data == nil {
			_ = l.fs.Remove(l.path(e.number)) // the next start tries again
		}
	}
	for i, e := range full {
		if err := l.store(e); err != nil {
			l.postpone(full[i:], err)
			return
		}
	}
}

func (l *Log) store(e *extent) error {
	l.mu.Lock()
	data, wanted := e.data, e.live > 0
	l.mu.Unlock()
	if wanted {
		if err := l.write(l.path(e.number), data); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if e.data = nil; cap(data) < 2*extentBytes && len(l.extents) > 0 {
		l.spare = data[:0]
	}
	l.charge(-int64(len(data)))
	return nil
}

func (l *Log) write(path string, data []byte) error {
	f, err := l.fs.Create(path)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, 0)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = l.fs.Remove(path) // the first error is the one to tell
	}
	return err
}

func (l *Log) postpone(extents []*extent, err error) {
	l.mu.Lock()
	l.full = append(extents, l.full...)
	l.mu.Unlock()
	if l.retry != nil {
		l.retry.Reset(retryWait)
		return
	}
	l.logger.Warn("cannot move transient messages to disk; they stay in memory", "error", err)
	l.retry = time.AfterFunc(retryWait, func() {
		l.dirty.Store(true)
		l.Flush()
	})
}
