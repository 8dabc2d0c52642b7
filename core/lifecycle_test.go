package core_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/internal/crashfs"
)

func TestNamesNeverReachTheFileSystem(t *testing.T) {
	withRig(t, core.Options{Log: tinyLog}, func(t *testing.T, r *rig) {
		var leaked atomic.Pointer[string]
		r.fs.FailIf(func(_ crashfs.Op, path string) error {
			if strings.Contains(path, "odd") || !strings.HasPrefix(path, "data") && path != "." {
				leaked.Store(&path)
			}
			return nil
		})
		names := []string{"../../odd", "/odd", `..\odd`, strings.Repeat("odd", 85)}
		for _, name := range names {
			r.addUser(name, name)
			c, _ := r.announce(name, name)
			r.check(c.DeclareExchange(core.ExchangeSpec{Name: name, Kind: "x-delayed-message", Durable: true, Args: table("x-delayed-type", "direct")}))
			c.declare(name, table("x-queue-type", "stream"))
			c.send(name, strings.Repeat("x", 10_000))
			r.check(c.Consume(core.ConsumerSpec{Queue: name, Tag: name, Args: table("x-stream-group", name)}))
		}
		r.restart()
		for _, name := range names {
			c, _ := r.announce(name, name)
			c.wantReady(name, 1)
		}
		if path := leaked.Load(); path != nil {
			t.Errorf("the broker used the path %q", *path)
		}
	})
}

func TestBindingsThatChurnSideBySideLeaveASmallLog(t *testing.T) {
	withRig(t, core.Options{Log: tinyLog}, func(t *testing.T, r *rig) {
		const clients, rounds = 4, 300
		var want []string
		var churning sync.WaitGroup
		for i := range clients {
			c, queue := r.connect(), strconv.Itoa(i)
			binding := func(n int) core.BindingSpec {
				return core.BindingSpec{Source: "amq.topic", Destination: queue, Key: strings.Repeat("k", 200) + strconv.Itoa(n)}
			}
			c.declare(queue, nil)
			r.check(errors.Join(c.Bind(binding(0)), c.AwaitSafe()))
			want = append(want, queue+binding(rounds).Key)
			churning.Go(func() {
				for n := range rounds {
					if err := errors.Join(c.Bind(binding(n+1)), c.Unbind(binding(n)), c.AwaitSafe()); err != nil {
						t.Error(err)
					}
				}
			})
		}
		churning.Wait()
		if r.sleep(time.Minute); r.fs.Used() > clients*rounds*200/3 {
			t.Errorf("%d bytes are in use", r.fs.Used())
		}
		r.crash(1)
		r.restart()
		var got []string
		for _, b := range r.broker.Export("").Bindings {
			got = append(got, b.Destination+b.Key)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("the bindings are %q, want each client's last", got)
		}
	})
}

func TestChurnReturnsEverythingToItsBaseline(t *testing.T) {
	withRig(t, core.Options{Log: tinyLog}, func(t *testing.T, r *rig) {
		const rounds, hour = 400, 3_600_000
		churn := func() {
			for i := range rounds {
				c, _ := r.announce("guest", "/")
				name := strconv.Itoa(i)
				_, err := c.DeclareQueue(core.QueueSpec{Name: name, Durable: true, AutoDelete: true, Args: table("x-message-ttl", hour, "x-consumer-timeout", hour)})
				r.check(errors.Join(err, c.Bind(core.BindingSpec{Source: "amq.topic", Destination: name, Key: name + ".#"})))
				c.send(name, "unacked", strings.Repeat("x", 500))
				c.SetPrefetch(1, false)
				r.check(c.Consume(core.ConsumerSpec{Queue: name, Tag: "c"}))
				wantBodies(t, c.received(), "cunacked")
				c.disconnect()
			}
			r.sleep(30 * time.Second)
		}
		churn()
		heap, files, disk := liveHeap(), r.fs.OpenFiles(), r.fs.Used()
		churn()
		// A timer that still ran would keep its queue or session on the heap.
		if each := (liveHeap() - heap) / rounds; each > 300 {
			t.Errorf("each round left %d bytes on the heap", each)
		}
		if r.fs.OpenFiles() > files+2 || r.fs.Used() > disk+2*tinyLog.SegmentBytes {
			t.Errorf("open files went from %d to %d, and bytes on disk from %d to %d", files, r.fs.OpenFiles(), disk, r.fs.Used())
		}
		all := r.broker.Totals("")
		if all.Queues+all.Connections+all.Channels != 0 || all.Depth != (core.Depth{}) || r.broker.Health().MemoryCounted != 0 {
			t.Errorf("the figures are %+v and %+v", all, r.broker.Health())
		}
	})
}

func TestDeletingAQueueWithThousandsOfBindingsLogsLittle(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c, other := r.connect(), r.connect()
		c.declare("q", nil)
		c.declare("other", nil)
		for i := range 5000 {
			r.check(c.Bind(core.BindingSpec{Source: "amq.topic", Destination: "q", Key: strconv.Itoa(i) + ".#"}))
		}
		r.check(c.Bind(core.BindingSpec{Source: "amq.topic", Destination: "other", Key: "7.#"}))
		r.sleep(time.Minute)

		syncs := r.fs.Ops(crashfs.OpSync)
		_, err := c.DeleteQueue("q", false, false)
		other.EnableConfirms()
		r.check(errors.Join(err, other.Publish(message.New("amq.topic", "7", persistent(), nil), false)))
		r.settle()
		if n := r.fs.Ops(crashfs.OpSync) - syncs; n > 4 || !slices.Equal(other.confirms, []bool{true}) {
			t.Errorf("after %d syncs the next publisher has the confirms %v", n, other.confirms)
		}
		r.crash(1)
		r.restart()
		if r.connect().wantReady("other", 1); len(r.broker.Export("").Bindings) != 1 {
			t.Error("the queue's bindings came back")
		}
	})
}

func TestAnOldConnectionsEndSparesItsQueuesNamesake(t *testing.T) {
	for _, spec := range []core.QueueSpec{{Name: "q", Exclusive: true}, {Name: "q", AutoDelete: true}} {
		withRig(t, core.Options{}, func(t *testing.T, r *rig) {
			old, fresh := r.connect(), r.connect()
			_, err := old.DeclareQueue(spec)
			r.check(errors.Join(err, old.Consume(core.ConsumerSpec{Queue: "q", Tag: "c"})))
			_, err = old.DeleteQueue("q", false, false)
			r.check(err)
			_, err = fresh.DeclareQueue(spec)
			r.check(err)
			fresh.send("q", "kept")
			r.settle()
			old.disconnect()
			fresh.expectBodies("q", "kept")
		})
	}
}

func TestAPublishToAQueueThatIsDeletedMeanwhileIsConfirmed(t *testing.T) {
	for _, kind := range []string{"classic", "quorum", "stream"} {
		withRig(t, core.Options{}, func(t *testing.T, r *rig) {
			admin, publisher := r.connect(), r.connect()
			admin.declare("q", table("x-queue-type", kind))
			publisher.EnableConfirms()
			publisher.send("q", "routed, and not yet taken in")
			_, err := admin.DeleteQueue("q", false, false)
			r.check(err)
			admin.declare("q", table("x-queue-type", kind))
			if r.settle(); len(publisher.confirms) != 1 || publisher.failure != nil {
				t.Errorf("%s: confirms %v, failure %v", kind, publisher.confirms, publisher.failure)
			}
			r.restart()
			if r.connect().wantReady("q", 0); len(r.broker.Queues("")) != 1 {
				t.Errorf("%s: the deleted queue left something behind", kind)
			}
		})
	}
}

func TestExportLeavesOutExclusiveQueuesAndTheirBindings(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		for _, name := range []string{"private", "shared"} {
			_, err := c.DeclareQueue(core.QueueSpec{Name: name, Durable: true, Exclusive: name == "private"})
			r.check(errors.Join(err, c.Bind(core.BindingSpec{Source: "amq.fanout", Destination: name})))
		}
		d := r.broker.Export("")
		if len(d.Queues) != 1 || d.Queues[0].Name != "shared" || len(d.Bindings) != 1 || d.Bindings[0].Destination != "shared" {
			t.Errorf("exported %+v and %+v", d.Queues, d.Bindings)
		}
	})
}
