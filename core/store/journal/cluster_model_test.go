package journal

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/warrenmq/warren/internal/crashfs"
)

func newMachine() Machine { return newModel() }

// logged is an entry, and the state once it is applied.
type logged struct {
	Entry
	state    *model
	nextBody BodyID
}

// raftLog is a whole log, by index.
type raftLog []logged

func (l raftLog) last() logged { return l[len(l)-1] }

// shared returns the last index that two logs agree on.
func (l raftLog) shared(o raftLog) (i Mark) {
	for int(i)+1 < min(len(l), len(o)) && l[i+1].Term == o[i+1].Term {
		i++
	}
	return i
}

func (l raftLog) entries() (all []Entry) {
	for _, e := range l {
		all = append(all, e.Entry)
	}
	return all
}

// raft plays the rest of a cluster to one Replica, and remembers what that may hold.
type raft struct {
	*driver
	leading, rival raftLog // the leader's log, and one that may come back
	term           uint64
	committed      Mark

	node        *Replica
	held, maybe raftLog // what it acknowledged, and what it is being given
}

func newRaft(d *driver) *raft {
	empty := raftLog{{state: newModel(), nextBody: 1}}
	c := &raft{driver: d, leading: empty, rival: empty, held: empty, maybe: empty}
	c.elect(empty)
	return c
}

// inert adds an entry of Raft's own.
func (c *raft) inert(typ uint8, data []byte) {
	e := c.leading.last()
	e.Entry = Entry{Point{e.Index + 1, c.term}, typ, data}
	c.leading = append(c.leading, e)
}

func (c *raft) elect(log raftLog) {
	c.rival, c.leading = c.leading, slices.Clone(log)
	c.term++
	c.inert(0, nil)
}

// electAnyone picks a leader that has at least what is committed.
func (c *raft) electAnyone() {
	log := c.leading
	if c.rival.shared(log) >= c.committed && c.rng.IntN(2) == 0 {
		log = c.rival
	}
	c.elect(log[:int(c.committed)+1+c.rng.IntN(len(log)-int(c.committed))])
}

// propose adds the batches of some groups, with Raft's own entries among them.
func (c *raft) propose(changes ...func() change) {
	last := c.leading.last()
	c.log = new(Log)
	c.log.init(&store{opts: tiny(nil), space: new(space)}, 0, last.nextBody)
	c.states = append(make([]map[uint64]entry, last.state.groups), last.state.entries)
	for _, next := range changes {
		ch := next()
		ch.lazy = false
		c.append(ch)
	}
	c.log.cutOpenLocked()
	for _, b := range c.log.ready {
		last := c.leading.last()
		m := &model{entries: maps.Clone(last.state.entries), groups: last.state.groups}
		must(c.t, m.Apply(b.records))
		b.finish()
		c.leading = append(c.leading, logged{Entry{Point: Point{last.Index + 1, c.term}, Data: b.encode()}, m, b.nextBody})
		switch c.rng.IntN(10) {
		case 0:
			c.inert(0, nil)
		case 1:
			c.inert(uint8(1+c.rng.IntN(255)), c.body(1+c.rng.IntN(2000)))
		}
	}
}

func (c *raft) publish(sizes ...int) { c.propose(func() change { return change{sizes: sizes} }) }

func (c *raft) settleAll() { c.propose(func() change { return change{deletes: c.keys()} }) }

// deliver brings the node's log up to an index of the leader's.
func (c *raft) deliver(to Mark) error {
	from := c.held.shared(c.leading) + 1
	if from > to {
		return nil
	}
	c.maybe = c.leading[: to+1 : to+1]
	err := c.node.Append(context.Background(), c.leading[from:to+1].entries())
	if err == nil {
		c.held = c.maybe
	}
	synctest.Wait()
	return err
}

func (c *raft) commit(to Mark) error {
	c.committed = max(c.committed, to)
	defer synctest.Wait()
	return c.node.Commit(to)
}

func (c *raft) catchUp() {
	c.t.Helper()
	must(c.t, c.deliver(c.leading.last().Index))
	must(c.t, c.commit(c.leading.last().Index))
}

// stream returns another node's snapshot at an index of the leader's log.
func (c *raft) stream(at Mark) []byte {
	c.t.Helper()
	other, err := OpenReplica(tiny(crashfs.New()), newMachine)
	must(c.t, err)
	for part := range slices.Chunk(c.leading[1:], 4) {
		must(c.t, other.Append(context.Background(), part.entries()))
		must(c.t, other.Commit(min(at, part.last().Index)))
		synctest.Wait()
	}
	idle()
	snap, err := other.Snapshot()
	must(c.t, err)
	if snap.Point != c.leading[at].Point {
		c.t.Fatalf("a snapshot at %v, want %v", snap.Point, c.leading[at].Point)
	}
	defer func() { must(c.t, other.Close()) }()
	return streamOf(c.t, snap)
}

func streamOf(t testing.TB, snap *Snapshot) []byte {
	t.Helper()
	defer snap.Close()
	var stream bytes.Buffer
	n, err := snap.WriteTo(&stream)
	if must(t, err); n != snap.Bytes || n != int64(stream.Len()) {
		t.Fatalf("announced %d bytes, counted %d and wrote %d", snap.Bytes, n, stream.Len())
	}
	return stream.Bytes()
}

func (c *raft) install(at Mark) error {
	c.committed = max(c.committed, at)
	x, err := c.node.Receive(bytes.NewReader(c.stream(at)))
	if err != nil {
		return err
	}
	c.maybe = c.leading[: at+1 : at+1]
	if err := c.node.Install(x); err != nil {
		return err
	}
	c.held = c.maybe
	if p := c.leading[at].Point; c.node.Base() != p || c.node.Applied() != p || c.node.Last() != p {
		c.t.Fatalf("Base, Applied and Last are %v, %v and %v after installing %v", c.node.Base(), c.node.Applied(), c.node.Last(), p)
	}
	return nil
}

// step does something at random.
func (c *raft) step() error {
	between := func(from, to Mark) Mark { return from + Mark(c.rng.IntN(int(to-from)+1)) }
	matched, last := c.held.shared(c.leading), c.leading.last().Index
	switch n := c.rng.IntN(20); {
	case n < 3:
		c.electAnyone()
	case n < 7:
		return c.commit(between(min(c.committed, matched), matched))
	case n < 8:
		return c.install(between(c.committed, last))
	case n < 9:
		c.node.Keep(between(0, 2*last))
	case n < 11:
		idle()
		return c.checkEntries()
	default:
		c.propose(c.randomChange, c.randomChange)
		last = c.leading.last().Index
		return c.deliver(max(between(matched, last), between(matched, last)))
	}
	return nil
}

// tryOpenNode checks that the node has all that it acknowledged, and nothing made up.
func (c *raft) tryOpenNode(opts Options) (err error) {
	c.t.Helper()
	if c.node, err = OpenReplica(opts, newMachine); err != nil {
		return err
	}
	node, last, least := c.node, c.node.Last(), c.held.shared(c.maybe)
	c.t.Cleanup(func() { _ = node.Close() })
	if int(last.Index) < len(c.maybe) && c.maybe[last.Index].Point == last {
		c.held = c.maybe
	}
	if last.Index < least || int(last.Index) >= len(c.held) || c.held[last.Index].Point != last || node.Applied().Index > c.committed {
		c.t.Fatalf("recovered up to %v, with %v applied; %d entries were acknowledged and %d committed", last, node.Applied(), least, c.committed)
	}
	c.held = c.held[: last.Index+1 : last.Index+1]
	c.maybe = c.held
	return nil
}

func (c *raft) openNode(opts Options) {
	c.t.Helper()
	must(c.t, c.tryOpenNode(opts))
	synctest.Wait()
	must(c.t, c.checkEntries())
}

// checkEntries reads all from Base on, in pieces.
func (c *raft) checkEntries() error {
	c.t.Helper()
	base, last := c.node.Base(), c.held.last().Index
	if base != c.held[base.Index].Point || base.Index > c.node.Applied().Index || c.node.Last().Index != last {
		c.t.Fatalf("Base is %v, Applied %v and Last %v, of %d entries", base, c.node.Applied(), c.node.Last(), last)
	}
	for next := base.Index + 1; next <= last; {
		entries, err := c.node.Read(next, last+1, 2500)
		if err != nil {
			return err
		}
		size := 0
		for _, e := range entries {
			term, err := c.node.Term(next)
			if want := c.held[next]; e.Point != want.Point || e.Type != want.Type || !bytes.Equal(e.Data, want.Data) || term != want.Term || err != nil {
				c.t.Fatalf("read %v of type %d with %d bytes, and term %d, %v; want %v of type %d with %d", e.Point, e.Type, len(e.Data), term, err, want.Point, want.Type, len(want.Data))
			}
			next, size = next+1, size+len(e.Data)
		}
		if size > 2500 && len(entries) > 1 {
			c.t.Fatalf("read %d bytes in %d entries", size, len(entries))
		}
	}
	for _, index := range []Mark{base.Index, last + 1} {
		if _, err := c.node.Read(index, index+1, 1); !errors.Is(err, ErrGone) {
			c.t.Fatalf("Read(%d) = %v, with Base %d and Last %d", index, err, base.Index, last)
		}
	}
	return nil
}

// checkState leads, and looks at what a core would find.
func (c *raft) checkState() {
	c.t.Helper()
	leader, err := c.node.Lead(func([]byte) {})
	must(c.t, err)
	want := c.held.last().state
	must(c.t, leader.Inspect(func(m Machine) error {
		if got := m.(*model); got.groups != want.groups || !maps.Equal(got.entries, want.entries) {
			return errors.New("the Machine differs from the model")
		}
		return nil
	}))
	c.log, c.states = leader.Log, []map[uint64]entry{want.entries}
	c.checkBodies()
	must(c.t, leader.Close())
}

// session runs the node for a while on a file system that may fail.
func (c *raft) session(fs *crashfs.FS, steps int) {
	c.t.Helper()
	err := c.tryOpenNode(tiny(fs))
	for i := 0; i < steps && err == nil; i++ {
		err = c.step()
	}
	if c.node != nil {
		err = errors.Join(err, c.node.Close())
	}
	if errors.Is(err, ErrCorrupt) || err != nil && !errors.Is(err, crashfs.ErrCrashed) && !errors.Is(err, crashfs.ErrInjected) {
		c.t.Fatal(err)
	}
	if n := fs.OpenFiles(); n != 0 {
		c.t.Fatalf("%d files are open after Close", n)
	}
}

// verify checks that the node recovers, catches up, and survives losing power then.
func (c *raft) verify(fs *crashfs.FS) {
	c.t.Helper()
	for range 2 {
		c.openNode(tiny(fs))
		idle()
		c.propose(c.randomChange)
		c.catchUp()
		c.checkState()
		fs = fs.Crash(c.rng.Uint64())
	}
}

// cluster runs a test with an open Replica.
func cluster(t *testing.T, seed uint64, test func(*testing.T, *crashfs.FS, *raft)) {
	t.Helper()
	bubble(t, seed, func(t *testing.T, fs *crashfs.FS, d *driver) {
		c := newRaft(d)
		c.openNode(tiny(fs))
		test(t, fs, c)
	})
}
