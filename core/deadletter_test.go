package core_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

func (c *client) take(queue string) uint64 {
	c.rig.t.Helper()
	if found, err := c.Get(queue, false); !found {
		c.rig.t.Fatalf("nothing in %s (%v)", queue, err)
	}
	return c.received()[0].Tag
}

func TestRejectInATransactionSurvivesACrashBeforeItsMove(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", table("x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead"))
		c.declare("dead", nil)
		c.declare("out", nil)
		c.send("q", "m")
		tx := c.Begin()
		r.check(tx.Settle(c.take("q"), false, core.Discard))
		r.check(tx.Publish(message.New("", "out", persistent(), []byte("x")), false))
		r.check(tx.Commit())
		synctest.Wait()
		r.crash(1)
		r.check(r.start())
		c = r.connect()
		wantBodies(t, c.drain("q"))
		wantBodies(t, c.drain("dead"), "m")
		wantBodies(t, c.drain("out"), "x")
	})
}

func TestDeadLetterPassesDedupAfterADelayedExchange(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		r.check(c.DeclareExchange(core.ExchangeSpec{Name: "later", Kind: "x-delayed-message", Durable: true, Args: table("x-delayed-type", "fanout")}))
		c.declare("q", table("x-dedup-window", 60_000, "x-dead-letter-exchange", "later"))
		r.check(c.Bind(core.BindingSpec{Source: "later", Destination: "q"}))
		props := persistent().WithHeaders(table("x-delay", 100)).WithText(message.MessageID, "id")
		r.check(c.Publish(message.New("", "q", props, []byte("m")), false))
		r.check(c.Settle(c.take("q"), false, core.Discard))
		r.sleep(time.Second)
		wantBodies(t, c.drain("q"), "m")
	})
}

func TestStuckDeadLetterIsRetriedWhileOthersKeepFailing(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", table("x-message-ttl", 0, "x-dead-letter-exchange", "amq.direct", "x-dead-letter-strategy", "at-least-once"))
		c.declare("dead", nil)
		r.check(c.Bind(core.BindingSpec{Source: "amq.fanout", Destination: "q"}))
		r.check(c.Publish(message.New("amq.fanout", "soon", nil, []byte("m")), false))
		r.settle()
		r.check(c.Bind(core.BindingSpec{Source: "amq.direct", Destination: "dead", Key: "soon"}))
		for range 5 {
			r.check(c.Publish(message.New("amq.fanout", "never", nil, nil), false))
			r.sleep(500 * time.Millisecond)
		}
		wantBodies(t, c.drain("dead"), "m")
	})
}

func TestDeadLetterIsDroppedWhenEveryTargetMakesACycle(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		for _, name := range []string{"a", "b"} {
			c.declare(name, table("x-message-ttl", 0, "x-dead-letter-exchange", "amq.fanout", "x-dead-letter-strategy", "at-least-once"))
			r.check(c.Bind(core.BindingSpec{Source: "amq.fanout", Destination: name}))
		}
		c.send("a", "m")
		r.sleep(time.Minute)
		for _, name := range []string{"a", "b"} {
			if left, err := c.Browse(name, 0, 10); len(left) != 0 || err != nil {
				t.Errorf("%s still holds %d (%v)", name, len(left), err)
			}
		}
	})
}
