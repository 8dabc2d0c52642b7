package crashfs

import (
	"bytes"
	"errors"
	"testing"

	"github.com/warrenmq/warren/core/store/vfs"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func sectors(letters string) (b []byte) {
	for _, c := range []byte(letters) {
		b = append(b, bytes.Repeat([]byte{c}, sectorBytes)...)
	}
	return b
}

func write(f vfs.File, letters string) error {
	_, err := f.WriteAt(sectors(letters), 0)
	return err
}

// synced returns a file system whose file d/f durably holds two sectors of a.
func synced(t *testing.T) (*FS, vfs.File) {
	t.Helper()
	fs := New()
	must(t, fs.MkdirAll("d"))
	f, err := fs.Create("d/f")
	must(t, err)
	must(t, write(f, "aa"), f.Sync(), fs.SyncDir("d"))
	return fs, f
}

func TestACrashKeepsAnyPartOfTheUnsynced(t *testing.T) {
	fs, f := synced(t)
	must(t, write(f, "bb"), f.Close(), fs.Rename("d/f", "d/g"))
	fs = fs.Kill()
	seen := map[string]bool{}
	for seed := range uint64(300) {
		after := fs.Crash(seed)
		entries, err := after.List("d")
		if err != nil || len(entries) != 1 {
			t.Fatalf("List = %v, %v; want one file", entries, err)
		}
		data := after.Contents("d/" + entries[0].Name)
		letters := string([]byte{data[0], data[sectorBytes]})
		if !bytes.Equal(data, sectors(letters)) {
			t.Fatalf("a sector was torn: %q", data)
		}
		seen[entries[0].Name+letters] = true
	}
	if len(seen) != 8 {
		t.Errorf("outcomes %v, want both names with all four contents", seen)
	}
}

func TestAFailedSyncDropsWhatStaysReadable(t *testing.T) {
	fs, f := synced(t)
	must(t, write(f, "bb"))
	fs.FailAt(1)
	if err := f.Sync(); !errors.Is(err, ErrInjected) {
		t.Fatalf("Sync = %v", err)
	}
	must(t, write(f, "c"), f.Sync())
	if !bytes.Equal(fs.Contents("d/f"), sectors("cb")) || !bytes.Equal(fs.Crash(1).Contents("d/f"), sectors("ca")) {
		t.Error("want cb in the cache and ca on the disk")
	}
}

func TestCrashAtStopsEverything(t *testing.T) {
	fs, f := synced(t)
	fs.CrashAt(2)
	must(t, write(f, "b"))
	for _, err := range []error{write(f, "c"), f.Sync(), fs.SyncDir("d")} {
		if !errors.Is(err, ErrCrashed) {
			t.Errorf("got %v, want ErrCrashed", err)
		}
	}
	if !bytes.Equal(fs.Kill().Contents("d/f"), sectors("ba")) || fs.Ops(OpWrite) != 3 {
		t.Error("want ba in the cache, and three writes counted")
	}
}

func TestCapacity(t *testing.T) {
	fs, f := synced(t)
	fs.SetCapacity(3 * sectorBytes)
	if n, err := f.WriteAt(sectors("bbbb"), 0); n != 3*sectorBytes || !vfs.IsNoSpace(err) || !vfs.IsNoSpace(f.Allocate(1<<20)) {
		t.Errorf("WriteAt = %d, %v; want three sectors and ENOSPC", n, err)
	}
	must(t, write(f, "ccc"), f.Close(), fs.Remove("d/f"))
	if free, _ := fs.Free("d"); free != 3*sectorBytes || fs.Used() != 0 {
		t.Errorf("%d bytes free and %d used after the removal", free, fs.Used())
	}
}
