package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/warrenmq/warren/core/store/vfs"
)

const (
	lockName      = "lock"
	formatName    = "format"
	extSegment    = ".seg"
	extPack       = ".pack"
	extCheckpoint = ".checkpoint"
	extSpare      = ".spare"
	extTemp       = ".tmp"
	extDamaged    = ".damaged"
)

// directory is the locked data directory. Its methods take bare file names.
type directory struct {
	fs      vfs.FS
	root    string
	lock    io.Closer
	counter atomic.Uint64 // the last file number used
	fail    func(error)   // told of a failed sync
}

// claim completes the options, and makes and locks the directory.
func claim(opts Options) (Options, *directory, error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return opts, nil, err
	}
	if err := opts.FS.MkdirAll(opts.Dir); err != nil {
		return opts, nil, fmt.Errorf("make the data directory: %w", err)
	}
	dir, err := lockDirectory(opts)
	return opts, dir, err
}

func lockDirectory(opts Options) (*directory, error) {
	d := &directory{fs: opts.FS, root: opts.Dir, fail: func(error) {}}
	var err error
	if d.lock, err = d.fs.Lock(d.path(lockName)); err != nil {
		return nil, fmt.Errorf("lock the data directory %s: %w", d.root, err)
	}
	if err := d.settleInstall(); err != nil {
		return nil, errors.Join(fmt.Errorf("finish installing a snapshot: %w", err), d.lock.Close())
	}
	return d, nil
}

func (d *directory) path(name string) string            { return filepath.Join(d.root, name) }
func (d *directory) open(name string) (vfs.File, error) { return d.fs.Open(d.path(name)) }
func (d *directory) remove(name string) error           { return d.fs.Remove(d.path(name)) }
func (d *directory) rename(from, to string) error       { return d.fs.Rename(d.path(from), d.path(to)) }
func (d *directory) newNumber() uint64                  { return d.counter.Add(1) }

func (d *directory) newNumbers(n uint64) numberRange {
	end := d.counter.Add(n) + 1
	return numberRange{end - n, end}
}

func (d *directory) removeAll(names []string) (err error) {
	for _, name := range names {
		err = errors.Join(err, d.remove(name))
	}
	return err
}

func (d *directory) newSegment() *segment {
	return &segment{number: d.newNumber(), salt: rand.Uint64()}
}

// sync makes names durable. If that was tried and failed, the log fails.
func (d *directory) sync() error {
	err := d.fs.SyncDir(d.root)
	if err != nil && !vfs.IsNoDescriptors(err) {
		d.fail(fmt.Errorf("sync the data directory: %w", err))
	}
	return err
}

// with opens a file for the length of use.
func (d *directory) with(name string, use func(vfs.File) error) error {
	f, err := d.open(name)
	if err != nil {
		return err
	}
	return errors.Join(use(f), f.Close())
}

func (d *directory) readFile(name string) (data []byte, err error) {
	err = d.with(name, func(f vfs.File) error {
		size, err := f.Size()
		if err != nil {
			return err
		}
		data = make([]byte, size)
		_, err = io.ReadFull(io.NewSectionReader(f, 0, size), data)
		return err
	})
	return data, err
}

// create makes a file whose contents are durable, though its name is not yet.
func (d *directory) create(name string, write func(vfs.File) error) error {
	f, err := d.fs.Create(d.path(name))
	if err != nil {
		return err
	}
	if err = write(f); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// publish durably makes a file that appears whole or not at all.
func (d *directory) publish(name string, write func(vfs.File) error) error {
	temp := fileName(extTemp, d.newNumber())
	err := d.create(temp, write)
	if err == nil {
		err = d.rename(temp, name)
	}
	if err != nil {
		_ = d.remove(temp) // or else at the next start
		return err
	}
	return d.sync()
}

// asideName is what a damaged file is kept as. The log never touches it again.
func (d *directory) asideName(name string) string {
	return name + "." + fileName(extDamaged, d.newNumber())
}

func fileName(ext string, fields ...uint64) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = fmt.Sprintf("%08x", f)
	}
	return strings.Join(parts, "-") + ext
}

// parseName undoes fileName. It returns no fields for any other name.
func parseName(name string) (ext string, fields []uint64) {
	ext = filepath.Ext(name)
	for part := range strings.SplitSeq(strings.TrimSuffix(name, ext), "-") {
		f, err := strconv.ParseUint(part, 16, 64)
		if err != nil {
			return ext, nil
		}
		fields = append(fields, f)
	}
	if fileName(ext, fields...) != name {
		return ext, nil
	}
	return ext, fields
}

// listing is the log's files, each kind in order of number.
type listing struct {
	hasFormat       bool
	segments, packs []*segment
	checkpoints     []checkpointFile
	spares          []spare
	ballastBytes    int64
	temps           []string
}

// list also moves the counter past every number in use.
func (d *directory) list() (*listing, error) {
	entries, err := d.fs.List(d.root)
	if err != nil {
		return nil, err
	}
	ls := new(listing)
	for _, e := range entries {
		ext, f := parseName(e.Name)
		switch {
		case e.Name == formatName:
			ls.hasFormat = true
			continue
		case e.Name == ballastName:
			ls.ballastBytes = e.Size
			continue
		case ext == extSegment && len(f) == 2:
			ls.segments = append(ls.segments, &segment{number: f[0], salt: f[1], size: e.Size, largest: unknownSize})
		case ext == extPack && len(f) == 4:
			ls.packs = append(ls.packs, &segment{
				number: f[0], salt: f[1], packed: true, first: BodyID(f[2]), end: BodyID(f[3]),
				size: e.Size, used: e.Size, largest: unknownSize,
			})
		case ext == extCheckpoint && len(f) == 3:
			ls.checkpoints = append(ls.checkpoints, checkpointFile{number: f[0], index: Mark(f[1]), segment: f[2], size: e.Size})
		case ext == extSpare && len(f) == 1:
			ls.spares = append(ls.spares, spare{name: e.Name, size: e.Size})
		case ext == extTemp && len(f) == 1:
			ls.temps = append(ls.temps, e.Name)
		default:
			continue
		}
		if f[0] > d.counter.Load() { // never once the directory is in use
			d.counter.Store(f[0])
		}
	}
	byNumber := func(a, b *segment) int { return cmp.Compare(a.number, b.number) }
	slices.SortFunc(ls.segments, byNumber)
	slices.SortFunc(ls.packs, byNumber)
	slices.SortFunc(ls.checkpoints, func(a, b checkpointFile) int { return cmp.Compare(a.number, b.number) })
	return ls, nil
}

// from returns the segments whose number is at least n.
func from(segments []*segment, n uint64) []*segment {
	i, _ := slices.BinarySearchFunc(segments, n, func(s *segment, n uint64) int { return cmp.Compare(s.number, n) })
	return segments[i:]
}

// numbered returns the segment whose number is n, or nil.
func numbered(segments []*segment, n uint64) *segment {
	if rest := from(segments, n); len(rest) > 0 && rest[0].number == n {
		return rest[0]
	}
	return nil
}
