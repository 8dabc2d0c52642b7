package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/core/store/vfs"
	"github.com/warrenmq/warren/internal/crashfs"
)

func TestOnARealDisk(t *testing.T) {
	opts := Options{Dir: filepath.Join(t.TempDir(), "a", "b")}
	d := newDriver(t, 1)
	d.open(opts)
	for _, size := range []int{0, 1, windowBytes / 2, windowBytes, referenceBytes - 1, referenceBytes, 512 << 10, 512<<10 + 1, 3 << 20} {
		d.append(change{sizes: []int{size, 10, size}})
	}
	must(t, d.confirm())
	d.checkBodies()
	if _, err := Open(opts, newModel()); !errors.Is(err, vfs.ErrLocked) {
		t.Errorf("a second Open = %v, want ErrLocked", err)
	}
	d.close()
	d.close()
	d.open(opts)

	must(t, filepath.Walk(opts.Dir, func(path string, info os.FileInfo, err error) error {
		if err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return nil
	}))
}

func TestOpenRefusesANewerFormat(t *testing.T) {
	fs := fsWith(t, map[string]string{filepath.Join(dataDir, formatName): fmt.Sprintf(formatText, 2)})
	_, openErr := Open(tiny(fs), newModel())
	_, repairErr := Repair(tiny(fs), newModel())
	for _, err := range []error{openErr, repairErr} {
		if err == nil || !strings.Contains(err.Error(), "format version 2") || errors.Is(err, ErrCorrupt) {
			t.Errorf("got %v, want an error that names the version", err)
		}
	}
}

func TestExists(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		missing := Exists(tiny(fs))
		writeFile(t, fs, dataDir+"/notes", nil)
		foreign := Exists(tiny(fs))
		if d.open(tiny(fs)); missing || foreign || !Exists(tiny(fs)) {
			t.Errorf("Exists = %v with no directory, %v with other files and %v with a log", missing, foreign, Exists(tiny(fs)))
		}
	})
}

func TestOpenRefusesBadOptions(t *testing.T) {
	for _, opts := range []Options{{}, {Dir: dataDir, SegmentBytes: -1}, {Dir: dataDir, BatchBytes: 1 << 40}} {
		opts.FS = crashfs.New()
		if _, err := Open(opts, newModel()); err == nil {
			t.Errorf("Open took %+v", opts)
		}
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		names := []string{"scratch/00000001.tmp", "cert.pem", "cert.tmp", "1.tmp", "00000001.seg"}
		for _, name := range names {
			writeFile(t, fs, filepath.Join(dataDir, name), []byte("mine"))
		}
		d.session(fs, 50)
		d.open(tiny(fs))
		for _, name := range names {
			if got := string(fs.Contents(filepath.Join(dataDir, name))); got != "mine" {
				t.Errorf("%s holds %q", name, got)
			}
		}
	})
}

type waiterFunc func()

func (f waiterFunc) Committed() { f() }

func TestALazyGroup(t *testing.T) {
	for name, prod := range map[string]func(*Log, Mark){
		"commits within 100 ms":     func(*Log, Mark) { time.Sleep(100 * time.Millisecond) },
		"is hurried by Notify":      func(l *Log, m Mark) { l.Notify(m, waiterFunc(func() {})) },
		"is hurried by Wait":        func(l *Log, m Mark) { go func() { _ = l.Wait(m) }() },
		"rides with an empty group": func(l *Log, _ Mark) { l.Begin().End() },
		"is committed by Close":     func(l *Log, _ Mark) { _ = l.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
				d.open(tiny(fs))
				m := d.append(change{lazy: true})
				synctest.Wait()
				if d.log.Committed() >= m || d.log.Uncommitted() != 2*recordLen {
					t.Fatalf("mark %d, with %d bytes uncommitted, before anything asked for %d", d.log.Committed(), d.log.Uncommitted(), m)
				}
				prod(d.log, m)
				synctest.Wait()
				if d.log.Committed() != m || d.log.Uncommitted() != 0 {
					t.Errorf("mark %d, with %d bytes uncommitted, want %d and none", d.log.Committed(), d.log.Uncommitted(), m)
				}
			})
		})
	}
}

func TestAWaiterIsCalledOnceAndMayAppend(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		calls := 0
		var again waiterFunc
		again = func() {
			if calls++; calls < 3 && !d.log.Notify(d.append(change{lazy: true}), again) {
				t.Error("Notify refused an uncommitted mark")
			}
		}
		d.log.Notify(d.append(change{lazy: true}), again)
		idle()
		if calls != 3 || d.log.Notify(3, again) || d.log.Notify(0, again) {
			t.Errorf("%d calls with mark %d, want 3 and none for committed marks", calls, d.log.Committed())
		}
	})
}

func TestNothingCommitsAfterAFailure(t *testing.T) {
	for name, spoil := range map[string]func(*crashfs.FS, *model){
		"write": func(fs *crashfs.FS, _ *model) { fs.FailIf(failing(crashfs.OpWrite)) },
		"sync":  func(fs *crashfs.FS, _ *model) { fs.FailIf(failing(crashfs.OpSync)) },
		"apply": func(_ *crashfs.FS, m *model) { m.refuse = 1 },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
				m := newModel()
				l, err := Open(tiny(fs), m)
				must(t, err)
				synctest.Wait()
				d.log = l
				spoil(fs, m)
				d.append(change{})
				<-l.Failed()
				synctest.Wait()
				fs.FailIf(nil)
				syncs := fs.Ops(crashfs.OpSync)

				mark := d.append(change{sizes: []int{5000}})
				l.Notify(mark, waiterFunc(func() { t.Error("a waiter was called") }))
				if err := l.Wait(mark); err == nil || err != l.Err() || !errors.Is(l.Close(), err) {
					t.Errorf("Wait = %v, Err = %v and Close = %v, want the same failure", err, l.Err(), l.Close())
				}
				if n := fs.Ops(crashfs.OpSync) - syncs; n != 0 || l.Uncommitted() != 0 {
					t.Errorf("%d more syncs and %d bytes uncommitted", n, l.Uncommitted())
				}
			})
		})
	}
}

func TestAClosedLog(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		d.fill(1, 10)
		d.close()
		_, readErr := d.log.NewReader().Read(1)
		if err := d.log.Wait(d.append(change{})); !errors.Is(err, ErrClosed) || !errors.Is(readErr, ErrClosed) {
			t.Errorf("Wait = %v and Read = %v, want ErrClosed", err, readErr)
		}
	})
}

func TestCleanUpNeedsNoAppend(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		d.fill(50, 500)
		d.commit(change{deletes: d.keys()})
		fs = fs.Kill()
		l, err := Open(tiny(fs), newModel())
		must(t, err)
		idle()
		idle()
		if n := len(files(t, fs, extSegment)); n != 2 {
			t.Errorf("%d segments, want the current and the next", n)
		}
		must(t, l.Close())
	})
}

func TestConcurrentWritersAndReaders(t *testing.T) {
	fs := crashfs.New()
	m := newModel()
	l, err := Open(tiny(fs), m)
	must(t, err)
	var wg sync.WaitGroup
	for worker := range uint64(6) {
		wg.Go(func() {
			d, r, live := newDriver(t, worker), l.NewReader(), map[uint64]entry{}
			for i := range 400 {
				key, data := worker<<32|uint64(d.rng.IntN(1<<(1+i%4))), d.body(d.rng.IntN(1<<(4+i%8)))
				w := l.Begin()
				live[key] = entry{w.Body(data), checksum(data)}
				w.Records = record(w.Records, opPut, key, live[key])
				if err := l.Wait(w.End()); err != nil {
					t.Error(err)
					return
				}
				for _, e := range live {
					if body, err := r.Read(e.body); err != nil || checksum(body) != e.sum {
						t.Errorf("body %d is wrong: %v", e.body, err)
						return
					}
				}
			}
		})
	}
	wg.Wait()
	must(t, l.Close())
}

func TestAppendingDoesNotAllocate(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, _ *driver) {
		l, body := openFIFO(t, Options{Dir: dataDir, FS: fs}), make([]byte, 100)
		synctest.Wait()
		if n := testing.AllocsPerRun(500, func() { must(t, l.Wait(push(l, body, 1))) }); n != 0 {
			t.Errorf("%v allocations for a body and its commit", n)
		}
	})
}
