package vfs

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// Sync skips the modification time, which would cost a journal commit.
func (f osFile) Sync() error {
	return f.call("fdatasync", unix.Fdatasync)
}

func (f osFile) allocate(from, to int64) error {
	return f.call("fallocate", func(fd int) error { return unix.Fallocate(fd, 0, from, to-from) })
}

func (f osFile) call(op string, do func(fd int) error) error {
	for {
		switch err := do(int(f.Fd())); err {
		case nil:
			return nil
		case unix.EINTR:
		default:
			return &fs.PathError{Op: op, Path: f.Name(), Err: err}
		}
	}
}
