package journal

import (
	"errors"
	"io/fs"
	"sync"
)

const ballastName = "ballast"

// ballast is the last of the reserve, which bodies never get. However large a
// message fills the disk, acks and checkpoints can still free it.
type ballast struct {
	dir *directory

	mu   sync.Mutex
	size int64 // if it is 0, the file may not exist
}

func (b *ballast) bytes() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size
}

// grow changes the size by delta, and reports whether there was any change to make.
func (b *ballast) grow(delta int64) (bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := max(0, b.size+delta)
	if size == b.size {
		return false, nil
	}
	open := b.dir.fs.Open
	if b.size == 0 {
		open = b.dir.fs.Create
	}
	f, err := open(b.dir.path(ballastName))
	if errors.Is(err, fs.ErrNotExist) { // someone short of space removed it
		b.size = 0
	}
	if err != nil {
		return false, err
	}
	if delta < 0 {
		err = f.Truncate(size)
	} else {
		err = f.Allocate(size)
	}
	if size, sizeErr := f.Size(); sizeErr == nil {
		b.size = size
	}
	err = errors.Join(err, f.Close())
	return err == nil, err
}
