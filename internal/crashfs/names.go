package crashfs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warrenmq/warren/core/store/vfs"
)

var errOpen = errors.New("crashfs: the file is open")

// do runs one operation on a path under the lock.
func (f *FS) do(op Op, name string, run func(name string) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	name = filepath.Clean(name)
	if err := f.beginLocked(op, name); err != nil {
		return err
	}
	return pathError(op, name, run(name))
}

// Open implements vfs.FS.
func (f *FS) Open(name string) (opened vfs.File, err error) {
	err = f.do(OpOpen, name, func(name string) error {
		if f.files[name] == nil {
			return fs.ErrNotExist
		}
		opened = f.handleLocked(name)
		return nil
	})
	return opened, err
}

// Create implements vfs.FS.
func (f *FS) Create(name string) (opened vfs.File, err error) {
	err = f.do(OpCreate, name, func(name string) error {
		if !f.dirs[filepath.Dir(name)] {
			return fs.ErrNotExist
		}
		if f.files[name] == nil {
			f.files[name] = &inode{}
			f.unsynced = append(f.unsynced, move{to: name, node: f.files[name]})
		}
		opened = f.handleLocked(name)
		return f.resizeLocked(f.files[name], 0)
	})
	return opened, err
}

func (f *FS) handleLocked(name string) *file {
	f.handles++
	f.files[name].handles++
	return &file{fs: f, name: name, node: f.files[name]}
}

// Rename implements vfs.FS.
func (f *FS) Rename(oldName, newName string) error {
	newName = filepath.Clean(newName)
	return f.do(OpRename, oldName, func(oldName string) error {
		if !f.dirs[filepath.Dir(newName)] {
			return fs.ErrNotExist
		}
		return f.moveLocked(oldName, newName)
	})
}

// Remove implements vfs.FS.
func (f *FS) Remove(name string) error {
	return f.do(OpRemove, name, func(name string) error { return f.moveLocked(name, "") })
}

func (f *FS) moveLocked(from, to string) error {
	node, lost := f.files[from], f.files[to]
	if to == "" {
		lost = node
	}
	switch {
	case node == nil:
		return fs.ErrNotExist
	case node.handles > 0, lost != nil && lost.handles > 0:
		return errOpen
	case from == to:
		return nil
	case lost != nil:
		f.used -= int64(len(lost.data))
	}
	m := move{from, to, node}
	m.apply(f.files)
	f.unsynced = append(f.unsynced, m)
	return nil
}

// List implements vfs.FS.
func (f *FS) List(dir string) (entries []vfs.Entry, err error) {
	err = f.do(OpList, dir, func(dir string) error {
		if !f.dirs[dir] {
			return fs.ErrNotExist
		}
		for name, n := range f.files {
			if filepath.Dir(name) == dir {
				entries = append(entries, vfs.Entry{Name: filepath.Base(name), Size: int64(len(n.data))})
			}
		}
		return nil
	})
	slices.SortFunc(entries, func(a, b vfs.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, err
}

// MkdirAll implements vfs.FS.
func (f *FS) MkdirAll(dir string) error {
	return f.do(OpMkdir, dir, func(dir string) error {
		for ; !f.dirs[dir]; dir = filepath.Dir(dir) {
			f.dirs[dir] = true
		}
		return nil
	})
}

// SyncDir implements vfs.FS.
func (f *FS) SyncDir(dir string) error {
	return f.do(OpSyncDir, dir, func(dir string) error {
		if !f.dirs[dir] {
			return fs.ErrNotExist
		}
		within := func(name string) bool { return name != "" && filepath.Dir(name) == dir }
		var others []move
		for _, m := range f.unsynced {
			if within(m.from) || within(m.to) {
				m.apply(f.durable)
			} else {
				others = append(others, m)
			}
		}
		f.unsynced = others
		return nil
	})
}

// Lock implements vfs.FS. It makes no file.
func (f *FS) Lock(name string) (held io.Closer, err error) {
	err = f.do(OpLock, name, func(name string) error {
		switch {
		case !f.dirs[filepath.Dir(name)]:
			return fs.ErrNotExist
		case f.locks[name]:
			return vfs.ErrLocked
		}
		f.locks[name] = true
		held = &lock{f, name}
		return nil
	})
	return held, err
}

type lock struct {
	fs   *FS
	name string
}

func (l *lock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	delete(l.fs.locks, l.name)
	l.name = ""
	return nil
}

// Free implements vfs.FS. It is not counted as an operation, since it is polled.
func (f *FS) Free(string) (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return max(0, f.capacity-f.used), nil
}
