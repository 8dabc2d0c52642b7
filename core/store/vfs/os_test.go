package vfs

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	must(t, OS.MkdirAll(filepath.Join(dir, "sub")), OS.MkdirAll(dir))
	old, name := filepath.Join(dir, "old"), filepath.Join(dir, "new")
	f, err := OS.Create(old)
	must(t, err)
	_, err = f.WriteAt([]byte("abcdef"), 0)
	must(t, err, f.Truncate(4), f.Allocate(100_000), f.Allocate(1), Zero(f, 1, 2), f.Sync(), f.Close())
	must(t, OS.Rename(old, name), OS.SyncDir(dir))

	if got, err := OS.List(dir); err != nil || !slices.Equal(got, []Entry{{"new", 100_000}}) {
		t.Errorf("List = %v, %v", got, err)
	}
	f, err = OS.Open(name)
	must(t, err)
	got := make([]byte, 6)
	_, err = f.ReadAt(got, 0)
	must(t, err, f.Close())
	if string(got) != "a\x00cd\x00\x00" {
		t.Errorf("the file starts with %q", got)
	}
	if OS.MkdirAll(name) == nil {
		t.Error("MkdirAll took a file for a directory")
	}
	if free, err := OS.Free(dir); err != nil || free <= 0 {
		t.Errorf("Free = %d, %v", free, err)
	}
}

func TestLock(t *testing.T) {
	name := filepath.Join(t.TempDir(), "lock")
	for range 2 {
		held, err := OS.Lock(name)
		must(t, err)
		if _, err := OS.Lock(name); !errors.Is(err, ErrLocked) {
			t.Errorf("a second Lock = %v, want ErrLocked", err)
		}
		must(t, held.Close())
	}
}
