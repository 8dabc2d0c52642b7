package core_test

import (
	"errors"
	"slices"
	"strings"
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
		r.check(r.broker.DeletePolicy("/", "p"))
		c.send("q", "e")
		wantBodies(t, c.drain("q"), "b", "c", "d", "e")
	})
}

func TestAPolicyNeverShortensTheLifeOfWhatIsQueued(t *testing.T) {
	for _, restart := range []bool{false, true} {
		withRig(t, core.Options{}, func(t *testing.T, r *rig) {
			c := r.connect()
			pass := func(d time.Duration) {
				if r.settle(); restart {
					r.restart()
					c = r.connect()
				}
				r.sleep(d)
			}
			for _, name := range []string{"lowered", "lifted"} {
				c.declare(name, nil)
			}
			c.send("lowered", "for ever")
			r.check(c.Publish(message.New("", "lowered", nil, []byte("transient")), false))
			pass(time.Hour)
			r.setPolicy("p", "", table("message-ttl", 60_000))
			c.send("lowered", "a minute")
			c.send("lifted", "kept")
			pass(0)
			r.setPolicy("p", "^lowered$", table("message-ttl", 1000))
			c.send("lowered", "a second")
			pass(30 * time.Second)
			if want := []string{"a minute", "for ever", "transient"}; restart {
				wantBodies(t, c.drain("lowered"), want[:2]...)
			} else {
				wantBodies(t, c.drain("lowered"), want...)
			}
			pass(time.Hour)
			wantBodies(t, c.drain("lifted"), "kept")
		})
	}
}

func TestSequencesGivenOutAgainHaveTheNewTTL(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", nil)
		r.check(c.Publish(message.New("", "q", nil, []byte("transient")), false))
		r.settle()
		r.setPolicy("p", "", table("message-ttl", 1000))
		r.restart()
		r.connect().send("q", "a")
		r.settle()
		r.restart()
		r.sleep(2 * time.Second)
		wantBodies(t, r.connect().drain("q"))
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

func (r *rig) queue(name string) core.QueueStatus {
	r.t.Helper()
	r.settle()
	q, ok := r.broker.Queue("/", name)
	if !ok {
		r.t.Fatalf("there is no queue %q", name)
	}
	return q.Status()
}

func TestWhichLimitApplies(t *testing.T) {
	for _, tc := range []struct {
		name     string
		args     message.Table
		policies []core.Policy
		want     int
	}{
		{"the policy's is lower", table("x-max-length", 4), []core.Policy{{Definition: table("max-length", 2)}}, 2},
		{"the argument's is lower", table("x-max-length", 1), []core.Policy{{Definition: table("max-length", 2)}}, 1},
		{"the highest priority", nil, []core.Policy{{Definition: table("max-length", 2)}, {Priority: 1, Definition: table("max-length", 3)}}, 3},
		{"policies never merge", nil, []core.Policy{{Definition: table("max-length", 2)}, {Priority: 1, Definition: table("queue-mode", "lazy")}}, 5},
		{"another type of queue", nil, []core.Policy{{ApplyTo: "quorum_queues", Definition: table("max-length", 2)}}, 5},
		{"only exchanges", nil, []core.Policy{{ApplyTo: "exchanges", Definition: table("max-length", 2)}}, 5},
		{"another name", nil, []core.Policy{{Pattern: "^x", Definition: table("max-length", 2)}}, 5},
		{"a stream has no length", table("x-queue-type", "stream"), []core.Policy{{Definition: table("max-length", 2)}}, 5},
		{"a stream has a size", table("x-queue-type", "stream"), []core.Policy{{Definition: table("max-length-bytes", 3)}}, 3},
	} {
		t.Run(tc.name, func(t *testing.T) {
			withRig(t, core.Options{}, func(t *testing.T, r *rig) {
				for i, p := range tc.policies {
					p.VHost, p.Name = "/", string(rune('a'+i))
					r.check(r.broker.SetPolicy(p))
				}
				for range 2 { // the second time from the log
					c := r.connect()
					c.declare("q", tc.args)
					c.send("q", "a", "b", "c", "d", "e")
					if got := min(5, r.queue("q").Ready); got != tc.want {
						t.Fatalf("%d messages are ready, want %d", got, tc.want)
					}
					r.restart()
				}
			})
		})
	}
}

func TestExpiryByPolicyCountsFromThePolicy(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		r.connect().declare("q", nil)
		r.sleep(time.Hour)
		r.setPolicy("p", "", table("expires", 60_000))
		r.sleep(59 * time.Second)
		r.queue("q")
		r.sleep(2 * time.Second)
		if _, ok := r.broker.Queue("/", "q"); ok {
			t.Error("the queue has not expired")
		}
	})
}

func TestPolicyGivesAnAlternateExchangeAndAnAckTimeout(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", nil)
		r.check(c.Bind(core.BindingSpec{Source: "amq.fanout", Destination: "q"}))
		r.check(c.Consume(core.ConsumerSpec{Queue: "q", Tag: "c"}))
		r.setPolicy("p", "^(amq.direct|q)$", table("alternate-exchange", "amq.fanout", "consumer-timeout", 1000))
		r.check(c.Publish(message.New("amq.direct", "nowhere", nil, []byte("a")), false))
		wantBodies(t, c.received(), "ca")
		if r.sleep(2 * time.Second); c.failure == nil {
			t.Error("the consumer that was already running has no timeout")
		}
	})
}

func TestBadPoliciesAreRefused(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		for cause, p := range map[string]core.Policy{
			"ha-mode":          {Definition: table("ha-mode", "all")},
			"max-priority":     {Definition: table("max-priority", 3)},
			"message-ttl":      {Definition: table("message-ttl", -1)},
			"retry-multiplier": {Definition: table("retry-multiplier", 2)},
			"pattern":          {Pattern: "(", Definition: table("expires", 1)},
			"apply-to":         {ApplyTo: "things", Definition: table("expires", 1)},
			"definition":       {},
		} {
			p.VHost, p.Name = "/", "p"
			if err := r.broker.SetPolicy(p); !errors.Is(err, core.ErrPrecondition) || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want a refusal that names %s", err, cause)
			}
		}
	})
}

// It runs on the real clock, which is what ends a match.
func TestAPolicyThatRunsAwayIsRefusedByName(t *testing.T) {
	r := newRig(t, core.Options{})
	r.check(r.start())
	c, hard := r.connect(), strings.Repeat("a", 100)+"!"
	policy := core.Policy{VHost: "/", Name: "p", Pattern: `^(?!amq)(a+)+$`, Definition: table("max-length", 1)}
	wantRefusal := func(what string, err error) {
		t.Helper()
		if !errors.Is(err, core.ErrPrecondition) || !strings.Contains(err.Error(), "policy 'p'") || !strings.Contains(err.Error(), "backtracks") {
			t.Errorf("%s: %v", what, err)
		}
	}
	c.declare(hard, nil)
	wantRefusal("setting it", r.broker.SetPolicy(policy))

	// An import, like a restart, leaves such a queue without the policy.
	r.check(r.broker.Load(core.Definitions{Policies: []core.Policy{policy}}))
	c.declare(hard, nil)
	c.declare("aaa", nil)
	for name, want := range map[string]string{hard: "", "aaa": "p"} {
		if q, _ := r.broker.Queue("/", name); q.Status().Policy != want {
			t.Errorf("%s has the policy %q, want %q", name, q.Status().Policy, want)
		}
	}
	_, err := c.DeclareQueue(core.QueueSpec{Name: hard + "!"})
	wantRefusal("a new queue", err)
	wantRefusal("a new exchange", c.DeclareExchange(core.ExchangeSpec{Name: hard, Kind: "direct"}))
	wantRefusal("an imported queue", r.broker.Load(core.Definitions{Queues: []core.QueueDefinition{{VHost: "/", QueueSpec: core.QueueSpec{Name: hard + "!"}}}}))
}
