// Package crashfs is an in-memory vfs.FS for tests, which can lose power, fail
// an operation, fill up and flip a bit.
//
// It keeps what a program sees apart from what is on the disk. Only Sync and
// SyncDir move the first to the second for certain; Crash moves a random part.
// Like Windows, it refuses to rename or remove an open file. It starts no
// goroutine and reads no clock, so it works inside testing/synctest.
package crashfs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"

	"github.com/warrenmq/warren/core/store/vfs"
)

var (
	// ErrCrashed is what every operation returns once the FS has crashed.
	ErrCrashed = errors.New("crashfs: crashed")
	// ErrInjected is what the operation chosen by FailAt returns.
	ErrInjected = errors.New("crashfs: injected failure")
)

// Op is a kind of operation.
type Op string

// The operations that are counted and can be made to fail.
const (
	OpOpen     Op = "open"
	OpCreate   Op = "create"
	OpRename   Op = "rename"
	OpRemove   Op = "remove"
	OpList     Op = "list"
	OpMkdir    Op = "mkdir"
	OpSyncDir  Op = "syncdir"
	OpLock     Op = "lock"
	OpRead     Op = "read"
	OpWrite    Op = "write"
	OpSync     Op = "sync"
	OpTruncate Op = "truncate"
	OpAllocate Op = "allocate"
)

// FS is the file system. Use New.
type FS struct {
	mu       sync.Mutex
	files    map[string]*inode // what a program sees
	durable  map[string]*inode // the names on the disk
	unsynced []move            // what turns durable into files, in order
	dirs     map[string]bool
	locks    map[string]bool
	capacity int64
	used     int64
	handles  int

	ops, crashAt, failAt int
	counts               map[Op]int
	hook                 func(Op, string) error
	crashed              bool
	beforeSync           func(name string) error
}

var _ vfs.FS = (*FS)(nil)

// move is a change of name. A creation has no from, and a removal no to.
type move struct {
	from, to string
	node     *inode
}

func (m move) apply(names map[string]*inode) {
	if m.from != "" {
		maps.DeleteFunc(names, func(_ string, n *inode) bool { return n == m.node })
	}
	if m.to != "" {
		names[m.to] = m.node
	}
}

// New returns an empty file system with a capacity of 1 TiB.
func New() *FS {
	return &FS{
		files: map[string]*inode{}, durable: map[string]*inode{},
		dirs: map[string]bool{}, locks: map[string]bool{}, counts: map[Op]int{},
		capacity: 1 << 40,
	}
}

// Crash cuts the power. It returns a new FS with what was synced and a part of
// the rest, chosen by seed. Every later operation on f fails.
func (f *FS) Crash(seed uint64) *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	rng := rand.New(rand.NewPCG(seed, 0))
	odds := []float64{0, 0.5, 0.5, 0.9, 1}
	nameOdds, dataOdds := odds[rng.IntN(len(odds))], odds[rng.IntN(len(odds))]

	names := maps.Clone(f.durable)
	for _, m := range f.unsynced {
		if rng.Float64() < nameOdds {
			m.apply(names)
		}
	}
	next := f.successor()
	for _, name := range slices.Sorted(maps.Keys(names)) {
		node := names[name].afterCrash(rng, dataOdds)
		next.files[name], next.durable[name] = node, node
		next.used += int64(len(node.data))
	}
	return next
}

// Kill ends the process but not the machine. It returns a new FS that shows all
// that f did, with the unsynced part still unsynced, and no lock or open file.
// Every later operation on f fails.
func (f *FS) Kill() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	copies := map[*inode]*inode{}
	copyOf := func(n *inode) *inode {
		if copies[n] == nil {
			copies[n] = n.clone()
		}
		return copies[n]
	}
	next := f.successor()
	next.used = f.used
	for name, n := range f.files {
		next.files[name] = copyOf(n)
	}
	for name, n := range f.durable {
		next.durable[name] = copyOf(n)
	}
	for _, m := range f.unsynced {
		next.unsynced = append(next.unsynced, move{m.from, m.to, copyOf(m.node)})
	}
	return next
}

func (f *FS) successor() *FS {
	f.crashed = true
	next := New()
	next.dirs, next.capacity = maps.Clone(f.dirs), f.capacity
	return next
}

// CrashAt makes the nth operation from now, counting from 1, and all after it
// fail without effect. Follow it with Crash or Kill.
func (f *FS) CrashAt(n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.crashAt = f.ops + n
}

// FailAt makes only the nth operation from now fail. A failed write is half
// done. A failed sync drops the dirty sectors, which stay readable, as on Linux.
func (f *FS) FailAt(n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failAt = f.ops + n
}

// FailIf has hook decide on each operation: an error fails it as FailAt would.
// The hook runs under the FS's lock, so it must not block or use the FS. A nil
// hook removes it.
func (f *FS) FailIf(hook func(op Op, name string) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

// BeforeSync has hook called before each Sync of a file, with no lock held, so it
// may block as a slow disk would. An error fails the Sync. A nil hook removes it.
func (f *FS) BeforeSync(hook func(name string) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.beforeSync = hook
}

// Ops returns how many operations were tried, of the given kinds or else of all.
func (f *FS) Ops(kinds ...Op) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(kinds) == 0 {
		return f.ops
	}
	n := 0
	for _, kind := range kinds {
		n += f.counts[kind]
	}
	return n
}

// SetCapacity sets how many bytes all files may hold together. Growth past it
// fails with ENOSPC. It may be less than Used.
func (f *FS) SetCapacity(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.capacity = bytes
}

// Used returns the sum of all file sizes.
func (f *FS) Used() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.used
}

// OpenFiles returns how many files are open.
func (f *FS) OpenFiles() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.handles
}

// Contents returns a copy of the named file, or nil. It is not an operation.
func (f *FS) Contents(name string) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n := f.files[filepath.Clean(name)]; n != nil {
		return slices.Clone(n.data)
	}
	return nil
}

// FlipBit inverts a bit, 0 to 7, of the byte at offset, on the disk too.
func (f *FS) FlipBit(name string, offset int64, bit uint) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.files[filepath.Clean(name)]
	if n == nil || offset >= int64(len(n.data)) {
		return fmt.Errorf("flip a bit at offset %d of %s: %w", offset, name, fs.ErrNotExist)
	}
	n.data[offset] ^= 1 << bit
	if offset < int64(len(n.disk)) {
		n.disk[offset] ^= 1 << bit
	}
	return nil
}

// beginLocked counts an operation and decides whether it fails.
func (f *FS) beginLocked(op Op, name string) error {
	f.ops++
	f.counts[op]++
	f.crashed = f.crashed || f.ops == f.crashAt
	switch {
	case f.crashed:
		return pathError(op, name, ErrCrashed)
	case f.ops == f.failAt:
		return pathError(op, name, ErrInjected)
	case f.hook != nil:
		return pathError(op, name, f.hook(op, name))
	}
	return nil
}

func pathError(op Op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(op), Path: name, Err: err}
}
