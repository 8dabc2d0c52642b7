// Package vfs is the little of a file system that the store needs, so that
// tests can swap in one that crashes, fails and fills up.
//
// A file's contents are durable once Sync has returned nil, and its name once
// SyncDir has. Directories are made with mode 0700 and files with 0600.
package vfs

import (
	"errors"
	"io"
	"slices"
	"syscall"
)

// ErrLocked is returned by Lock when someone else holds the lock.
var ErrLocked = errors.New("in use by another process")

// FS is a file system. It is safe for concurrent use.
type FS interface {
	// Open opens an existing file for reading and writing.
	Open(name string) (File, error)
	// Create opens a file for reading and writing, and makes it empty.
	Create(name string) (File, error)
	// Rename atomically replaces newName. Neither file may be open.
	Rename(oldName, newName string) error
	// Remove removes a file, which may not be open.
	Remove(name string) error
	// List returns the files in dir, sorted by name, without its directories.
	List(dir string) ([]Entry, error)
	// MkdirAll durably makes dir and any missing parents.
	MkdirAll(dir string) error
	// SyncDir makes the creations, renames and removals in dir durable.
	SyncDir(dir string) error
	// Lock takes an exclusive lock on the named file, creating it if need be.
	// The lock ends with Close or with the process.
	Lock(name string) (io.Closer, error)
	// Free returns how many more bytes the disk that holds dir can take.
	Free(dir string) (int64, error)
}

// File is an open file. Close must not overlap its other methods.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Sync makes the contents and size durable. After an error the unsynced
	// bytes may be lost though still readable, and a later Sync proves nothing.
	Sync() error
	Truncate(size int64) error
	// Allocate grows the file with zeros to size, and takes the disk space for
	// them. It never shrinks the file. After an error it may have grown in part.
	Allocate(size int64) error
	Size() (int64, error)
}

// Entry is a file in a directory.
type Entry struct {
	Name string
	Size int64
}

// IsNoSpace reports whether err says that the disk or a quota is full.
func IsNoSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) ||
		slices.ContainsFunc(otherNoSpace, func(e error) bool { return errors.Is(err, e) })
}

// IsNoDescriptors reports whether err says that too many files are open.
func IsNoDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

var zeros [64 << 10]byte

// Zero writes zeros over the bytes of w in [from, to).
func Zero(w io.WriterAt, from, to int64) error {
	for ; from < to; from += int64(len(zeros)) {
		if _, err := w.WriteAt(zeros[:min(to-from, int64(len(zeros)))], from); err != nil {
			return err
		}
	}
	return nil
}
