package journal

import (
	"errors"
	"flag"
	"fmt"
	"testing"

	"github.com/warrenmq/warren/internal/crashfs"
)

var rounds = flag.Uint64("rounds", 1, "how many seeds the crash tests try")

// session runs a log for a while on a file system that may fail.
func (d *driver) session(fs *crashfs.FS, groups int) {
	d.t.Helper()
	if err := d.tryOpen(tiny(fs)); err != nil {
		if errors.Is(err, ErrCorrupt) || !errors.Is(err, crashfs.ErrCrashed) && !errors.Is(err, crashfs.ErrInjected) {
			d.t.Fatalf("Open: %v", err)
		}
		return
	}
	d.churn(groups)
	if d.log.Close() == nil {
		d.confirmed = len(d.states) - 1
	}
	if n := fs.OpenFiles(); n != 0 {
		d.t.Fatalf("%d files are open after Close", n)
	}
}

// verify checks that the log recovers, takes more, and survives losing power then.
func (d *driver) verify(fs *crashfs.FS) {
	d.t.Helper()
	d.open(tiny(fs))
	d.commit(d.randomChange())
	d.append(d.randomChange())
	fs = fs.Crash(d.rng.Uint64())
	_ = d.log.Close()
	d.open(tiny(fs))
}

// faults are the ways in which the nth operation goes wrong, and what is left.
var faults = []struct {
	name  string
	arm   func(*crashfs.FS, int)
	after func(*crashfs.FS, uint64) *crashfs.FS
}{
	{"power loss", (*crashfs.FS).CrashAt, (*crashfs.FS).Crash},
	{"kill", (*crashfs.FS).CrashAt, func(fs *crashfs.FS, _ uint64) *crashfs.FS { return fs.Kill() }},
	{"one failure", (*crashfs.FS).FailAt, func(fs *crashfs.FS, _ uint64) *crashfs.FS { return fs.Kill() }},
}

// atEachOperation runs work with each fault at each operation in turn, then check.
func atEachOperation(t *testing.T, setUp func(*crashfs.FS, *driver) *crashfs.FS, work func(*crashfs.FS, *driver), check func(*driver, *crashfs.FS)) {
	t.Parallel()
	for _, fault := range faults {
		for seed := range *rounds {
			t.Run(fmt.Sprintf("%s/seed %d", fault.name, seed), func(t *testing.T) {
				for n, reached := 1, true; reached; n++ {
					bubble(t, seed, func(t *testing.T, fs *crashfs.FS, d *driver) {
						defer func() {
							if t.Failed() {
								t.Logf("at operation %d", n)
							}
						}()
						fs = setUp(fs, d)
						before := fs.Ops()
						fault.arm(fs, n)
						work(fs, d)
						reached = fs.Ops()-before >= n
						check(d, fault.after(fs, seed<<32|uint64(n)))
					})
				}
			})
		}
	}
}

func TestFaultAtEachOperation(t *testing.T) {
	atEachOperation(t,
		func(fs *crashfs.FS, _ *driver) *crashfs.FS { return fs },
		func(fs *crashfs.FS, d *driver) { d.session(fs, 28) },
		(*driver).verify)
}

func TestTheFaultWorkloadCleansUp(t *testing.T) {
	bubble(t, 0, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.session(fs, 28)
		if len(files(t, fs, extPack)) == 0 {
			t.Errorf("no pack among %v", files(t, fs, ""))
		}
	})
}

func TestFaultAtEachOperationOfRecovery(t *testing.T) {
	for name, stop := range map[string]func(*crashfs.FS) *crashfs.FS{
		"after power loss":    func(fs *crashfs.FS) *crashfs.FS { return fs.Crash(3) },
		"after a failed sync": (*crashfs.FS).Kill,
	} {
		t.Run(name, func(t *testing.T) {
			atEachOperation(t, func(fs *crashfs.FS, d *driver) *crashfs.FS {
				d.open(tiny(fs))
				d.churn(20)
				must(d.t, d.confirm())
				idle()
				d.commit(change{sizes: []int{200}})
				fs.FailIf(failing(crashfs.OpSync))
				d.append(change{sizes: []int{700, 700}})
				if d.confirm() == nil {
					d.t.Fatal("a batch was confirmed though its sync failed")
				}
				_ = d.log.Close()
				return stop(fs)
			}, func(fs *crashfs.FS, d *driver) { d.session(fs, 1) }, (*driver).verify)
		})
	}
}

func failing(kind crashfs.Op) func(crashfs.Op, string) error {
	return func(op crashfs.Op, _ string) error {
		if op == kind {
			return crashfs.ErrInjected
		}
		return nil
	}
}

func TestFaultAfterFault(t *testing.T) {
	for seed := range 12 * *rounds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			bubble(t, seed, func(_ *testing.T, fs *crashfs.FS, d *driver) {
				for range 25 {
					fault := faults[d.rng.IntN(len(faults))]
					fault.arm(fs, 1+d.rng.IntN(1<<(3+d.rng.IntN(7))))
					d.session(fs, d.rng.IntN(40))
					fs = fault.after(fs, d.rng.Uint64())
				}
				d.verify(fs)
			})
		})
	}
}
