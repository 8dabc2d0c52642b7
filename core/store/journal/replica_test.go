package journal

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/internal/crashfs"
)

func TestAppendRefusesWhatDoesNotFollow(t *testing.T) {
	cluster(t, 1, func(t *testing.T, _ *crashfs.FS, c *raft) {
		c.publish(10)
		c.catchUp()
		c.publish(10)
		must(t, c.deliver(c.leading.last().Index))
		last := c.leading.last()
		c.publish(10)
		good := c.leading[last.Index+1].Entry
		c.publish(10)
		at := func(p Point, data []byte) Entry { return Entry{Point: p, Data: data} }
		bad := map[string]Entry{
			"a gap":                      at(Point{good.Index + 1, 1}, nil),
			"index 0":                    at(Point{0, 2}, nil),
			"an older term":              at(Point{good.Index, 0}, nil),
			"a rival to a committed one": at(Point{c.committed, 2}, nil),
			"a proposal after a lost one": at(good.Point, slices.MaxFunc(c.leading, func(a, b logged) int {
				return int(a.nextBody) - int(b.nextBody)
			}).Data),
			"nonsense in place of a held one": at(Point{last.Index, 2}, []byte("nonsense")),
		}
		for name, e := range bad {
			if c.node.Append(t.Context(), []Entry{e}) == nil {
				t.Errorf("%s was accepted", name)
			}
		}
		for i := range good.Data {
			data := slices.Clone(good.Data)
			data[i] ^= 0x10
			if c.node.Append(t.Context(), []Entry{at(good.Point, data)}) == nil || i > 0 && c.node.Append(t.Context(), []Entry{at(good.Point, good.Data[:i])}) == nil {
				t.Fatalf("an entry that is damaged or cut at byte %d was accepted", i)
			}
		}
		if c.node.Commit(good.Index) == nil {
			t.Error("an entry was committed before it came")
		}
		if _, err := c.node.Lead(nil); err == nil {
			t.Error("it leads with entries uncommitted")
		}
		must(t, c.checkEntries())
		must(t, c.node.Append(t.Context(), c.leading[1:].entries())) // most are held already
		c.held = c.leading
		c.catchUp()
		c.checkState()
	})
}

func TestADamagedEntryIsGone(t *testing.T) {
	cluster(t, 1, func(t *testing.T, fs *crashfs.FS, c *raft) {
		c.publish(500)
		must(t, c.deliver(2))
		must(t, fs.FlipBit(files(t, fs, extSegment)[0], c.node.store.Load().tail.out.off-1, 0))
		if _, err := c.node.Read(2, 3, 1); !errors.Is(err, ErrCorrupt) {
			t.Errorf("Read = %v before it is applied", err)
		}
		must(t, c.commit(2))
		if _, err := c.node.Read(2, 3, 1); !errors.Is(err, ErrGone) || c.node.Base().Index != 2 {
			t.Errorf("Read = %v and Base is %v after it is applied", err, c.node.Base())
		}
	})
}

func TestAReplicaFallsBackOnItsOlderCheckpoint(t *testing.T) {
	cluster(t, 1, func(t *testing.T, fs *crashfs.FS, c *raft) {
		for i := range 60 {
			if c.publish(900); i%20 == 19 {
				c.settleAll()
			}
			c.catchUp()
			if i%4 > 0 {
				continue
			}
			fs = fs.Kill()
			_ = c.node.Close() // its disk is gone
			must(t, fs.FlipBit(files(t, fs, extCheckpoint)[1], 9, 0))
			c.openNode(tiny(fs))
			c.catchUp()
			c.checkState()
			idle()
		}
	})
}

func TestAReplicaMissesNoFileUnnoticed(t *testing.T) {
	for _, live := range []bool{true, false} {
		cluster(t, 1, func(t *testing.T, fs *crashfs.FS, c *raft) {
			for range 20 {
				c.publish(900)
				c.catchUp()
			}
			idle()
			if !live { // so that a clean-up may have removed it since the checkpoint
				c.settleAll()
				must(t, c.deliver(c.leading.last().Index))
			}
			must(t, c.node.Close())
			must(t, fs.Remove(files(t, fs, extSegment)[0]))
			if err := c.tryOpenNode(tiny(fs)); errors.Is(err, ErrCorrupt) != live || live && strings.Contains(err.Error(), "repair") {
				t.Errorf("OpenReplica = %v, and its bodies are live: %v", err, live)
			}
		})
	}
}

func TestASingleNodeBecomesAReplica(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		d.churn(45)
		must(t, d.confirm())
		r, err := OpenReplica(tiny(fs.Crash(1)), newMachine)
		must(t, err)
		defer func() { must(t, r.Close()) }()
		if r.Last() != (Point{d.lastMark, 0}) {
			t.Errorf("Last is %v, want %d of term 0", r.Last(), d.lastMark)
		}
		idle()
		must(t, r.Commit(d.lastMark))
		d.log = lead(t, r, 1).Log
		d.commit(change{sizes: []int{3000}})
		d.checkBodies()
	})
}

func TestAFullReplicaTakesAcksAndWaitsWithBodies(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		c := newRaft(d)
		fs.SetCapacity(300 << 10)
		c.openNode(roomy(fs))
		for !c.node.Full() {
			c.publish(900, 900)
			c.catchUp()
		}
		fs.SetCapacity(fs.Used())
		for len(c.leading.last().state.entries) > 0 {
			c.propose(func() change { return change{deletes: c.keys()[:1]} })
			c.catchUp()
		}
		if idle(); c.node.Full() {
			t.Error("still full after the drain")
		}

		c.publish(400 << 10)
		time.AfterFunc(time.Minute, func() { fs.SetCapacity(1 << 20) })
		c.catchUp()
		c.checkState()

		c.publish(1 << 20)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := c.node.Append(ctx, c.leading[len(c.held):].entries()); !errors.Is(err, context.DeadlineExceeded) || c.node.Err() == nil {
			t.Errorf("Append = %v and Err = %v once its time is up", err, c.node.Err())
		}
	})
}

func TestCommitAndLeadReadNoBodies(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		c := newRaft(d)
		c.openNode(Options{Dir: dataDir, FS: fs})
		c.publish(slices.Repeat([]int{900}, 100)...)
		c.catchUp()
		before := fs.Ops(crashfs.OpRead)
		leader := lead(t, c.node, 1)
		must(t, leader.Inspect(func(Machine) error { return nil }))
		if n := fs.Ops(crashfs.OpRead) - before; n != 0 {
			t.Errorf("%d reads to lead", n)
		}
		must(t, leader.Wait(func() Mark {
			w := leader.Begin()
			w.Body(make([]byte, 4*c.node.opts.BatchBytes))
			return w.End()
		}()))
		synctest.Wait()
		if n := fs.Ops(crashfs.OpRead) - before; n != 4 {
			t.Errorf("%d reads to commit 4 entries", n)
		}
	})
}

func FuzzEntry(f *testing.F) {
	b := batch{frame: frame{progress: progress{nextBody: 3}, records: []byte("records")}}
	b.add(1, []byte("one"), 0)
	b.add(2, nil, 0)
	for data, i := b.encode(), 0; i < len(data); i++ {
		f.Add(data[:i+1])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var b batch
		if b.decode(Entry{Point: Point{Index: 1}, Data: data}, progress{nextBody: 1}) != nil || len(data) == 0 {
			return
		}
		if again := b.encode(); !slices.Equal(again, data) || b.entryBytes() != len(data) {
			t.Errorf("%x became %x", data, again)
		}
	})
}
