package core_test

import (
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

func wantBodies(t *testing.T, got []delivery, want ...string) {
	t.Helper()
	var bodies []string
	for _, d := range got {
		bodies = append(bodies, d.consumer+string(d.Message.Body()))
	}
	if slices.Sort(bodies); !slices.Equal(bodies, want) {
		t.Errorf("got %q, want %q", bodies, want)
	}
}

func (r *rig) setPolicy(name, pattern string, definition message.Table) {
	r.t.Helper()
	r.check(r.broker.SetPolicy(core.Policy{VHost: "/", Name: name, Pattern: pattern, Definition: definition}))
}

func TestNewLimitsActOnWhatIsQueued(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", nil)
		c.declare("dead", nil)
		c.send("q", "a", "b", "c")
		r.sleep(time.Minute)
		c.send("q", "d")
		r.settle()
		dead := []any{"dead-letter-exchange", "", "dead-letter-routing-key", "dead"}

		r.setPolicy("p", "^q$", table(append(dead, "max-length", 3)...))
		wantBodies(t, c.drain("dead"), "a")
		r.setPolicy("p", "^q$", table(append(dead, "message-ttl", 90_000)...))
		r.sleep(31 * time.Second)
		wantBodies(t, c.drain("dead"), "b", "c")
		r.check(r.broker.DeletePolicy("/", "p"))
		r.sleep(time.Hour)
		wantBodies(t, c.drain("q"), "d")
	})
}

func TestSingleActiveConsumerCanBeSwitched(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", nil)
		for _, tag := range []string{"1", "2"} {
			r.check(c.Consume(core.ConsumerSpec{Queue: "q", Tag: tag, NoAck: true}))
		}
		r.setPolicy("p", "^q$", table("single-active-consumer", true))
		c.send("q", "a", "b")
		wantBodies(t, c.received(), "1a", "1b")
		r.check(r.broker.DeletePolicy("/", "p"))
		c.send("q", "c", "d")
		wantBodies(t, c.received(), "1c", "2d")
	})
}
