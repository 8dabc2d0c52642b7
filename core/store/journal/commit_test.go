package journal

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/internal/crashfs"
)

// beforeSegmentSync has hook called before each sync of a segment.
func beforeSegmentSync(fs *crashfs.FS, hook func()) {
	fs.BeforeSync(func(name string) error {
		if strings.HasSuffix(name, extSegment) {
			hook()
		}
		return nil
	})
}

func TestGroupsShareACommitWhileOneIsDelayed(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(roomy(fs))
		proceed := make(chan struct{})
		var syncs atomic.Int32
		beforeSegmentSync(fs, func() { <-proceed; syncs.Add(1) })
		for range 20 {
			d.append(change{sizes: []int{200}})
			synctest.Wait()
		}
		idle()
		if d.log.Committed() != 0 || d.log.Uncommitted() < 20*200 {
			t.Errorf("mark %d and %d bytes uncommitted while the sync waits", d.log.Committed(), d.log.Uncommitted())
		}
		close(proceed)
		must(t, d.confirm())
		if n := syncs.Load(); n != 2 {
			t.Errorf("%d syncs, want 2", n)
		}
		d.checkBodies()
	})
}

func TestInspectMayWaitForMoreThanTheApplierQueues(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, _ *driver) {
		l := openFIFO(t, Options{Dir: dataDir, FS: fs})
		must(t, l.Wait(push(l, nil, 1)))
		must(t, l.Inspect(func(m Machine) error {
			for range 3 {
				w := l.Begin()
				w.Records = append(w.Records, make([]byte, maxQueuedBytes)...)
				must(t, l.Wait(w.End()))
			}
			time.Sleep(time.Minute)
			if last := le.Uint64(m.(*fifo).live[8:]); last != 1 {
				t.Errorf("the Machine has body %d, want 1", last)
			}
			return nil
		}))
	})
}
