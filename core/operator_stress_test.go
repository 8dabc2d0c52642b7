package core_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

// operate makes one random call of an operator's. In "/" it does nothing that may cost a message.
func operate(r *rig, random *rand.Rand) (err error) {
	b := r.broker
	switch random.IntN(12) {
	case 0, 1:
		_, err = b.Import(shop(), core.ImportOptions{})
	case 2:
		err = b.DeleteVHost("v")
	case 3:
		err = b.DeleteUser("u")
	case 4:
		err = errors.Join(b.ClearPermissions("u", "v"), b.SetPermissions("guest", "/", everything))
	case 5:
		err = b.SetPolicy(core.Policy{VHost: "/", Name: "p", Definition: [...]message.Table{
			table("single-active-consumer", true), table("retry-delay", 1), table("consumer-timeout", 3_600_000, "alternate-exchange", "amq.fanout"),
		}[random.IntN(3)]})
	case 6:
		err = b.DeletePolicy("/", "p")
	case 7:
		err = b.DefineVHost(core.VHostSpec{Name: "/", Tracing: random.IntN(2) == 0}, "")
	case 8:
		_, _, _, _, _ = b.Totals(""), b.Connections(""), b.Channels(""), b.Consumers(""), b.Exchanges("")
		for _, q := range b.Queues("") {
			_, _ = q.Status(), q.Bindings()
		}
	default:
		visitShop(r)
	}
	if errors.Is(err, core.ErrNotFound) {
		return nil
	}
	return err
}

// visitShop uses a vhost that may be deleted at any moment, so any call may fail.
func visitShop(r *rig) {
	id, err := r.broker.Login(core.Credentials{User: "u", Certified: true})
	if err != nil {
		return
	}
	conn, err := r.broker.Connect(id, "v")
	if err != nil {
		return
	}
	defer conn.Close()
	if conn.Announce(core.Client{}, func(string) {}) != nil {
		return
	}
	out := r.broker.NewOutput(new(wakeFlag))
	s := conn.NewSession(out, new(heardSink))
	m := message.New("amq.fanout", "", persistent(), []byte("shop"))
	_, _ = s.DeclareQueue(core.QueueSpec{Name: "own", Durable: true, Args: table("x-message-ttl", 1, "x-dead-letter-exchange", "x")})
	_ = s.Bind(core.BindingSpec{Source: "amq.fanout", Destination: "own"})
	_ = s.Consume(core.ConsumerSpec{Queue: "q", Tag: "t"})
	_ = s.Publish(m, false)
	_, _ = s.Explain(m)
	_ = s.Adopt("q", []message.Message{m})
	_, _ = s.Submit(core.Submission{Message: message.New("", "q", persistent(), nil), Job: core.JobWithAck, IdempotencyKey: "k"})
	s.Close()
	for out.Flush(); out.Pull(); {
	}
}

func TestOperatorsBesideClientsLoseNothing(t *testing.T) {
	withRig(t, core.Options{MemoryLimit: 1 << 20}, func(t *testing.T, r *rig) {
		stress(t, r, 7, func(random *rand.Rand) {
			for i := range 400 {
				if err := operate(r, random); err != nil {
					t.Error(err)
				}
				if i%8 == 0 {
					time.Sleep(time.Millisecond)
				}
			}
			_ = r.broker.DeleteVHost("v") // another may have
		})
	})
}

func TestWhatOperatorsLeaveSurvivesACrash(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		var operators sync.WaitGroup
		for n := range uint64(4) {
			operators.Go(func() {
				for random, i := rand.New(rand.NewPCG(1, n)), 0; i < 200; i++ {
					if err := errors.Join(operate(r, random), selfContained(r.broker.Export(""))); err != nil {
						t.Error(err)
					}
				}
			})
		}
		operators.Wait()
		r.check(r.broker.SetClusterName("done"))
		before := r.broker.Export("")
		r.crash(1)
		r.restart()
		if diff := cmp.Diff(before, r.broker.Export(""), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("definitions (-before +after):\n%s", diff)
		}
	})
}

func selfContained(d core.Definitions) error {
	has := make(map[string]bool)
	for _, u := range d.Users {
		has[u.Name] = true
	}
	for _, v := range d.VHosts {
		has[v.Name] = true
	}
	var needed []string
	for _, g := range d.Grants {
		needed = append(needed, g.User, g.VHost)
	}
	for _, g := range d.TopicGrants {
		needed = append(needed, g.User, g.VHost)
	}
	for _, p := range d.Policies {
		needed = append(needed, p.VHost)
	}
	for _, name := range needed {
		if !has[name] {
			return fmt.Errorf("an export needs '%s', and lacks it", name)
		}
	}
	return nil
}

func TestAnImportsPoliciesTakeEffectTogether(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		var d core.Definitions
		for i := range 2000 {
			d.Policies = append(d.Policies, core.Policy{VHost: "/", Name: fmt.Sprint(i), Priority: i, Definition: table("max-length", i)})
		}
		c, done := r.connect(), make(chan error, 1)
		go func() {
			_, err := r.broker.Import(d, core.ImportOptions{})
			done <- err
		}()
		for len(done) == 0 {
			c.declare("q", nil)
			c.send("q", make([]string, 2000)...)
			if kept, _ := c.DeleteQueue("q", false, false); kept < 1999 {
				t.Fatalf("a policy of low priority cut the queue to %d", kept)
			}
		}
		r.check(<-done)
	})
}
