package journal

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/crashfs"
)

// trickle delivers and commits an entry at a time, with long rests between.
func (c *raft) trickle(rest func()) {
	c.t.Helper()
	for i := c.committed + 1; i <= c.leading.last().Index; i++ {
		must(c.t, c.deliver(i))
		must(c.t, c.commit(i))
		rest()
	}
}

func TestBodiesThatAwaitTheirRecordsAreKept(t *testing.T) {
	for name, rest := range map[string]func(*raft, *crashfs.FS){
		"through clean-up": func(*raft, *crashfs.FS) { idle() },
		"through restarts": func(c *raft, fs *crashfs.FS) {
			must(c.t, c.node.Close())
			c.openNode(tiny(fs))
			idle()
		},
		"through snapshots": func(c *raft, _ *crashfs.FS) {
			must(c.t, c.install(c.committed))
			idle()
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster(t, 1, func(_ *testing.T, fs *crashfs.FS, c *raft) {
				c.publish(append(slices.Repeat([]int{900}, 20), 20_000, 900)...)
				c.trickle(func() { rest(c, fs) })
				c.catchUp()
				c.checkState()
			})
		})
	}
}

func TestOrphansAreReclaimed(t *testing.T) {
	for name, sizes := range map[string][]int{"chunks": {200_000}, "a transaction": slices.Repeat([]int{900}, 200)} {
		t.Run(name, func(t *testing.T) {
			cluster(t, 1, func(t *testing.T, fs *crashfs.FS, c *raft) {
				idle()
				before := fs.Used()
				c.publish(100)
				c.publish(sizes...)
				c.elect(c.leading[:150])
				c.trickle(func() {})
				idle()
				idle()
				if fs.Used() > before+3*tiny(fs).SegmentBytes {
					t.Errorf("%d bytes in use, and %d at first", fs.Used(), before)
				}
				c.publish(3000)
				c.catchUp()
				c.checkState()
			})
		})
	}
}

func TestABodyGoesOnAfterItsRivalIsCut(t *testing.T) {
	cluster(t, 1, func(t *testing.T, _ *crashfs.FS, c *raft) {
		c.publish(30_000)
		must(t, c.deliver(20))
		c.elect(c.leading[:21])
		c.publish(900)
		must(t, c.deliver(c.leading.last().Index))
		idle()
		c.elect(c.rival)
		c.catchUp()
		c.checkState()
	})
}

func TestReusedIDsNameTheNewBodies(t *testing.T) {
	for _, sizes := range [][2]int{{900, 50}, {50, 900}} {
		bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
			c := newRaft(d)
			c.openNode(Options{Dir: dataDir, FS: fs})
			c.publish(500, 500)
			c.catchUp()
			c.publish(slices.Repeat(sizes[:1], 200)...)
			must(t, c.deliver(c.leading.last().Index))
			c.elect(c.leading[:c.committed+1])
			c.publish(slices.Repeat(sizes[1:], 200)...)
			c.catchUp()
			c.checkState()
		})
	}
}

func TestKeepSparesEntriesWithinItsLimit(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		c, opts := newRaft(d), tiny(fs)
		opts.KeepBytes, opts.MinFreeBytes = 60<<10, 1<<30
		c.openNode(opts)
		flow := func(groups int) {
			for range groups {
				c.publish(900)
				c.settleAll()
				c.catchUp()
			}
			idle()
			must(t, c.checkEntries())
		}
		c.node.Keep(0)
		if flow(25); c.node.Base().Index != 0 {
			t.Errorf("Base is %v, within the limit", c.node.Base())
		}
		if flow(150); c.node.Base().Index == 0 || fs.Used() > 2*opts.KeepBytes || fs.Used() < opts.KeepBytes {
			t.Errorf("Base is %v and %d bytes are in use, past the limit", c.node.Base(), fs.Used())
		}
		for name, release := range map[string]func(){
			"the followers have caught up": func() { c.node.Keep(math.MaxUint64) },
			"the disk is full":             func() { fs.SetCapacity(1 << 29) },
		} {
			c.node.Keep(0)
			flow(50)
			release()
			time.Sleep(time.Minute)
			if fs.Used() > opts.KeepBytes/2 {
				t.Errorf("%d bytes are in use once %s", fs.Used(), name)
			}
			fs.SetCapacity(1 << 40)
			time.Sleep(time.Minute)
		}
	})
}

func TestARestartKeepsEntriesForSlowFollowers(t *testing.T) {
	cluster(t, 1, func(t *testing.T, fs *crashfs.FS, c *raft) {
		c.publish(slices.Repeat([]int{900}, 6)...)
		c.catchUp()
		must(t, c.node.Close())
		if c.openNode(tiny(fs)); c.node.Applied() != c.node.Last() || c.node.Base().Index > 1 {
			t.Errorf("Base is %v, Applied %v and Last %v", c.node.Base(), c.node.Applied(), c.node.Last())
		}
	})
}
