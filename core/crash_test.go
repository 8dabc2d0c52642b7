package core_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store/vfs"
	"github.com/warrenmq/warren/internal/crashfs"
)

var errPromiseBroken = errors.New("the recovered state is none that the broker may have")

// verify starts a stopped rig and checks it against the script. The broker takes
// one more message and loses power first, since what recovery accepted from a
// cache may not have been on the disk.
func (s *script) verify(seed uint64) error {
	r := s.rig
	if err := r.start(); err != nil {
		return err
	}
	c := r.connect()
	c.declare("later", nil)
	c.send("later", "kept")
	r.check(c.AwaitSafe())
	r.crash(seed)
	if err := r.start(); err != nil {
		return fmt.Errorf("second start: %w", err)
	}
	c = r.connect()
	if _, err := c.InspectQueue("later"); err != nil || len(c.drain("later")) != 1 {
		return fmt.Errorf("%w: a message confirmed after recovery is lost", errPromiseBroken)
	}
	got, err := s.observe(c)
	if err == nil && !slices.ContainsFunc(s.states[s.promised:], func(want durableState) bool { return reflect.DeepEqual(got, want.tidied()) }) {
		err = fmt.Errorf("%w:\n      got %+v\n promised %+v\nattempted %+v", errPromiseBroken, got, s.states[s.promised], s.states[len(s.states)-1])
	}
	return err
}

// tidied makes empty queues alike.
func (s durableState) tidied() durableState {
	for name, ids := range s.Queues {
		s.Queues[name] = append([]int(nil), ids...)
	}
	return s
}

// observe empties the queues.
func (s *script) observe(c *client) (durableState, error) {
	state := durableState{Queues: map[string][]int{}}
	_, err := s.rig.broker.Login(core.Credentials{User: "alice", Certified: true})
	state.HasAlice = err == nil
	for _, name := range []string{"audit", "capped", "dead", "history", "overflow", "work"} {
		if _, err := c.InspectQueue(name); err != nil {
			continue
		}
		spec := core.ConsumerSpec{Queue: name, Tag: name}
		if name == "history" {
			spec.Args = table("x-stream-offset", "first")
		}
		s.rig.settle()
		s.rig.check(c.Consume(spec))
		state.Queues[name] = nil
		for _, d := range c.received() {
			id := numberOf(d.Message)
			if !bytes.Equal(d.Message.Body(), numberedBody(id, scriptedSize(id))) {
				return state, fmt.Errorf("message %d in %s is corrupt", id, name)
			}
			if !d.Redelivered && slices.Contains(s.delivered[name], id) {
				return state, fmt.Errorf("message %d in %s is not flagged redelivered", id, name)
			}
			state.Queues[name] = append(state.Queues[name], id)
		}
	}
	if c.CheckExchange("fan") == nil {
		s.rig.check(c.Publish(message.New("fan", "", nil, nil), false))
		state.Bound = []string{}
		for _, d := range c.received() {
			state.Bound = append(state.Bound, d.consumer)
		}
		slices.Sort(state.Bound)
	}
	if n := s.rig.broker.Health().Damaged; n > 0 {
		return state, fmt.Errorf("%d messages are damaged", n)
	}
	return state, nil
}

// inTurn calls trial with 1, 2 and so on, each with a new rig, until it reports
// that the script ended before its fault came.
func inTurn(t *testing.T, trial func(r *rig, n int) (struck bool, err error)) {
	n := 0
	for struck := true; struck && !t.Failed(); {
		n++
		synctest.Test(t, func(t *testing.T) {
			var err error
			if struck, err = trial(newRig(t, core.Options{Log: tinyLog}), n); err != nil {
				t.Fatalf("with the fault at %d: %v", n, err)
			}
		})
	}
	t.Logf("%d trials", n)
}

// scriptUntil runs the script, which only the fault at the nth operation may stop.
func scriptUntil(r *rig, n int) (s *script, struck bool) {
	s, err := runScript(r)
	if struck = r.fs.Ops() >= n; !struck {
		r.check(err)
	}
	return s, struck
}

func TestCrashAtEveryOperation(t *testing.T) {
	t.Parallel()
	inTurn(t, func(r *rig, n int) (bool, error) {
		r.fs.CrashAt(n)
		s, struck := scriptUntil(r, n)
		if r.crash(uint64(n)); n%2 == 0 { // and again, while it recovers
			r.fs.CrashAt(1 + n/2%40)
			_ = r.start()
			r.crash(uint64(n))
		}
		return struck, s.verify(uint64(n))
	})
}

func TestKillAtEveryOperation(t *testing.T) {
	t.Parallel()
	inTurn(t, func(r *rig, n int) (bool, error) {
		r.fs.CrashAt(n)
		s, struck := scriptUntil(r, n)
		r.fs = r.fs.Kill()
		_ = r.stop() // its disk is gone
		return struck, s.verify(uint64(n))
	})
}

func TestFailEveryOperation(t *testing.T) {
	t.Parallel()
	inTurn(t, func(r *rig, n int) (bool, error) {
		r.fs.FailAt(n)
		s, struck := scriptUntil(r, n)
		_ = r.stop() // it may repeat the failure, or be the one to meet it
		if r.fs.FailAt(0); r.fs.OpenFiles() > 0 {
			return struck, errors.New("a file is still open")
		}
		return struck, s.verify(uint64(n))
	})
}

// The tests above mean little unless the script reaches all of the log's upkeep.
func TestCrashScriptCheckpointsAndCleansUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, seen := newRig(t, core.Options{Log: tinyLog}), map[string]bool{}
		r.fs.FailIf(func(op crashfs.Op, name string) error {
			seen[string(op)+" "+filepath.Ext(name)] = true
			return nil
		})
		_, err := runScript(r)
		r.check(errors.Join(err, r.stop()))
		for _, event := range []string{"remove .checkpoint", "rename .seg", "read .seg", "read .pack"} {
			if !seen[event] {
				t.Errorf("the script did not lead to %q, only to %v", event, seen)
			}
		}
	})
}

// unsyncedSegments is a file system that only pretends to sync the log.
type unsyncedSegments struct{ vfs.FS }

type unsyncedFile struct{ vfs.File }

func (unsyncedFile) Sync() error { return nil }

func (u unsyncedSegments) Open(name string) (vfs.File, error) {
	f, err := u.FS.Open(name)
	if err == nil && strings.HasSuffix(name, ".seg") {
		f = unsyncedFile{f}
	}
	return f, err
}

func TestCrashCheckerCatchesASkippedSync(t *testing.T) {
	caught := false
	inTurn(t, func(r *rig, n int) (bool, error) {
		r.wrapFS = func(fs vfs.FS) vfs.FS { return unsyncedSegments{fs} }
		r.fs.CrashAt(n)
		s, struck := scriptUntil(r, n)
		r.crash(uint64(n))
		r.wrapFS = nil
		caught = errors.Is(s.verify(uint64(n)), errPromiseBroken)
		return struck && !caught, nil
	})
	if !caught {
		t.Error("no crash showed that the log was not synced")
	}
}
