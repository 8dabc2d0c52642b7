package journal

import (
	"bytes"
	"errors"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/internal/crashfs"
)

func TestDiskReturnsToIdleSizeThoughOneMessageStays(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		const idleBytes = 4 << 20
		d.open(Options{Dir: dataDir, FS: fs, SegmentBytes: 4 << 20})
		idle()
		if fs.Used() > idleBytes {
			t.Errorf("a new log takes %d bytes", fs.Used())
		}
		d.fill(1, 100)
		d.fill(40, 300<<10)
		d.commit(change{deletes: d.keys()[1:]})
		idle()
		if fs.Used() > idleBytes {
			t.Errorf("a drained log takes %d bytes: %v", fs.Used(), files(t, fs, ""))
		}
		d.checkBodies()
		if _, err := d.log.NewReader().Read(2); !errors.Is(err, ErrGone) {
			t.Errorf("Read of a dead body = %v, want ErrGone", err)
		}

		ops := fs.Ops()
		time.Sleep(time.Hour)
		if n := fs.Ops() - ops; n != 0 {
			t.Errorf("%d operations in an idle hour", n)
		}
	})
}

func TestSteadyLoadReusesSegments(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		run := func() {
			for range 300 {
				d.commit(change{sizes: []int{400}, deletes: d.keys()})
			}
		}
		run()
		taken := fs.Ops(crashfs.OpAllocate)
		run()
		if n := fs.Ops(crashfs.OpAllocate) - taken; n > 0 || fs.Used() > 64<<10 {
			t.Errorf("%d more allocations, and %d bytes in use", n, fs.Used())
		}
	})
}

func TestStragglersShareFewFiles(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		for range 50 {
			d.fill(1, 5)
			d.fill(1, 3500)
			d.commit(change{deletes: []uint64{d.lastKey}})
			idle()
		}
		d.checkBodies()
		if packs := files(t, fs, extPack); len(packs) > 12 {
			t.Errorf("%d packs for 50 stragglers", len(packs))
		}
	})
}

func TestOneLargeDeadBodyAmongManyLiveOnesIsReclaimed(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		d.fill(1, slices.Repeat([]int{1}, 20)...)
		d.fill(1, 200<<10)
		large := d.lastKey
		d.fill(3, 10)
		idle()
		d.commit(change{deletes: []uint64{large}})
		idle()
		d.checkBodies()
		if fs.Used() > 40<<10 {
			t.Errorf("%d bytes in use", fs.Used())
		}
	})
}

func TestTheOlderCheckpointStaysUsable(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		for range 40 {
			d.churn(d.rng.IntN(20))
			must(t, d.confirm())
			synctest.Wait()
			other, c := fsWith(t, contents(t, fs)), d.clone(t)
			must(t, other.FlipBit(files(t, other, extCheckpoint)[1], 0, 0))
			c.open(tiny(other))
			c.close()
		}
	})
}

func TestADamagedLiveBodyIsNotCleanedUp(t *testing.T) {
	for name, shift := range map[string]int{"header": -10, "payload": 10} {
		t.Run(name, func(t *testing.T) {
			bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
				d.open(tiny(fs))
				d.fill(60, 200)
				body, err := d.log.NewReader().Read(3)
				must(t, err)
				path := files(t, fs, extSegment)[0]
				must(t, fs.FlipBit(path, int64(bytes.Index(fs.Contents(path), body)+shift), 0))
				d.commit(change{deletes: slices.DeleteFunc(d.keys(), func(k uint64) bool { return k == 3 || k == 4 || k == 20 })})
				idle()
				if lost := d.unreadable(); len(lost) != 1 || !errors.Is(lost[3], ErrDamaged) || len(files(t, fs, extPack)) == 0 {
					t.Errorf("unreadable: %v; the files are %v", lost, files(t, fs, ""))
				}
				d.commit(change{deletes: []uint64{3}})
				idle()
				d.checkBodies()
				if fs.Contents(path) != nil {
					t.Error("the damaged file outlived its damaged body")
				}
			})
		})
	}
}

func TestALackOfDescriptorsPasses(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		fs.FailIf(func(op crashfs.Op, _ string) error {
			if op == crashfs.OpOpen || op == crashfs.OpCreate || op == crashfs.OpSyncDir {
				return syscall.EMFILE
			}
			return nil
		})
		d.fill(50, 500)
		idle()
		if _, err := d.log.NewReader().Read(1); !errors.Is(err, syscall.EMFILE) || errors.Is(err, ErrDamaged) {
			t.Errorf("Read = %v, want EMFILE", err)
		}
		fs.FailIf(nil)
		d.checkBodies()
		d.commit(change{deletes: d.keys()})
		idle()
		if fs.Used() > 20<<10 {
			t.Errorf("%d bytes in use: %v", fs.Used(), files(t, fs, ""))
		}
	})
}
