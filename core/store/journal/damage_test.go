package journal

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/warrenmq/warren/internal/crashfs"
)

// specimen returns the files of a cleanly stopped log with a pack, old segments,
// and several segments to replay; and a driver that knows what they hold.
func specimen(t *testing.T) (all map[string]string, d *driver) {
	bubble(t, 5, func(t *testing.T, fs *crashfs.FS, dr *driver) {
		d = dr
		d.open(tiny(fs))
		d.churn(32)
		d.fill(8, 300, 1200)
		d.close()
		opts := tiny(fs)
		opts.CheckpointBytes = 1 << 20
		d.open(opts)
		d.fill(12, 100, 600)
		must(t, d.log.tail.seal())
		fs = fs.Kill()
		all = contents(t, fs)
		maps.DeleteFunc(all, func(path, _ string) bool {
			return strings.HasSuffix(path, extSpare) || strings.HasSuffix(path, ballastName)
		})
		if len(files(t, fs, extPack)) == 0 {
			t.Fatal("the specimen has no pack")
		}
	})
	return all, d
}

// expectRefusal checks that Open refuses without a change, and that Repair mends it.
func expectRefusal(t *testing.T, fs *crashfs.FS, d *driver, err error, before map[string]string) (Report, *model) {
	t.Helper()
	if !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "at offset") || !strings.Contains(err.Error(), "warren repair") {
		t.Fatalf("Open = %v, want ErrCorrupt with an offset and advice", err)
	}
	if !maps.Equal(contents(t, fs), before) {
		t.Fatal("a refused start changed the directory")
	}
	report, err := Repair(tiny(fs), lenient())
	must(t, err)
	if report.healthy() || !strings.Contains(report.String(), "Damaged: ") {
		t.Fatalf("the report says:\n%v", report)
	}
	for _, name := range report.SetAside {
		original := filepath.Join(dataDir, strings.TrimSuffix(name[:len(name)-len(extDamaged)], filepath.Ext(name[:len(name)-len(extDamaged)])))
		if string(fs.Contents(filepath.Join(dataDir, name))) != before[original] {
			t.Errorf("%s is not a copy of %s", name, original)
		}
	}
	return report, d.openRepaired(fs, report)
}

func lenient() *model {
	m := newModel()
	m.lenient = true
	return m
}

// openRepaired checks that nothing was invented, that only the reported bodies
// are lost, and that the log works. It returns the state that it found.
func (d *driver) openRepaired(fs *crashfs.FS, report Report) *model {
	d.t.Helper()
	m := newModel()
	l, err := Open(tiny(fs), m)
	must(d.t, err)
	found := &model{entries: maps.Clone(m.entries), groups: m.groups}
	for key, e := range found.entries {
		if !slices.ContainsFunc(d.states, func(s map[uint64]entry) bool { return s[key] == e }) {
			d.t.Fatalf("key %d was invented", key)
		}
	}
	d.log, d.states = l, append(d.states[:m.groups], found.entries)
	defer d.close()
	if lost := slices.Sorted(maps.Keys(d.unreadable())); !slices.Equal(lost, report.LostBodies) {
		d.t.Fatalf("bodies %v are unreadable, but %v were reported", lost, report.LostBodies)
	}
	d.commit(change{sizes: []int{10}})
	idle()
	if lost := d.unreadable(); len(lost) != len(report.LostBodies) {
		d.t.Fatalf("after a clean-up these are unreadable: %v", lost)
	}
	return found
}

func TestAFlippedBitAnywhere(t *testing.T) {
	all, known := specimen(t)
	var refused, oneBody, harmless int
	for _, path := range slices.Sorted(maps.Keys(all)) {
		for off := 0; off < len(all[path]); off += 1 + known.rng.IntN(max(1, 100/int(*rounds))) {
			synctest.Test(t, func(t *testing.T) {
				defer func() {
					if t.Failed() {
						t.Logf("with a bit flipped in %s at offset %d", path, off)
					}
				}()
				fs, d := fsWith(t, all), known.clone(t)
				must(t, fs.FlipBit(path, int64(off), uint(4+off%4)))
				before := contents(t, fs)
				if err := d.tryOpen(tiny(fs)); err != nil {
					if !strings.Contains(err.Error(), path) {
						t.Errorf("%q does not name the file", err)
					}
					want := d.state()
					report, got := expectRefusal(t, fs, d, err, before)
					if len(got.entries) < len(want)-2 || len(report.LostBodies) > 0 || len(report.SetAside) != 1 ||
						len(report.LostBatches) == 0 && len(got.entries) != len(want) {
						t.Errorf("%d of %d entries are left, and the report says:\n%v", len(got.entries), len(want), report)
					}
					refused++
					return
				}
				defer d.close()
				lost := d.unreadable()
				for _, err := range lost {
					if len(lost) > 1 || !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), path+" at offset") {
						t.Fatalf("unreadable: %v", lost)
					}
				}
				oneBody, harmless = oneBody+len(lost), harmless+1-len(lost)
			})
		}
	}
	if min(refused, oneBody, harmless) == 0 {
		t.Errorf("%d flips stopped start-up, %d cost a body and %d were harmless; want some of each", refused, oneBody, harmless)
	}
}

func TestAMissingFileIsNeverASilentLoss(t *testing.T) {
	all, known := specimen(t)
	for path := range all {
		t.Run(filepath.Base(path), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fs, d := fsWith(t, all), known.clone(t)
				must(t, fs.Remove(path))
				before := contents(t, fs)
				if err := d.tryOpen(tiny(fs)); err != nil {
					expectRefusal(t, fs, d, err, before)
					return
				}
				defer d.close()
				d.checkBodies()
			})
		})
	}
}

func TestCheckpoints(t *testing.T) {
	all, known := specimen(t)
	run := func(name string, test func(*testing.T, *crashfs.FS, *driver, []string)) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fs := fsWith(t, all)
				test(t, fs, known.clone(t), files(t, fs, extCheckpoint))
			})
		})
	}
	run("the older stands in for a damaged newer", func(t *testing.T, fs *crashfs.FS, d *driver, paths []string) {
		writeFile(t, fs, paths[1], []byte("junk"))
		d.open(tiny(fs))
		idle()
		d.checkBodies()
		if aside := files(t, fs, extDamaged); len(aside) != 1 || len(files(t, fs, extCheckpoint)) != 2 {
			t.Errorf("the files are %v, want one set aside and two checkpoints", files(t, fs, ""))
		}
	})
	for name, spoil := range map[string]func(*crashfs.FS, string) error{
		"both missing": (*crashfs.FS).Remove,
		"both damaged": func(fs *crashfs.FS, path string) error { return fs.FlipBit(path, 9, 0) },
	} {
		run(name, func(t *testing.T, fs *crashfs.FS, d *driver, paths []string) {
			must(t, errors.Join(spoil(fs, paths[0]), spoil(fs, paths[1])))
			before := contents(t, fs)
			report, got := expectRefusal(t, fs, d, d.tryOpen(tiny(fs)), before)
			if len(got.entries) < 24 || report.LostBatches[0].First != 1 {
				t.Errorf("%d entries are left, and the report says:\n%v", len(got.entries), report)
			}
		})
	}
	run("a batch that the Machine refuses", func(t *testing.T, fs *crashfs.FS, d *driver, _ []string) {
		m := newModel()
		m.refuse = uint64(d.confirmed - 1)
		if _, err := Open(tiny(fs), m); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), extSegment+" at offset") {
			t.Errorf("Open = %v, want ErrCorrupt with the file and offset", err)
		}
	})
}

func TestATornTailIsTrimmedAtEveryByte(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, known *driver) {
		known.open(tiny(fs))
		known.fill(2, 100)
		start := known.log.tail.out.off
		known.fill(1, 20, 20)
		end, path := known.log.tail.out.off, known.log.dir.path(known.log.tail.seg.name())
		all := contents(t, fs.Kill())
		whole := all[path]
		known.confirmed, known.lastBody = 2, 2
		for at := start; at < end; at++ {
			for _, rest := range []string{"", string([]byte{whole[at] ^ 0x10}) + whole[at+1:]} {
				all[path] = whole[:at] + rest
				fs, d := fsWith(t, all), known.clone(t)
				d.open(tiny(fs))
				if d.confirmed != 2 {
					t.Fatalf("recovered %d groups of a log torn at %d", d.confirmed, at)
				}
				if left := fs.Contents(path)[start+sealBytes:]; slices.Max(left) != 0 {
					t.Fatalf("torn bytes are left to be resurrected: %x", left)
				}
				d.close()
			}
		}
	})
}

func TestIdlenessSealsTheLastBatch(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		d.fill(1, 100)
		idle()
		must(t, fs.FlipBit(files(t, fs, extSegment)[0], sealBytes, 0))
		if err := d.tryOpen(tiny(fs.Crash(1))); !errors.Is(err, ErrCorrupt) {
			t.Errorf("Open = %v, want ErrCorrupt", err)
		}
	})
}

func TestRepairLeavesAStartableDirectoryAlone(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		if _, err := Repair(tiny(fsWith(t, map[string]string{filepath.Join(dataDir, "x"): ""})), newModel()); err == nil {
			t.Error("Repair took a directory with no log")
		}
		d.open(tiny(fs))
		d.fill(3, 500)
		d.close()
		for _, want := range [][]BodyID{nil, {1}} {
			before := contents(t, fs)
			report, err := Repair(tiny(fs), newModel())
			must(t, err)
			if !slices.Equal(report.LostBodies, want) || report.healthy() != (want == nil) || !maps.Equal(contents(t, fs), before) {
				t.Errorf("want bodies %v lost and no change; the report says:\n%v", want, report)
			}
			must(t, fs.FlipBit(files(t, fs, extSegment)[0], 400, 0))
		}
	})
}

func TestFaultAtEachOperationOfRepair(t *testing.T) {
	all, known := specimen(t)
	fs := fsWith(t, all)
	segments := files(t, fs, extSegment)
	must(t, fs.FlipBit(segments[len(segments)-3], sealBytes, 0))
	all = contents(t, fs)
	want := lenient()
	report, err := Repair(tiny(fs), want)
	if err != nil || len(report.LostBatches) != 1 {
		t.Fatalf("Repair = %v, %v; want a lost batch", report, err)
	}
	atEachOperation(t,
		func(_ *crashfs.FS, d *driver) *crashfs.FS { return fsWith(d.t, all) },
		func(fs *crashfs.FS, _ *driver) { _, _ = Repair(tiny(fs), lenient()) },
		func(d *driver, fs *crashfs.FS) {
			report, err := Repair(tiny(fs), lenient())
			must(d.t, err)
			got := known.clone(d.t).openRepaired(fs, report)
			if !maps.Equal(got.entries, want.entries) || len(report.LostBodies) > 0 || len(files(d.t, fs, extDamaged)) == 0 {
				d.t.Errorf("%d entries, want %d; the files are %v", len(got.entries), len(want.entries), files(d.t, fs, ""))
			}
		})
}

// FuzzRecovery splices bytes into a file. Whatever start-up and repair make of
// that, they must not panic, invent an entry or return a wrong body.
func FuzzRecovery(f *testing.F) {
	f.Add(uint8(0), uint16(0), uint16(0), []byte{})
	for file := range uint8(12) {
		f.Add(file, uint16(file)*100, uint16(600), make([]byte, 600))
		f.Add(file, uint16(30), uint16(9999), []byte("short"))
	}
	var all map[string]string
	var known *driver
	f.Fuzz(func(t *testing.T, file uint8, at, drop uint16, insert []byte) {
		if all == nil {
			all, known = specimen(t)
		}
		spliced := maps.Clone(all)
		path := slices.Sorted(maps.Keys(all))[int(file)%len(all)]
		old := all[path]
		cut := int(at) % (len(old) + 1)
		spliced[path] = old[:cut] + string(insert) + old[min(len(old), cut+int(drop)):]
		synctest.Test(t, func(t *testing.T) {
			fs, d := fsWith(t, spliced), known.clone(t)
			d.confirmed, d.lastBody = 0, 0 // the end of the log may be cut off, seal and all
			switch err := d.tryOpen(tiny(fs)); {
			case err == nil:
				d.unreadable()
				idle()
				d.unreadable()
				d.close()
			case !strings.Contains(err.Error(), "run a newer warren"):
				expectRefusal(t, fs, d, err, spliced)
			}
		})
	})
}
