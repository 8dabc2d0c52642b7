package journal

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/warrenmq/warren/internal/crashfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The model's records are four words: an operation, a key, a body and its checksum.
const (
	opPut = iota + 1
	opDelete
	opBegin // the key is the group's number
	opEnd
	opRestore // sets the number of groups, in a checkpoint
	recordLen = 32
)

type entry struct {
	body BodyID
	sum  uint32
}

// model is a Machine that maps keys to bodies, and insists on whole groups in order.
type model struct {
	entries map[uint64]entry
	groups  uint64
	lenient bool
	refuse  uint64 // a group that Apply rejects
}

func newModel() *model { return &model{entries: map[uint64]entry{}} }

func record(b []byte, op, key uint64, e entry) []byte {
	return appendWords(b, op, key, uint64(e.body), uint64(e.sum))
}

func (m *model) Apply(records []byte) error {
	if len(records)%recordLen != 0 {
		return errors.New("a partial record")
	}
	inGroup := false
	for r := range slices.Chunk(records, recordLen) {
		switch key := le.Uint64(r[8:]); le.Uint64(r) {
		case opPut:
			m.entries[key] = entry{BodyID(le.Uint64(r[16:])), uint32(le.Uint64(r[24:]))}
		case opDelete:
			delete(m.entries, key)
		case opBegin:
			if key == m.refuse || key != m.groups+1 && !m.lenient {
				return fmt.Errorf("refused group %d after group %d", key, m.groups)
			}
			inGroup = true
		case opEnd, opRestore:
			m.groups, inGroup = key, false
		default:
			return errors.New("an unknown record")
		}
	}
	if inGroup {
		return errors.New("a group was split")
	}
	return nil
}

func (m *model) Checkpoint() []byte {
	b := record(nil, opRestore, m.groups, entry{})
	for key, e := range m.entries {
		b = record(b, opPut, key, e)
	}
	return b
}

func (*model) Bodies(checkpoint []byte, live func(BodyID)) error {
	for r := range slices.Chunk(checkpoint, recordLen) {
		if len(r) == recordLen && le.Uint64(r) == opPut {
			live(BodyID(le.Uint64(r[16:])))
		}
	}
	return nil
}

const dataDir = "data"

func tiny(fs *crashfs.FS) Options {
	return Options{Dir: dataDir, FS: fs, SegmentBytes: 4 << 10, CheckpointBytes: 8 << 10, BatchBytes: 1 << 10}
}

// driver appends groups to a log, and remembers the state after each.
type driver struct {
	t         testing.TB
	rng       *rand.Rand
	log       *Log
	states    []map[uint64]entry // states[g] is as of group g
	confirmed int
	lastKey   uint64
	lastBody  BodyID // the highest that was confirmed
	lastMark  Mark
}

func newDriver(t testing.TB, seed uint64) *driver {
	return &driver{t: t, rng: rand.New(rand.NewPCG(seed, 1)), states: []map[uint64]entry{{}}}
}

func (d *driver) state() map[uint64]entry { return d.states[len(d.states)-1] }
func (d *driver) keys() []uint64          { return slices.Sorted(maps.Keys(d.state())) }

// tryOpen recovers, and checks that the result is the state after some group
// that is no earlier than the last one confirmed.
func (d *driver) tryOpen(opts Options) error {
	d.t.Helper()
	m := newModel()
	l, err := Open(opts, m)
	if err != nil {
		return err
	}
	g := int(m.groups)
	if g < d.confirmed || g >= len(d.states) || !maps.Equal(m.entries, d.states[g]) {
		_ = l.Close()
		d.t.Fatalf("recovered %d entries as of group %d; %d groups were confirmed and %d appended", len(m.entries), g, d.confirmed, len(d.states)-1)
	}
	d.log, d.states, d.confirmed, d.lastMark = l, d.states[:g+1], g, 0
	return nil
}

func (d *driver) open(opts Options) {
	d.t.Helper()
	if err := d.tryOpen(opts); err != nil {
		d.t.Fatalf("Open: %v", err)
	}
	l := d.log
	d.t.Cleanup(func() { _ = l.Close() })
	d.checkBodies()
}

func (d *driver) close() {
	d.t.Helper()
	must(d.t, d.log.Close())
	d.confirmed = len(d.states) - 1
}

// unreadable returns the errors from reading every live body, by id.
func (d *driver) unreadable() map[BodyID]error {
	d.t.Helper()
	r := d.log.NewReader()
	defer r.Release()
	errs := map[BodyID]error{}
	for _, key := range d.keys() {
		e := d.state()[key]
		if body, err := r.Read(e.body); err != nil {
			errs[e.body] = err
		} else if checksum(body) != e.sum {
			d.t.Fatalf("body %d has the wrong contents", e.body)
		}
	}
	return errs
}

func (d *driver) checkBodies() {
	d.t.Helper()
	for _, err := range d.unreadable() {
		d.t.Fatal(err)
	}
}

func (d *driver) body(size int) []byte {
	var seed [32]byte
	le.PutUint64(seed[:], d.rng.Uint64())
	b := make([]byte, size)
	_, _ = rand.NewChaCha8(seed).Read(b)
	return b
}

// change is one group.
type change struct {
	sizes   []int    // of new bodies
	aliases []uint64 // keys whose bodies get a second key
	deletes []uint64
	lazy    bool
}

func (d *driver) append(c change) Mark {
	g, next := uint64(len(d.states)), maps.Clone(d.state())
	w := d.log.Begin()
	put := func(e entry) {
		d.lastKey++
		next[d.lastKey], w.Records = e, record(w.Records, opPut, d.lastKey, e)
	}
	w.Records = record(w.Records, opBegin, g, entry{})
	for _, size := range c.sizes {
		data := d.body(size)
		e := entry{w.Body(data), checksum(data)}
		if e.body <= d.lastBody {
			d.t.Errorf("got body id %d after %d was durable", e.body, d.lastBody)
		}
		put(e)
	}
	for _, key := range c.aliases {
		put(next[key])
	}
	for _, key := range c.deletes {
		delete(next, key)
		w.Records = record(w.Records, opDelete, key, entry{})
	}
	w.Records = record(w.Records, opEnd, g, entry{})
	d.states = append(d.states, next)
	if c.lazy {
		d.lastMark = w.EndLazy()
	} else {
		d.lastMark = w.End()
	}
	return d.lastMark
}

// confirm waits for all that was appended.
func (d *driver) confirm() error {
	if err := d.log.Wait(d.lastMark); err != nil {
		return err
	}
	d.confirmed = len(d.states) - 1
	for _, e := range d.state() {
		d.lastBody = max(d.lastBody, e.body)
	}
	return nil
}

// commit appends a group, waits for it, and lets the background catch up. It
// needs a synctest bubble.
func (d *driver) commit(c change) {
	d.t.Helper()
	d.append(c)
	must(d.t, d.confirm())
	synctest.Wait()
}

func (d *driver) fill(groups int, sizes ...int) {
	d.t.Helper()
	for range groups {
		d.commit(change{sizes: sizes})
	}
}

// randomChange keeps the state small, and lets a few old keys linger.
func (d *driver) randomChange() change {
	c := change{lazy: d.rng.IntN(4) == 0}
	for range []int{0, 1, 1, 1, 2, 6}[d.rng.IntN(6)] {
		c.sizes = append(c.sizes, d.rng.IntN([]int{1, 100, 300, 300, 600, 3000}[d.rng.IntN(6)]))
	}
	for _, key := range d.keys() {
		if d.rng.IntN(60) == 0 {
			c.aliases = append(c.aliases, key)
		}
		if key%7 != 0 && d.rng.IntN(3) == 0 || d.rng.IntN(40) == 0 {
			c.deletes = append(c.deletes, key)
		}
	}
	return c
}

// churn appends random groups, with idle spells, until the log fails.
func (d *driver) churn(groups int) {
	for i := range groups {
		d.append(d.randomChange())
		if d.rng.IntN(2) == 0 {
			if d.confirm() != nil {
				return
			}
			synctest.Wait()
		}
		if i%16 == 15 {
			idle()
		}
	}
}

// idle gives the log several seconds of nothing to do.
func idle() {
	time.Sleep(4 * time.Second)
	synctest.Wait()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// files returns the paths that end in suffix.
func files(t testing.TB, fs *crashfs.FS, suffix string) (paths []string) {
	t.Helper()
	entries, err := fs.List(dataDir)
	must(t, err)
	for _, e := range entries {
		if strings.HasSuffix(e.Name, suffix) {
			paths = append(paths, filepath.Join(dataDir, e.Name))
		}
	}
	return paths
}

func contents(t testing.TB, fs *crashfs.FS) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, path := range files(t, fs, "") {
		all[path] = string(fs.Contents(path))
	}
	return all
}

func writeFile(t testing.TB, fs *crashfs.FS, path string, data []byte) {
	t.Helper()
	must(t, fs.MkdirAll(filepath.Dir(path)))
	f, err := fs.Create(path)
	must(t, err)
	must(t, errors.Join(plainWrite(f, data, 0), f.Sync(), f.Close(), fs.SyncDir(filepath.Dir(path))))
}

func fsWith(t testing.TB, all map[string]string) *crashfs.FS {
	t.Helper()
	fs := crashfs.New()
	for path, data := range all {
		writeFile(t, fs, path, []byte(data))
	}
	return fs
}

// clone returns a driver that expects what d does, without a log.
func (d *driver) clone(t testing.TB) *driver {
	c := *d
	c.t, c.log, c.states = t, nil, slices.Clone(d.states)
	return &c
}

// bubble runs a test with a fake clock, a new file system and a driver.
func bubble(t *testing.T, seed uint64, test func(*testing.T, *crashfs.FS, *driver)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, crashfs.New(), newDriver(t, seed)) })
}
