package crashfs

import (
	"cmp"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"syscall"
)

// sectorBytes is how much reaches the disk whole or not at all.
const sectorBytes = 512

type inode struct {
	data     []byte // what reads see
	disk     []byte
	dirty    []span // written since the last sync
	shortest int    // the least size since the last sync; the disk past it is stale
	handles  int
}

// span is a run of sectors.
type span struct{ first, end int }

func (n *inode) clone() *inode {
	return &inode{data: slices.Clone(n.data), disk: slices.Clone(n.disk), dirty: slices.Clone(n.dirty), shortest: n.shortest}
}

func (n *inode) write(p []byte, off int) {
	if len(p) > 0 {
		copy(n.data[off:], p)
		n.dirty = append(n.dirty, span{off / sectorBytes, (off + len(p) + sectorBytes - 1) / sectorBytes})
	}
}

// flush copies the dirty sectors that keep chooses to disk.
func (n *inode) flush(disk []byte, keep func() bool) {
	size := min(len(disk), len(n.data))
	for _, s := range n.dirty {
		for at := s.first * sectorBytes; at < min(s.end*sectorBytes, size); at += sectorBytes {
			if keep() {
				copy(disk[at:], n.data[at:min(at+sectorBytes, size)])
			}
		}
	}
}

func (n *inode) sync() {
	n.disk = resize(n.disk[:n.shortest], len(n.data))
	n.flush(n.disk, func() bool { return true })
	n.dirty, n.shortest = n.dirty[:0], len(n.data)
}

func (n *inode) afterCrash(rng *rand.Rand, odds float64) *inode {
	keep := func() bool { return rng.Float64() < odds }
	disk := slices.Clone(n.disk)
	if keep() {
		disk = disk[:n.shortest]
	}
	if growth := len(n.data) - len(disk); growth > 0 {
		if !keep() {
			growth = rng.IntN(growth) * rng.IntN(2)
		}
		disk = resize(disk, len(disk)+growth)
	}
	n.flush(disk, keep)
	return &inode{data: slices.Clone(disk), disk: disk, shortest: len(disk)}
}

func resize(b []byte, size int) []byte {
	if size <= len(b) {
		return b[:size]
	}
	return append(b, make([]byte, size-len(b))...)
}

func (f *FS) resizeLocked(n *inode, size int64) error {
	growth := size - int64(len(n.data))
	if growth > max(0, f.capacity-f.used) {
		return syscall.ENOSPC
	}
	f.used += growth
	n.data = resize(n.data, int(size))
	n.shortest = min(n.shortest, int(size))
	return nil
}

type file struct {
	fs     *FS
	name   string
	node   *inode
	closed bool
}

func (h *file) beginLocked(op Op) error {
	if h.closed {
		return pathError(op, h.name, fs.ErrClosed)
	}
	return h.fs.beginLocked(op, h.name)
}

func (h *file) ReadAt(p []byte, off int64) (int, error) {
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	if err := h.beginLocked(OpRead); err != nil {
		return 0, err
	}
	n := copy(p, h.node.data[min(off, int64(len(h.node.data))):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (h *file) WriteAt(p []byte, off int64) (int, error) {
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	err := h.beginLocked(OpWrite)
	if err != nil {
		if h.closed || h.fs.crashed {
			return 0, err
		}
		p = p[:len(p)/2]
	}
	size := int64(len(h.node.data))
	if fits := size + max(0, h.fs.capacity-h.fs.used) - off; fits < int64(len(p)) {
		p, err = p[:max(0, fits)], pathError(OpWrite, h.name, syscall.ENOSPC)
	}
	if len(p) > 0 {
		_ = h.fs.resizeLocked(h.node, max(size, off+int64(len(p)))) // it fits
		h.node.write(p, int(off))
	}
	return len(p), err
}

func (h *file) Sync() error {
	h.fs.mu.Lock()
	hook := h.fs.beforeSync
	h.fs.mu.Unlock()
	var err error
	if hook != nil {
		err = pathError(OpSync, h.name, hook(h.name))
	}
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	err = cmp.Or(h.beginLocked(OpSync), err)
	if err == nil {
		h.node.sync()
	} else if !h.closed && !h.fs.crashed {
		h.node.dirty = nil
	}
	return err
}

func (h *file) Truncate(size int64) error {
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	if err := h.beginLocked(OpTruncate); err != nil {
		return err
	}
	return pathError(OpTruncate, h.name, h.fs.resizeLocked(h.node, size))
}

func (h *file) Allocate(size int64) error {
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	if err := h.beginLocked(OpAllocate); err != nil {
		return err
	}
	return pathError(OpAllocate, h.name, h.fs.resizeLocked(h.node, max(size, int64(len(h.node.data)))))
}

func (h *file) Size() (int64, error) {
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	return int64(len(h.node.data)), nil
}

func (h *file) Close() error {
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	if h.closed {
		return pathError("close", h.name, fs.ErrClosed)
	}
	h.closed = true
	h.fs.handles--
	h.node.handles--
	return nil
}
