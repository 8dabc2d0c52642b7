package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

func wantCounts(t *testing.T, of string, got core.Traffic, want map[core.Event]uint64) {
	t.Helper()
	for e, n := range got.Count {
		if n != want[core.Event(e)] {
			t.Errorf("%s: event %d happened %d times, want %d", of, e, n, want[core.Event(e)])
		}
	}
}

func TestEachEventIsCountedOnce(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c, _ := r.announce("guest", "/")
		c.EnableConfirms()
		c.declare("q", nil)
		c.send("q", "a", "b", "c")
		c.send("nowhere", "d")
		r.check(c.Publish(message.New("amq.direct", "", nil, nil), true))
		r.check(c.Consume(core.ConsumerSpec{Queue: "q", Tag: "c"}))
		r.settle()
		for tag, outcome := range []core.Outcome{core.Ack, core.Discard, core.Return} {
			r.check(c.Settle(uint64(tag+1), false, outcome))
		}
		c.drain("q")

		want := map[core.Event]uint64{core.Published: 3, core.Delivered: 4, core.Redelivered: 1, core.Acked: 1, core.Rejected: 1, core.GotEmpty: 1}
		q := r.queue("q")
		wantCounts(t, "the queue", q.Traffic, want)
		want[core.Published], want[core.Routed], want[core.Confirmed], want[core.Dropped], want[core.Returned] = 5, 3, 5, 1, 1
		totals := r.broker.Totals("/")
		wantCounts(t, "the vhost", totals.Traffic, want)
		delete(want, core.Rejected)
		wantCounts(t, "the connection", r.broker.Connections("")[0].Traffic, want)
		x, _ := r.broker.Exchange("/", "")
		wantCounts(t, "the exchange", x.Traffic, map[core.Event]uint64{core.Published: 4, core.Routed: 3, core.Dropped: 1})

		if want := (core.Depth{Unacked: 1, Consumers: 1}); q.Depth != want || totals.Depth != want || totals.Connections != 1 || totals.Channels != 1 {
			t.Errorf("the queue has %+v, and the vhost %+v", q.Depth, totals)
		}
		if ch, con := r.broker.Channels("")[0], r.broker.Consumers("")[0]; ch.Unacked != 1 || !ch.Confirm || con.Unacked != 1 || con.Connection != ch.Connection {
			t.Errorf("the channel is %+v, and its consumer %+v", ch, con)
		}
	})
}

func TestRatesFollowTheTraffic(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", nil)
		for _, perSecond := range []int{10, 0, 50} {
			for range 70 {
				c.send("q", slices.Repeat([]string{"m"}, perSecond/10)...)
				r.sleep(100 * time.Millisecond)
			}
			q := r.queue("q")
			for _, got := range []float64{q.Traffic.Rate[core.Published], q.Inflows[0].Rate, r.broker.Totals("").Traffic.Rate[core.Published]} {
				if want := float64(perSecond); got < want*0.95 || got > want*1.05 {
					t.Errorf("the rate is %.1f, want %d", got, perSecond)
				}
			}
		}
	})
}

func TestQueueListIsCurrent(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		names := func() (s string) {
			for _, q := range r.broker.Queues("") {
				s += q.Name()
			}
			return s
		}
		c.declare("b", nil)
		r.check(c.Consume(core.ConsumerSpec{Queue: core.ReplyQueue, NoAck: true}))
		first := names()
		c.declare("a", nil)
		second := names()
		_, err := c.DeleteQueue("b", false, false)
		if r.check(err); first != "b" || second != "ab" || names() != "a" {
			t.Errorf("the lists were %q, %q and %q", first, second, names())
		}
	})
}

func TestTracing(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", nil)
		c.declare("trace", nil)
		r.check(c.Bind(core.BindingSpec{Source: "amq.rabbitmq.trace", Destination: "trace", Key: "#"}))
		watcher, err := r.broker.Watch("/", func(e *core.TraceEvent) bool { return e.Deliver })
		r.check(err)
		c.send("q", "unseen")
		c.drain("q")
		if e := <-watcher.Events; string(e.Message.Body()) != "unseen" || e.Queues[0] != "q" || len(watcher.Events) != 0 {
			t.Errorf("the watcher got %+v and %d more", e, len(watcher.Events))
		}
		watcher.Close()

		r.check(r.broker.DefineVHost(core.VHostSpec{Name: "/", Tracing: true}, ""))
		r.restart()
		c = r.connect()
		c.send("q", "seen")
		c.drain("q")
		var got []string
		for _, d := range c.drain("trace") {
			properties, _ := d.Message.Properties().Headers().Get("properties")
			inner, _ := properties.Table()
			mode, _ := inner.Get("delivery_mode")
			got = append(got, fmt.Sprintf("%s %s %s", d.Message.Key(), d.Message.Body(), mode))
		}
		if want := []string{"publish. seen 2", "deliver.q seen 2"}; !slices.Equal(got, want) {
			t.Errorf("the trace is %q, want %q", got, want)
		}
	})
}

func TestExplainAgreesWithPublishing(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("a", nil)
		c.declare("b", nil)
		r.check(c.DeclareExchange(core.ExchangeSpec{Name: "x", Kind: "topic", Args: table("alternate-exchange", "amq.headers")}))
		for _, b := range []core.BindingSpec{
			{Source: "x", Destination: "a", Key: "eu.*"},
			{Source: "x", Destination: "a", Key: "us.*"},
			{Source: "amq.headers", Destination: "b", Args: table("size", 1)},
		} {
			r.check(c.Bind(b))
		}
		for _, tc := range []struct {
			key     string
			headers message.Table
			says    string
		}{
			{"eu.x", nil, "the key 'eu.x' fits the pattern 'eu.*'"},
			{"eu.x", nil, "the key 'eu.x' does not fit the pattern 'us.*'"},
			{"asia", table("size", 1), "it goes to the alternate exchange 'amq.headers'"},
			{"asia", table("size", "1"), "'size' is the longstr 1, not the long 1"},
		} {
			m := message.New("x", tc.key, message.Properties(nil).WithHeaders(tc.headers), nil)
			e, err := c.Explain(m)
			r.check(err)
			r.check(c.Publish(m, false))
			var reached []string
			for _, name := range []string{"a", "b"} {
				for range c.drain(name) {
					reached = append(reached, name)
				}
			}
			if !slices.Equal(e.Queues, reached) || !strings.Contains(fmt.Sprint(e), tc.says) {
				t.Errorf("key %s reached %v, and the explanation is %+v; want it to say %q", tc.key, reached, e, tc.says)
			}
		}
	})
}
