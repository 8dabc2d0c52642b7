package core_test

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

var errLostWrite = errors.New("the disk lost the write")

// TestNothingGetsOutBeforeTheCommit holds a commit that is written but not
// synced. Once it succeeds every promise gets out; once it is dropped none does,
// and a restart shows no trace of them.
func TestNothingGetsOutBeforeTheCommit(t *testing.T) {
	for name, verdict := range map[string]error{"committed": nil, "dropped": errLostWrite} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { holdACommit(t, verdict) })
		})
	}
}

func holdACommit(t *testing.T, verdict error) {
	r := newRig(t, core.Options{Log: tinyLog})
	var holding atomic.Bool
	release := make(chan struct{})
	r.fs.BeforeSync(func(name string) error {
		if !holding.Load() || !strings.HasSuffix(name, ".seg") {
			return nil
		}
		<-release
		return verdict
	})
	r.check(r.start())
	admin, consumer, reader, bystander := r.connect(), r.connect(), r.connect(), r.connect()
	admin.declare("jobs", table("x-dedup-window", 3_600_000))
	admin.declare("history", table("x-queue-type", "stream"))
	admin.declare("old", nil)
	admin.send("old", "old")
	r.check(consumer.Consume(core.ConsumerSpec{Queue: "jobs", Tag: "c"}))
	r.check(reader.Consume(core.ConsumerSpec{Queue: "history", Tag: "c"}))
	r.settle()
	consumer.replies, reader.replies = nil, nil
	holding.Store(true)

	job := message.New("", "jobs", persistent().WithText(message.MessageID, "1"), []byte("job"))
	publish := func(m message.Message) func(*client) error {
		return func(c *client) error { c.EnableConfirms(); return c.Publish(m, false) }
	}
	answer := func(request func(*client) error) func(*client) error {
		return func(c *client) error { defer c.Reply(nil); return request(c) }
	}
	declare := answer(func(c *client) error { c.declare("new", nil); return nil })
	waiting := map[string]*client{"delivery": consumer, "delivery from a stream": reader}
	for _, request := range []struct {
		promise string
		make    func(*client) error
	}{
		{"confirm", publish(job)},
		{"confirm of a duplicate", publish(job)},
		{"confirm by a stream", publish(message.New("", "history", nil, []byte("event")))},
		{"declare-ok", declare},
		{"declare-ok of a second client", declare},
		{"bind-ok", answer(func(c *client) error { return c.Bind(core.BindingSpec{Source: "amq.fanout", Destination: "jobs"}) })},
		{"bind-ok of a second client", answer(func(c *client) error { return c.Bind(core.BindingSpec{Source: "amq.fanout", Destination: "jobs"}) })},
		{"exchange.declare-ok", answer(func(c *client) error {
			return c.DeclareExchange(core.ExchangeSpec{Name: "x", Kind: "direct", Durable: true})
		})},
		{"exchange.declare-ok of a second client", answer(func(c *client) error {
			return c.DeclareExchange(core.ExchangeSpec{Name: "x", Kind: "direct", Durable: true})
		})},
		{"purge-ok", answer(func(c *client) error { _, err := c.Purge("old"); return err })},
		{"delete-ok", answer(func(c *client) error { _, err := c.DeleteQueue("old", false, false); return err })},
		{"tx.commit-ok", answer(func(c *client) error {
			tx := c.Begin()
			return errors.Join(tx.Publish(message.New("", "jobs", persistent(), []byte("tx")), false), tx.Commit())
		})},
	} {
		waiting[request.promise] = r.connect()
		r.check(request.make(waiting[request.promise]))
		r.settle()
	}
	expect := func(out bool) {
		t.Helper()
		r.sleep(time.Minute)
		for promise, c := range waiting {
			if got := len(c.replies)+len(c.confirms)+len(c.deliveries) > 0; got != out {
				t.Errorf("%s: got out = %t, want %t", promise, got, out)
			}
		}
	}
	expect(false)

	_, err := bystander.DeclareQueue(core.QueueSpec{Name: "transient"})
	r.check(err)
	if bystander.send("transient", "x"); len(bystander.drain("transient")) != 1 {
		t.Error("a queue that is not durable was held up too")
	}

	close(release)
	if expect(verdict == nil); !errors.Is(r.stop(), verdict) {
		t.Errorf("Close did not return %v", verdict)
	}
	r.crash(1)
	r.check(r.start())
	c, want := r.connect(), []string{"job", "tx"}
	if verdict != nil {
		want = nil
	}
	if got := bodiesOf(c.drain("jobs")); !slices.Equal(got, want) {
		t.Errorf("after a restart the queue has %q, want %q", got, want)
	}
	if _, err := c.InspectQueue("new"); (err == nil) != (verdict == nil) {
		t.Errorf("after a restart, looking for the new queue gives %v", err)
	}
}

func bodiesOf(deliveries []delivery) (bodies []string) {
	for _, d := range deliveries {
		bodies = append(bodies, string(d.Message.Body()))
	}
	return bodies
}
