package journal

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/core/store/vfs"
	"github.com/warrenmq/warren/internal/crashfs"
)

// backUp returns a single node's snapshot, of the state that d then expects.
func backUp(d *driver) []byte {
	d.open(tiny(crashfs.New()))
	d.churn(28)
	must(d.t, d.confirm())
	snap, err := d.log.Snapshot()
	must(d.t, err)
	defer d.close()
	return streamOf(d.t, snap)
}

func TestASnapshotPinsItsFiles(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		d.fill(100, 900)
		snap, err := d.log.Snapshot()
		must(t, err)
		then, pinned := d.clone(t), fs.Used()
		for range 5 {
			d.commit(change{deletes: d.keys()})
			idle()
			d.fill(100, 900)
		}
		d.commit(change{deletes: d.keys()})
		if idle(); fs.Used() > 3*pinned/2 {
			t.Errorf("%d bytes are in use for a snapshot of %d", fs.Used(), pinned)
		}
		idle()
		other := crashfs.New()
		must(t, Restore(tiny(other), bytes.NewReader(streamOf(t, snap))))
		then.verify(other.Crash(1))
		if idle(); fs.Used() > pinned/4 {
			t.Errorf("%d bytes are in use after Close", fs.Used())
		}
	})
}

func TestASnapshotEndsWithItsLog(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		d.fill(1, 900)
		snap, err := d.log.Snapshot()
		must(t, err)
		defer snap.Close()
		d.close()
		if _, err := snap.WriteTo(io.Discard); !errors.Is(err, ErrClosed) {
			t.Errorf("WriteTo = %v", err)
		}
		if _, err := d.log.Snapshot(); !errors.Is(err, ErrClosed) {
			t.Errorf("Snapshot = %v", err)
		}
	})
}

func TestAClustersBackupRestoresAsASingleNode(t *testing.T) {
	cluster(t, 1, func(t *testing.T, _ *crashfs.FS, c *raft) {
		c.publish(100, 3000)
		c.inert(1, []byte("members"))
		want := c.leading.last().state
		c.publish(9000)
		at, fs := c.leading.last().Index-4, crashfs.New() // within that body
		must(t, Restore(tiny(fs), bytes.NewReader(c.stream(at))))

		c.states, c.confirmed = []map[uint64]entry{nil, want.entries}, 1
		c.open(tiny(fs))
		c.churn(5)
		c.close()
		r, err := OpenReplica(tiny(fs), newMachine)
		must(t, err)
		if r.Base().Term != 0 || r.Base().Index < at || r.Last().Term != 0 {
			t.Errorf("the old cluster shows in Base %v or Last %v", r.Base(), r.Last())
		}
		must(t, r.Close())
		c.driver.verify(fs)
	})
}

func TestRestoreSaysWhyItRefuses(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		stream := backUp(d)
		must(t, fs.MkdirAll(dataDir))
		refuse := func(stream []byte, causes ...error) error {
			t.Helper()
			err := Restore(tiny(fs), bytes.NewReader(stream))
			if err == nil || len(causes) > 0 && !slices.ContainsFunc(causes, func(c error) bool { return errors.Is(err, c) }) {
				t.Fatalf("Restore = %v, want one of %v", err, causes)
			}
			if left := files(t, fs, ""); len(left) > 0 {
				t.Fatalf("%v left %v", err, left)
			}
			return err
		}
		_ = refuse(nil, errForeign)
		_ = refuse([]byte(`{"rabbit_version": "4.2.5", "queues": []}`), errForeign)
		for i := 1; i < len(stream); i += 1 + i/300 {
			_ = refuse(stream[:i], errTruncated)
			flipped := slices.Clone(stream)
			flipped[len(stream)-i] ^= 4
			_ = refuse(flipped, errMangled, errForeign)
			flipped = slices.Clone(stream)
			flipped[i] ^= 4
			_ = refuse(flipped, errMangled, errForeign)
		}
		newer := slices.Clone(stream)
		newer[len(streamMagic)]++
		le.PutUint32(newer[streamHeadBytes:], checksum(newer[:streamHeadBytes]))
		if err := refuse(newer); !strings.Contains(err.Error(), "run a newer warren") {
			t.Errorf("a newer version gives %v", err)
		}
		fs.SetCapacity(int64(len(stream)) / 2)
		if err := refuse(stream); !vfs.IsNoSpace(err) {
			t.Errorf("a small disk gives %v", err)
		}

		fs.SetCapacity(1 << 30)
		must(t, Restore(tiny(fs), bytes.NewReader(stream)))
		before := contents(t, fs)
		if err := Restore(tiny(fs), bytes.NewReader(stream)); err == nil || !maps.Equal(before, contents(t, fs)) {
			t.Errorf("restoring over a log gives %v", err)
		}
		d.verify(fs)
	})
}

func TestSnapshotsCanBeReceivedSideBySide(t *testing.T) {
	cluster(t, 1, func(t *testing.T, fs *crashfs.FS, c *raft) {
		c.publish(900, 3000, 900)
		last := c.leading.last().Index
		wire := bytes.NewReader(slices.Concat(c.stream(2), c.stream(3), c.stream(last)))
		var received [3]*Received
		for i := range received {
			var err error
			received[i], err = c.node.Receive(wire)
			must(t, err)
		}
		received[1].Discard()
		if c.node.Install(received[1]) == nil {
			t.Error("a discarded snapshot was installed")
		}
		must(t, errors.Join(c.node.Install(received[0]), c.node.Install(received[2])))
		received[2].Discard()
		if left := files(t, fs, extTemp); len(left) > 0 {
			t.Errorf("left %v", left)
		}
		c.held = c.leading
		c.checkState()
	})
}

// FuzzSnapshot makes the checksums right, to get past them.
func FuzzSnapshot(f *testing.F) {
	m := manifest{progress: progress{3, 1, 9, 9}, files: []shipped{
		{row{first: 1, end: 4, used: 5}, 7, true}, {row{first: 4, end: 9, used: 2}, 8, false},
	}}
	var seed bytes.Buffer
	m.write(&streamWriter{w: &seed})
	f.Add(seed.Bytes()[:streamHeadBytes], seed.Bytes()[streamHeadBytes+sumBytes:seed.Len()-sumBytes], []byte{}, []byte("first"), []byte("no"))
	f.Fuzz(func(t *testing.T, head, rows, records, first, second []byte) {
		var stream bytes.Buffer
		out := &streamWriter{w: &stream}
		for _, section := range [][]byte{head, rows, records, first, second} {
			out.section(section)
		}
		fs := crashfs.New()
		must(t, fs.MkdirAll(dataDir))
		if err := Restore(tiny(fs), &stream); err != nil {
			if left := files(t, fs, ""); len(left) > 0 {
				t.Fatalf("%v left %v", err, left)
			}
			return
		}
		l, err := Open(tiny(fs), newModel())
		if err != nil {
			if len(records) == 0 {
				t.Fatal(err)
			}
			return
		}
		_, _ = l.NewReader().Read(1) // it need only not panic
		must(t, l.Close())
	})
}

func TestASnapshotCarriesDamageAsItIs(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(tiny(fs))
		d.fill(20, 900)
		segments := files(t, fs, extSegment)
		must(t, fs.FlipBit(segments[0], 500, 0))
		writeFile(t, fs, segments[1], fs.Contents(segments[1])[:1500])
		lost := slices.Sorted(maps.Keys(d.unreadable()))
		snap, err := d.log.Snapshot()
		must(t, err)
		other := crashfs.New()
		must(t, Restore(tiny(other), bytes.NewReader(streamOf(t, snap))))
		d.close()
		must(t, d.tryOpen(tiny(other)))
		defer d.close()
		if got := slices.Sorted(maps.Keys(d.unreadable())); len(lost) < 2 || !slices.Equal(got, lost) {
			t.Errorf("bodies %v are unreadable in the copy, and %v in the original", got, lost)
		}
	})
}
