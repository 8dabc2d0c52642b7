package core_test

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

// editor makes random changes to a few durable objects, which other editors change too.
type editor struct {
	*rand.Rand
	broker *core.Broker
	kept   *atomic.Int64 // messages sent to the queue "kept" of "/", which nobody deletes
}

func (e editor) queue() core.QueueSpec {
	return core.QueueSpec{Name: "q" + strconv.Itoa(e.IntN(3)), Durable: true}
}

func (e editor) exchange() core.ExchangeSpec {
	n := e.IntN(3)
	return core.ExchangeSpec{Name: "x" + strconv.Itoa(n), Kind: []string{"direct", "fanout", "topic"}[n], Durable: true, AutoDelete: n == 0}
}

func (e editor) binding() core.BindingSpec {
	b := core.BindingSpec{Source: e.exchange().Name, Destination: e.queue().Name, Key: strconv.Itoa(e.IntN(2))}
	if e.IntN(4) == 0 {
		b.Destination, b.ToExchange = e.exchange().Name, true
	}
	return b
}

func (e editor) load(vhost string, bindings int) error {
	x, q := e.exchange(), e.queue()
	d := core.Definitions{
		VHosts:    []core.VHostSpec{{Name: vhost}},
		Exchanges: []core.ExchangeDefinition{{VHost: vhost, ExchangeSpec: x}},
		Queues:    []core.QueueDefinition{{VHost: vhost, QueueSpec: q}},
	}
	for i := range bindings {
		d.Bindings = append(d.Bindings, core.Binding{VHost: vhost, BindingSpec: core.BindingSpec{Source: x.Name, Destination: q.Name, Key: strconv.Itoa(i)}})
	}
	return e.broker.Load(d)
}

func (e editor) step(s *core.Session, vhost string) (err error) {
	switch e.IntN(12) {
	case 0, 1:
		_, err = s.DeclareQueue(e.queue())
	case 2, 3:
		err = s.DeclareExchange(e.exchange())
	case 4, 5, 6:
		err = s.Bind(e.binding())
	case 7:
		err = s.Unbind(e.binding())
	case 8:
		_, err = s.DeleteQueue(e.queue().Name, false, false)
	case 9:
		err = s.DeleteExchange(e.exchange().Name, false)
	case 10:
		err = s.Publish(message.New(e.exchange().Name, "0", persistent(), nil), false)
	case 11:
		if err = s.Publish(message.New("", "kept", persistent(), nil), false); err == nil && vhost == "/" {
			e.kept.Add(1)
		}
	}
	return err
}

// visit returns the first error that the deletions of others do not explain.
func (e editor) visit(id core.Identity, vhost string) error {
	conn, err := e.broker.Connect(id, vhost)
	if err != nil {
		return e.load(vhost, 2)
	}
	defer conn.Close()
	out := e.broker.NewOutput(new(wakeFlag))
	defer out.Flush()
	s := conn.NewSession(out, new(heardSink))
	defer s.Close()
	for range 20 {
		err := e.step(s, vhost)
		if out.Flush(); err != nil && !errors.Is(err, core.ErrNotFound) && (vhost == "/" || !errors.Is(err, core.ErrAccessRefused)) {
			return err
		}
		runtime.Gosched()
	}
	return nil
}

// It runs on the real clock, as long edits sleep while others wait for their locks.
func TestConcurrentEditsComeBackAsTheyWere(t *testing.T) {
	r := newRig(t, core.Options{})
	r.check(r.start())
	r.connect().declare("kept", nil)
	id := r.login("guest")
	var editors sync.WaitGroup
	var kept atomic.Int64
	for n := range uint64(4) {
		e := editor{rand.New(rand.NewPCG(1, n)), r.broker, &kept}
		editors.Go(func() {
			for round := range 30 {
				var err error
				vhost := []string{"/", "v"}[e.IntN(2)]
				switch {
				case round == 7*int(n):
					err = e.load(vhost, manyBindings/2)
				case e.IntN(4) == 0:
					err = e.load(vhost, 2)
				case e.IntN(10) == 0:
					if err = e.broker.DeleteVHost("v"); errors.Is(err, core.ErrNotFound) {
						err = nil
					}
				}
				if err := errors.Join(err, e.visit(id, vhost)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	editors.Wait()
	r.check(r.broker.SetClusterName("done")) // all before it is safe too

	depths := func() (list []core.Depth) {
		for _, q := range r.broker.Queues("") {
			list = append(list, q.Depth())
		}
		return list
	}
	definitions, messages := r.broker.Export(""), depths()
	r.crash(1)
	r.check(r.start())
	if diff := cmp.Diff(definitions, r.broker.Export(""), cmpopts.EquateEmpty()) + cmp.Diff(messages, depths()); diff != "" {
		t.Errorf("-before +after:\n%s", diff)
	}
	r.connect().wantReady("kept", int(kept.Load()))
}
