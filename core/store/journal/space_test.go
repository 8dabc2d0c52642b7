package journal

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/internal/crashfs"
)

func roomy(fs *crashfs.FS) Options {
	return Options{Dir: dataDir, FS: fs, SegmentBytes: 32 << 10, CheckpointBytes: 128 << 10, BatchBytes: 4 << 10}
}

// flood publishes in bursts until the log says to stop.
func (d *driver) flood() {
	d.t.Helper()
	for !d.log.Full() {
		for i := 0; i < 8 && !d.log.Full(); i++ {
			d.append(change{sizes: []int{2000}})
		}
		must(d.t, d.confirm())
		synctest.Wait()
	}
}

// drain acks all but the oldest message, one at a time. Each ack must commit.
func (d *driver) drain() {
	d.t.Helper()
	for _, key := range d.keys()[1:] {
		m := d.append(change{deletes: []uint64{key}})
		time.Sleep(20 * time.Millisecond)
		if d.log.Committed() < m {
			d.t.Fatalf("the ack of %d is stuck, with %d to go", key, len(d.state()))
		}
	}
	must(d.t, d.confirm())
	idle()
}

func TestAFullDiskDrainsAndClears(t *testing.T) {
	for _, minFree := range []int64{0, 150 << 10} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprintf("min free %d, restart %v", minFree, restart), func(t *testing.T) {
				bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
					const capacity = 600 << 10
					fs.SetCapacity(capacity)
					var calls atomic.Int32
					open := func() {
						opts := roomy(fs)
						opts.MinFreeBytes = minFree
						d.open(opts)
						d.log.OnSpace(func() { calls.Add(1) })
					}
					open()
					for range 2 {
						d.flood()
						if n := len(d.state()) * 2000; n < capacity/3 || fs.Used() > capacity-minFree+2*roomy(fs).SegmentBytes {
							t.Errorf("full with %d bytes of bodies and %d in use", n, fs.Used())
						}
						fs.SetCapacity(fs.Used()) // another program takes the rest
						if restart {
							fs = fs.Crash(1)
							fs.SetCapacity(fs.Used())
							open()
						}
						idle()
						if !d.log.Full() {
							t.Error("Full cleared with nothing freed")
						}
						before := calls.Load()
						d.drain()
						if d.log.Full() || calls.Load() == before {
							t.Fatalf("Full = %v after the drain, and %d calls of OnSpace", d.log.Full(), calls.Load()-before)
						}
						d.checkBodies()
						fs.SetCapacity(capacity)
					}
				})
			})
		}
	}
}

func TestFullFollowsOtherPrograms(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		changes := make(chan struct{}, 9)
		opts := roomy(fs)
		opts.MinFreeBytes = 1 << 20
		fs.SetCapacity(1 << 20)
		d.open(opts)
		d.log.OnSpace(func() { changes <- struct{}{} })
		for _, full := range []bool{true, false, true} {
			idle()
			if d.log.Full() != full || len(changes) != 0 {
				t.Fatalf("Full = %v with %d more changes, want %v and none", d.log.Full(), len(changes), full)
			}
			fs.SetCapacity(map[bool]int64{true: 1 << 30, false: 1 << 20}[full])
			<-changes
		}
	})
}

func TestAWriteWaitsForSpace(t *testing.T) {
	stall := func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(roomy(fs))
		d.fill(3, 100)
		fs.SetCapacity(fs.Used())
		m := d.append(change{sizes: []int{400 << 10}})
		time.Sleep(time.Minute)
		if d.log.Committed() >= m || !d.log.Full() || d.log.Err() != nil {
			t.Fatalf("mark %d of %d, Full = %v, Err = %v", d.log.Committed(), m, d.log.Full(), d.log.Err())
		}
	}
	t.Run("and commits when there is some", func(t *testing.T) {
		bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
			stall(t, fs, d)
			fs.SetCapacity(1 << 30)
			must(t, d.confirm())
			idle()
			if d.log.Full() {
				t.Error("still full")
			}
			d.verify(fs.Crash(1))
		})
	})
	t.Run("until Close, and a restart frees what it took", func(t *testing.T) {
		bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
			stall(t, fs, d)
			if d.log.Close() == nil {
				t.Error("Close did not report the lost group")
			}
			d.open(roomy(fs))
			idle()
			d.drain()
			if fs.Used() > 64<<10+2*roomy(fs).SegmentBytes {
				t.Errorf("%d bytes in use", fs.Used())
			}
		})
	})
}

func TestABurstRaisesFullAtOnce(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		fs.SetCapacity(300 << 10)
		d.open(roomy(fs))
		idle()
		for !d.log.Full() {
			d.append(change{sizes: []int{3000}})
		}
		must(t, d.confirm())
		d.drain()
	})
}
