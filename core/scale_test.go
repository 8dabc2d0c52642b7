package core_test

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

const backlog = 200_000

func (c *client) fill(queue string, props message.Properties) {
	m := message.New("", queue, props, make([]byte, 16))
	for i := range backlog {
		if c.rig.check(c.Publish(m, false)); i%1000 == 0 {
			c.out.Flush()
		}
	}
	c.rig.settle()
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func (c *client) wantReady(queue string, want int) {
	c.rig.t.Helper()
	if info, err := c.InspectQueue(queue); err != nil || info.Ready != want {
		c.rig.t.Errorf("%s has %d ready (%v), want %d", queue, info.Ready, err, want)
	}
}

func TestRecoveredBacklogTakesAFewBytesAMessage(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", nil)
		c.fill("q", persistent())
		r.restart()
		r.settle()
		r.connect().wantReady("q", backlog)
		running := liveHeap()
		r.check(r.stop())
		if each := (running - liveHeap()) / backlog; each > 16 {
			t.Errorf("%d bytes a message", each)
		}
	})
}

func TestLargePurgeIsWholeAndFreesItsMemory(t *testing.T) {
	withRig(t, core.Options{MemoryLimit: 16 << 20}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", nil)
		c.fill("q", nil)
		c.fill("q", persistent())
		if n, err := c.Purge("q"); n != 2*backlog || err != nil {
			t.Fatalf("purged %d (%v)", n, err)
		}
		r.check(c.AwaitSafe())
		files, err := r.fs.List("data/scratch")
		if counted := r.broker.Health().MemoryCounted; counted != 0 || len(files) != 0 || err != nil {
			t.Errorf("%d bytes counted and %d scratch files left (%v)", counted, len(files), err)
		}
		r.crash(1)
		r.check(r.start())
		r.connect().wantReady("q", 0)
	})
}

func TestIdleQueuesAreSmall(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		const queues = 5000
		c := r.connect()
		before, goroutines := liveHeap(), runtime.NumGoroutine()
		for i := range queues {
			c.declare("queue-"+strconv.Itoa(i), nil)
		}
		r.settle()
		if each := (liveHeap() - before) / queues; each > 4000 || runtime.NumGoroutine() > goroutines+10 {
			t.Errorf("%d bytes a queue, and %d more goroutines", each, runtime.NumGoroutine()-goroutines)
		}
	})
}
