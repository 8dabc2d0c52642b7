package journal

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/warrenmq/warren/internal/crashfs"
)

// atEachReplicaOperation runs work on an open node, after setUp, with each fault
// at each operation in turn.
func atEachReplicaOperation(t *testing.T, setUp func(*raft), work func(*raft) error) {
	var c *raft
	atEachOperation(t, func(fs *crashfs.FS, d *driver) *crashfs.FS {
		c = newRaft(d)
		c.openNode(tiny(fs))
		setUp(c)
		return fs
	}, func(*crashfs.FS, *driver) {
		_ = work(c) // the fault may stop it
		_ = c.node.Close()
	}, func(_ *driver, fs *crashfs.FS) { c.verify(fs) })
}

// writeAhead commits some groups, and writes more over several segments.
func writeAhead(c *raft) {
	c.publish(900, 300)
	c.catchUp()
	for range 4 {
		c.publish(900, 2500)
		must(c.t, c.deliver(c.leading.last().Index))
	}
	c.elect(c.leading[:c.committed+3])
	c.publish(700, 2100)
}

func TestFaultAtEachOperationOfACut(t *testing.T) {
	atEachReplicaOperation(t, writeAhead, func(c *raft) error { return c.deliver(c.leading.last().Index) })
}

func TestFaultAtEachOperationOfAnInstall(t *testing.T) {
	atEachReplicaOperation(t, writeAhead, func(c *raft) error { return c.install(c.leading.last().Index - 2) })
}

func TestFaultAtEachOperationOfAReplica(t *testing.T) {
	var c *raft
	atEachOperation(t,
		func(fs *crashfs.FS, d *driver) *crashfs.FS { c = newRaft(d); return fs },
		func(fs *crashfs.FS, _ *driver) { c.session(fs, 16) },
		func(_ *driver, fs *crashfs.FS) { c.verify(fs) })
}

func TestFaultAfterFaultOnAReplica(t *testing.T) {
	for seed := range 12 * *rounds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			bubble(t, seed, func(_ *testing.T, fs *crashfs.FS, d *driver) {
				c := newRaft(d)
				for range 12 {
					fault := faults[d.rng.IntN(len(faults))]
					fault.arm(fs, 1+d.rng.IntN(1<<(4+d.rng.IntN(7))))
					c.session(fs, d.rng.IntN(40))
					fs = fault.after(fs, d.rng.Uint64())
				}
				c.verify(fs)
			})
		})
	}
}

func TestFaultAtEachOperationOfARestore(t *testing.T) {
	var stream []byte
	var restored bool
	atEachOperation(t, func(fs *crashfs.FS, d *driver) *crashfs.FS {
		stream = backUp(d)
		return fs
	}, func(fs *crashfs.FS, _ *driver) {
		restored = Restore(tiny(fs), bytes.NewReader(stream)) == nil
	}, func(d *driver, fs *crashfs.FS) {
		// It is whole, or else as good as new.
		if err := Restore(tiny(fs), bytes.NewReader(stream)); err == nil && restored {
			d.t.Fatal("a restore that had succeeded was lost")
		}
		d.verify(fs)
	})
}
