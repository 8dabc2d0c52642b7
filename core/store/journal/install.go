package journal

import (
	"errors"
	"slices"

	"github.com/warrenmq/warren/core/store/vfs"
)

// An empty file with one of these extensions names the numbers of a snapshot's
// files. Renaming it from the first to the second is what installs them.
const (
	extInstalling = ".installing" // the log is the other files
	extInstalled  = ".installed"  // the log is these files
)

// numberRange is the file numbers in [first, end).
type numberRange struct{ first, end uint64 }

func (n numberRange) name(ext string) string { return fileName(ext, n.first, n.end) }

// Install replaces the log with a snapshot, atomically across a crash, and ends
// a Leader's term. Base, Applied and Last are then the snapshot's Point. After an
// error in swapping, the Replica has failed.
func (r *Replica) Install(x *Received) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.reshaping.Lock()
	defer r.reshaping.Unlock()
	if err := r.usable(); err != nil {
		return err
	}
	if x.dir != r.dir || len(x.files) == 0 {
		return errors.New("the snapshot was discarded, installed already, or received before the replica was opened again")
	}
	err := r.closeStore(false)
	if err == nil {
		err = x.install()
	}
	if err == nil {
		err = r.load(true)
	}
	return r.failWith("install a snapshot", err)
}

func (x *Received) install() error {
	defer x.Discard()
	d, marker := x.dir, x.numbers.name(extInstalling)
	if err := d.create(marker, func(vfs.File) error { return nil }); err != nil {
		return err
	}
	if err := d.sync(); err != nil {
		return err
	}
	for ; len(x.files) > 0; x.files = x.files[1:] {
		if err := d.rename(x.files[0].temp, x.files[0].name); err != nil {
			return err
		}
	}
	if err := d.sync(); err != nil {
		return err
	}
	if err := d.rename(marker, x.numbers.name(extInstalled)); err != nil {
		return err
	}
	return d.settleInstall()
}

// settleInstall finishes an install that got far enough, and undoes any other.
func (d *directory) settleInstall() error {
	entries, err := d.fs.List(d.root)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if ext, f := parseName(e.Name); len(f) == 2 && (ext == extInstalling || ext == extInstalled) {
			return d.settle(entries, numberRange{f[0], f[1]}, ext)
		}
	}
	return nil
}

// settle syncs between its steps, since names reach the disk in any order.
func (d *directory) settle(entries []vfs.Entry, n numberRange, marker string) error {
	var losers []string
	for _, e := range entries {
		ext, f := parseName(e.Name)
		if len(f) > 1 && (ext == extSegment || ext == extPack || ext == extCheckpoint) &&
			(f[0] >= n.first && f[0] < n.end) == (marker == extInstalling) {
			losers = append(losers, e.Name)
		}
	}
	steps := []func() error{d.sync, func() error { return d.removeAll(losers) }}
	if marker == extInstalled && !slices.ContainsFunc(entries, func(e vfs.Entry) bool { return e.Name == formatName }) {
		steps = append(steps, func() error { return writeFormat(d) })
	}
	for _, step := range append(steps, d.sync, func() error { return d.remove(n.name(marker)) }, d.sync) {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
