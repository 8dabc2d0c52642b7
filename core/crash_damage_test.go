package core_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
)

func (r *rig) files() map[string][]byte {
	entries, err := r.fs.List(r.options.Log.Dir)
	r.check(err)
	files := map[string][]byte{}
	for _, e := range entries {
		name := filepath.Join(r.options.Log.Dir, e.Name)
		files[name] = r.fs.Contents(name)
	}
	return files
}

// damage flips a bit in the one place where a segment has this text.
func (r *rig) damage(text string) (file string) {
	r.t.Helper()
	for name, data := range r.files() {
		if at := bytes.Index(data, []byte(text)); at >= 0 && filepath.Ext(name) == ".seg" {
			r.check(r.fs.FlipBit(name, int64(at), 0))
			return name
		}
	}
	r.t.Fatalf("no segment has %q", text)
	return ""
}

// confirmEach commits each message by itself.
func (c *client) confirmEach(queue string, bodies ...string) {
	for _, body := range bodies {
		c.send(queue, body)
		c.rig.check(c.AwaitSafe())
	}
}

// repairAfterRefusal expects start-up to name the damage and change nothing.
func (r *rig) repairAfterRefusal(err error, file string, before map[string][]byte) journal.Report {
	r.t.Helper()
	if !errors.Is(err, journal.ErrCorrupt) || !strings.Contains(err.Error(), filepath.Base(file)) || !strings.Contains(err.Error(), "offset") {
		r.t.Fatalf("start-up returned %v, want ErrCorrupt with an offset in %s", err, file)
	}
	if !maps.EqualFunc(r.files(), before, bytes.Equal) {
		r.t.Fatal("a refused start-up changed the directory")
	}
	report, err := core.Repair(r.options.Log)
	if r.check(err); len(report.Damage) == 0 || len(report.SetAside) == 0 {
		r.t.Fatalf("the report names no damage or no copy: %v", report)
	}
	r.check(r.start())
	return report
}

func (c *client) expectBodies(queue string, want ...string) {
	c.rig.t.Helper()
	if got := bodiesOf(c.drain(queue)); !slices.Equal(got, want) {
		c.rig.t.Fatalf("%s has %q, want %q", queue, got, want)
	}
}

func TestDamagedBodyIsSkippedAndCounted(t *testing.T) {
	for name, take := range map[string]func(*client) []delivery{
		"get": func(c *client) []delivery { return c.drain("jobs") },
		"consume": func(c *client) (all []delivery) {
			c.SetPrefetch(1, false)
			c.rig.check(c.Consume(core.ConsumerSpec{Queue: "jobs", Tag: "c"}))
			for got := c.received(); len(got) > 0; got = c.received() {
				all = append(all, got...)
				c.rig.check(c.Settle(0, true, core.Ack))
			}
			return all
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, core.Options{}, func(t *testing.T, r *rig) {
				c := r.connect()
				c.declare("jobs", nil)
				c.send("jobs", "first", "unlucky", "third")
				r.check(r.stop())
				r.damage("unlucky")
				r.check(r.start())
				if got := bodiesOf(take(r.connect())); !slices.Equal(got, []string{"first", "third"}) || r.broker.Health().Damaged != 1 {
					t.Fatalf("got %q with %d counted as damaged, want the other two and 1", got, r.broker.Health().Damaged)
				}
				r.restart()
				if r.connect().expectBodies("jobs"); r.broker.Health().Damaged != 0 {
					t.Error("the damaged message came back after a restart")
				}
			})
		})
	}
}

func TestRepairKeepsMessagesWhoseQueueDefinitionIsLost(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("intact", nil)
		c.confirmEach("intact", "a")
		c.declare("unlucky", nil)
		r.check(c.AwaitSafe())
		r.check(c.Bind(core.BindingSpec{Source: "amq.fanout", Destination: "unlucky"}))
		c.confirmEach("unlucky", "x", "y")
		c.confirmEach("intact", "b")
		r.crash(0)
		file := r.damage("unlucky")
		before := r.files()
		if report := r.repairAfterRefusal(r.start(), file, before); len(report.LostBatches) != 1 {
			t.Errorf("lost batches are %v, want one gap", report.LostBatches)
		}
		r.restart()
		c = r.connect()
		c.expectBodies("intact", "a", "b")
		adopted := c.recoveredQueues()
		if len(adopted) != 1 {
			t.Fatalf("recovered queues are %q, want one", adopted)
		}
		c.expectBodies(adopted[0], "x", "y")
		c.declare("unlucky", nil)
		c.expectBodies("unlucky")
	})
}

func (c *client) recoveredQueues() (names []string) {
	for id := range 50 {
		if info, err := c.InspectQueue(fmt.Sprint("recovered-", id)); err == nil {
			names = append(names, info.Name)
		}
	}
	return names
}

// TestFlipABitAnywhere damages a log that has one message in each batch. Whether
// the broker starts or has to be repaired, at most that message is lost, and
// never in silence.
func TestFlipABitAnywhere(t *testing.T) {
	t.Parallel()
	const stride = 5
	bodies := []string{"one", "two", "three", "four"}
	inTurn(t, func(r *rig, n int) (bool, error) {
		r.check(r.start())
		c := r.connect()
		c.declare("jobs", nil)
		r.check(c.AwaitSafe())
		c.confirmEach("jobs", bodies...)
		c.declare("last", nil) // damage to the very last batch passes for a torn write
		r.check(c.AwaitSafe())
		r.crash(0)

		var file string
		var end int
		for name, data := range r.files() {
			if at := bytes.Index(data, []byte("four")); at >= 0 {
				file, end = name, at+len("four")
			}
		}
		at := min(n*stride, end-1)
		r.check(r.fs.FlipBit(file, int64(at), uint(n%8)))
		before, reported := r.files(), false
		if err := r.start(); err != nil {
			r.repairAfterRefusal(err, file, before)
			reported = true
		}
		c = r.connect()
		var got []string
		for _, queue := range append(c.recoveredQueues(), "jobs") {
			if _, err := c.InspectQueue(queue); err == nil {
				got = append(got, bodiesOf(c.drain(queue))...)
			}
		}
		want := bodies
		if lost := slices.IndexFunc(bodies, func(b string) bool { return !slices.Contains(got, b) }); lost >= 0 && (reported || r.broker.Health().Damaged == 1) {
			want = slices.Delete(slices.Clone(bodies), lost, lost+1)
		}
		if !slices.Equal(got, want) {
			return false, fmt.Errorf("after damage at offset %d the messages are %q, want %q", at, got, want)
		}
		return at < end-1, nil
	})
}
