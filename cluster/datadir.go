package cluster

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"path/filepath"
	"slices"

	"github.com/warrenmq/warren/core/store"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/core/store/vfs"
)

// permanent marks an error that opening the data directory again cannot cure.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

func isPermanent(err error) bool { return errors.As(err, new(permanent)) }

// mustWipe is for a node whose log can no longer be believed.
func mustWipe(dir string, cause error) error {
	return permanent{fmt.Errorf("%w: wipe %s and start the node again, and it will copy the data from the others", cause, dir)}
}

// shortLog says that a log has lost entries, as an old copy of a directory has.
type shortLog struct{ last, reached uint64 }

func (e shortLog) Error() string {
	return fmt.Sprintf("this node's log ends at entry %d, but it once reached %d", e.last, e.reached)
}

// dataDir is an open data directory.
type dataDir struct {
	opts    journal.Options
	replica *journal.Replica
	state   *stateFile // nil until the node belongs to a cluster

	setAside uint32
}

func openDataDir(opts journal.Options, node string) (*dataDir, error) {
	opts.KeepBytes = math.MaxInt64 / 2  // the group sets the bound; see group.keep
	before, _ := opts.FS.List(opts.Dir) // opening makes the directory, or says what is wrong with it
	replica, err := journal.OpenReplica(opts, func() journal.Machine { return store.NewState() })
	if err != nil {
		if errors.Is(err, journal.ErrCorrupt) && slices.ContainsFunc(before, func(e vfs.Entry) bool { return e.Name == stateName }) {
			err = mustWipe(opts.Dir, err)
		}
		return nil, err
	}
	d := &dataDir{opts: opts, replica: replica}
	if d.state, err = openState(opts); errors.Is(err, journal.ErrCorrupt) {
		err = mustWipe(opts.Dir, err)
	} else if d.state != nil {
		err = d.check(node, setAside(before))
	}
	if err == nil {
		err = d.noteSetAside()
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func (d *dataDir) check(node string, setAside uint32) error {
	s, dir := d.state.current.Load(), d.opts.Dir
	switch last := uint64(d.replica.Last().Index); {
	case s.Node != node:
		return permanent{fmt.Errorf("the data directory %s belongs to node %s, but this is node %s (--node)", dir, s.Node, node)}
	case !s.Members.has(s.ID):
		return permanent{errRemoved(s.Node, s.Cluster)}
	case setAside != 0 && setAside != s.SetAside:
		return mustWipe(dir, errors.New("`warren repair` has changed this node's log, so it may lack what it told the cluster it had"))
	case last < s.Held:
		return mustWipe(dir, shortLog{last, s.Held})
	}
	return nil
}

// setAside is a checksum of the names of the damaged files that were kept, or 0.
func setAside(files []vfs.Entry) (sum uint32) {
	for _, f := range files {
		if filepath.Ext(f.Name) == ".damaged" {
			sum = crc32.Update(sum, castagnoli, []byte(f.Name))
		}
	}
	return sum
}

// noteSetAside accepts what recovery has set aside, which unlike a repair loses nothing.
func (d *dataDir) noteSetAside() error {
	files, err := d.opts.FS.List(d.opts.Dir)
	if d.setAside = setAside(files); err != nil || d.state == nil || d.state.current.Load().SetAside == d.setAside {
		return err
	}
	return d.state.update(func(s *state) { s.SetAside = d.setAside })
}

// enrol makes the directory a cluster's.
func (d *dataDir) enrol(s state) (err error) {
	last := d.replica.Last()
	s.Term, s.Inherited, s.Held, s.SetAside = last.Term, uint64(last.Index), uint64(last.Index), d.setAside
	if err = createState(d.opts, &s); err == nil {
		d.state, err = openState(d.opts)
	}
	return err
}

func (d *dataDir) close() (err error) {
	if d.state != nil {
		err = d.state.file.Close()
	}
	return errors.Join(err, d.replica.Close())
}
