package core_test

import (
	"bytes"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

// manyBindings is more than one hold of a vhost's lock adds or removes.
const manyBindings = 5000

// boundOften defines the exchange "x", whose alternate is amq.fanout, with many bindings to "q".
func boundOften() core.Definitions {
	d := core.Definitions{
		Exchanges: []core.ExchangeDefinition{{VHost: "/", ExchangeSpec: core.ExchangeSpec{
			Name: "x", Kind: "fanout", Durable: true, Args: table("alternate-exchange", "amq.fanout"),
		}}},
		Queues: []core.QueueDefinition{{VHost: "/", QueueSpec: core.QueueSpec{Name: "q", Durable: true}}},
	}
	for i := range manyBindings {
		d.Bindings = append(d.Bindings, core.Binding{VHost: "/", BindingSpec: core.BindingSpec{Source: "x", Destination: "q", Key: strconv.Itoa(i)}})
	}
	return d
}

// untilParked waits until a goroutine waits for a read-write lock, somewhere below a function.
func (r *rig) untilParked(function string) {
	r.t.Helper()
	stacks := make([]byte, 1<<20)
	r.until(function+" waits for a lock", func() bool {
		for stack := range bytes.SplitSeq(stacks[:runtime.Stack(stacks, true)], []byte("\n\n")) {
			if bytes.Contains(stack, []byte("[sync.RWMutex.")) && bytes.Contains(stack, []byte(function+"(")) {
				return true
			}
		}
		return false
	})
}

// The test holds the log, so a deletion stops at the end of its first slice. Those
// who then wait to read the topology get in before its second.
func TestDeletingManyBindingsLetsOthersIn(t *testing.T) {
	for _, end := range []string{"queue", "exchange"} {
		t.Run(end, func(t *testing.T) {
			r, log := lockableRig(t)
			c, other := r.connect(), r.connect()
			r.check(r.broker.Load(boundOften()))
			c.declare("spare", nil)
			r.check(errors.Join(c.Bind(core.BindingSpec{Source: "amq.fanout", Destination: "spare"}), c.AwaitSafe()))
			q, _ := r.broker.Queue("/", "q")

			held := log.Begin()
			var running sync.WaitGroup
			var deleted, published error
			var left int
			running.Go(func() {
				if end == "queue" {
					_, deleted = c.DeleteQueue("q", false, false)
				} else {
					deleted = c.DeleteExchange("x", false)
				}
			})
			r.untilWaitingForTheLog(1)
			running.Go(func() { left = len(q.Bindings()) })
			running.Go(func() {
				published = other.Publish(message.New("x", "", nil, nil), false)
				other.out.Flush()
			})
			r.untilParked("Queue.Bindings")
			r.untilParked("(*Session).Publish")
			held.EndLazy()
			running.Wait()

			if r.check(deleted); left == 0 || left == manyBindings {
				t.Errorf("another saw %d of %d bindings, want a part", left, manyBindings)
			}
			if end == "queue" {
				r.check(published)
				c.wantReady("spare", 1) // the bindings that were left led nowhere
			} else if !errors.Is(published, core.ErrNotFound) {
				t.Errorf("publishing to the deleted exchange: %v", published)
			}
			if all := r.broker.Bindings(""); len(all) != 1 || len(q.Bindings()) != 0 {
				t.Errorf("%d bindings are left, %d of them the queue's", len(all), len(q.Bindings()))
			}
		})
	}
}

func TestAnImportHoldsUpNoPublisherAndNoRedeclaration(t *testing.T) {
	r, log := lockableRig(t)
	old, rival := r.connect(), r.connect()
	binding := core.BindingSpec{Source: "amq.direct", Destination: "old"}
	old.declare("old", nil)
	r.check(errors.Join(old.Bind(binding), old.AwaitSafe()))

	held, imported, went, declared := log.Begin(), make(chan error, 1), make(chan error, 1), make(chan error, 1)
	go func() { imported <- r.broker.Load(boundOften()) }()
	r.untilWaitingForTheLog(1)
	go func() {
		_, err := old.DeclareQueue(core.QueueSpec{Name: "old", Durable: true})
		went <- errors.Join(err, old.Bind(binding), old.Publish(message.New("amq.direct", "", nil, nil), false))
	}()
	r.until("a client goes on", func() bool { return len(went) == 1 })
	go func() {
		_, err := rival.DeclareQueue(core.QueueSpec{Name: "q"})
		declared <- err
	}()
	r.untilParked("(*Session).DeclareQueue")
	held.EndLazy()

	r.check(errors.Join(<-went, <-imported))
	if err := <-declared; !errors.Is(err, core.ErrInequivalent) {
		t.Errorf("declaring what the import had planned, but transient: %v", err)
	}
	r.crash(1)
	r.check(r.start())
	if d := r.broker.Export(""); len(d.Queues) != 2 || len(d.Bindings) != manyBindings+1 {
		t.Errorf("%d queues and %d bindings came back", len(d.Queues), len(d.Bindings))
	}
}

func TestWhatAnImportAddsAppearsWithItsBindings(t *testing.T) {
	for _, test := range []struct{ name, vhost, source string }{{"an exchange", "/", "x"}, {"a vhost", "v", "amq.direct"}} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t, core.Options{})
			r.check(r.start())
			d := boundOften()
			d.VHosts, d.Exchanges[0].VHost, d.Queues[0].VHost = []core.VHostSpec{{Name: test.vhost}}, test.vhost, test.vhost
			for i := range d.Bindings {
				d.Bindings[i].VHost, d.Bindings[i].Source = test.vhost, test.source
			}
			imported := make(chan error, 1)
			go func() { imported <- r.broker.Load(d) }()
			for found := false; !found && len(imported) == 0; runtime.Gosched() {
				_, found = r.broker.Exchange(test.vhost, test.source)
			}
			// With a part of them, a publish would be confirmed and reach no queue.
			if n := len(r.broker.BindingsFrom(test.vhost, test.source)); n != manyBindings {
				t.Errorf("it appeared with %d of %d bindings", n, manyBindings)
			}
			r.check(<-imported)
		})
	}
}

func TestLoginsGoOnWhileAnImportIsChecked(t *testing.T) {
	r, log := lockableRig(t)
	c := r.connect()
	held, done := log.Begin(), make(chan error, 3)
	go func() { done <- c.DeclareExchange(core.ExchangeSpec{Name: "slow", Kind: "direct", Durable: true}) }()
	r.untilWaitingForTheLog(1)
	go func() { done <- r.broker.Load(boundOften()) }()
	r.untilParked("(*Broker).Import")
	go func() {
		_, err := r.broker.Login(core.Credentials{User: "nobody", Certified: true})
		done <- err
	}()
	r.until("the login is answered", func() bool { return len(done) == 1 })
	if err := <-done; !errors.Is(err, core.ErrAccessRefused) {
		t.Errorf("the login: %v", err)
	}
	held.EndLazy()
	r.check(errors.Join(<-done, <-done))
}

func TestAnImportThatIsNotCarriedOutTakesNoRoom(t *testing.T) {
	withRig(t, core.Options{MemoryLimit: 256 << 20}, func(t *testing.T, r *rig) {
		var d core.Definitions
		for i := range 6000 {
			d.VHosts = append(d.VHosts, core.VHostSpec{Name: strconv.Itoa(i)})
		}
		_, err := r.broker.Import(d, core.ImportOptions{DryRun: true})
		r.check(err)
		r.connect().declare("q", nil)
	})
}

func TestAnExchangesBindingsAreSortedOnceForEachChange(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		to := func(queue string) core.BindingSpec { return core.BindingSpec{Source: "amq.direct", Destination: queue} }
		want := func(queues string) {
			t.Helper()
			list, got := r.broker.BindingsFrom("/", "amq.direct"), ""
			for _, b := range list {
				got += b.Destination
			}
			if again := r.broker.BindingsFrom("/", "amq.direct"); got != queues || &again[0] != &list[0] {
				t.Errorf("the list is %q, want %q and the same one again", got, queues)
			}
		}
		for _, queue := range []string{"c", "a", "b"} {
			c.declare(queue, nil)
		}
		r.check(errors.Join(c.Bind(to("c")), c.Bind(to("a"))))
		want("ac")
		r.check(c.Bind(to("b")))
		want("abc")
		r.check(c.Unbind(to("a")))
		want("bc")
		_, err := c.DeleteQueue("c", false, false)
		r.check(err)
		want("b")
	})
}
