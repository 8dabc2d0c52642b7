package core_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

// A proxy names its client's address, but no port.
func TestConnectionsFromOneAddressHaveTheirOwnNames(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		r.addUser("u", "v")
		evicted := make(map[string]int)
		for _, at := range [][2]string{{"guest", "/"}, {"guest", "/"}, {"u", "v"}} {
			conn, err := r.broker.Connect(r.login(at[0]), at[1])
			r.check(err)
			r.check(conn.Announce(core.Client{Remote: netip.MustParseAddrPort("192.0.2.1:0")}, func(string) { evicted[at[0]]++ }))
			r.attach(conn)
		}
		list := r.broker.Connections("")
		r.check(r.broker.CloseConnection(list[2].Name, "bye"))
		if evicted["u"] != 1 || len(evicted) != 1 || list[0].Name == list[1].Name {
			t.Errorf("closing u's connection closed %v; the list is %+v", evicted, list)
		}
		r.clients[2].disconnect()
		if _, ok := r.broker.Connection(list[2].Name); ok {
			t.Error("it is still known")
		}
	})
}

func TestAChangeDoesNotHoldUpAShutdown(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		disk, result := make(chan struct{}), make(chan error, 1)
		defer close(disk)
		r.fs.BeforeSync(func(string) error { <-disk; return nil })
		go func() { result <- r.broker.PutVHost("v") }()
		synctest.Wait()
		r.broker.BeginShutdown()
		if synctest.Wait(); len(result) == 0 {
			t.Error("it still waits for the disk")
		} else if err := <-result; !errors.Is(err, core.ErrClosed) {
			t.Errorf("got %v", err)
		}
	})
}

// They are stored as text, so they would be other names after a restart.
func TestOperatorsNamesMustBeText(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		for kind, err := range map[string]error{
			"user":     r.broker.PutUser("\xff", "guest"),
			"vhost":    r.broker.PutVHost("\xff"),
			"policy":   r.broker.SetPolicy(core.Policy{VHost: "/", Name: "\xff", Definition: table("expires", 1)}),
			"exchange": r.broker.SetTopicPermissions(core.TopicGrant{User: "guest", VHost: "/", Exchange: "\xff"}),
		} {
			if !errors.Is(err, core.ErrPrecondition) {
				t.Errorf("%s: got %v", kind, err)
			}
		}
	})
}

func TestAPolicysPatternIsBounded(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		r.setPolicy("list", "^("+strings.Repeat("orders.eu-west-1|", 500)+"z)$", table("expires", 1))
		for _, pattern := range []string{strings.Repeat(".{0,1000}", 100), "(?=a)" + strings.Repeat("a", 1<<20)} {
			if err := r.broker.SetPolicy(core.Policy{VHost: "/", Name: "p", Pattern: pattern, Definition: table("expires", 1)}); !errors.Is(err, core.ErrPrecondition) {
				t.Errorf("%.20s: got %v", pattern, err)
			}
		}
	})
}

func TestAVHostOverItsLimitStillImports(t *testing.T) {
	d := shop()
	d.Limits[0].MaxQueues = new(1)
	withRig(t, core.Options{Definitions: &d}, func(t *testing.T, r *rig) {
		wantDefinitions(t, r, d)
		more := core.Definitions{Queues: []core.QueueDefinition{{VHost: "v", QueueSpec: core.QueueSpec{Name: "more"}}}}
		if _, err := r.broker.Import(more, core.ImportOptions{}); err == nil || !strings.Contains(err.Error(), "queue limit") {
			t.Errorf("one more queue: %v", err)
		}
	})
}

func TestLoadingTheSamePasswordAgainKeepsTokens(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		load := func(password string) {
			r.check(r.broker.Load(core.Definitions{Users: []core.UserSpec{{Name: "u"}}, Passwords: map[string]string{"u": password}}))
		}
		load("guest")
		ticket, err := r.broker.Ticket(r.login("u"), time.Hour)
		r.check(err)
		for _, password := range []string{"guest", "another"} {
			load(password)
			if _, err := r.broker.Login(core.Credentials{Token: ticket}); (err == nil) != (password == "guest") {
				t.Errorf("after loading %q: %v", password, err)
			}
		}
	})
}

func TestImportDropsLineEndsFromNamesAsDeclaringDoes(t *testing.T) {
	d := core.Definitions{
		Exchanges: []core.ExchangeDefinition{{VHost: "/", ExchangeSpec: core.ExchangeSpec{Name: "x\r", Kind: "fanout"}}},
		Queues:    []core.QueueDefinition{{VHost: "/", QueueSpec: core.QueueSpec{Name: "q\r"}}},
		Bindings:  []core.Binding{{VHost: "/", BindingSpec: core.BindingSpec{Source: "x\r", Destination: "q\r"}}},
	}
	withRig(t, core.Options{Definitions: &d}, func(t *testing.T, r *rig) {
		c := r.connect()
		r.check(c.Publish(message.New("x", "", nil, []byte("a")), false))
		wantBodies(t, c.drain("q"), "a")
	})
}

func TestAQueueDoesNotExpireWhileItAdopts(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", table("x-expires", 60_000))
		for _, body := range []string{"a", "b"} {
			r.sleep(50 * time.Second)
			r.check(c.Adopt("q", []message.Message{message.New("", "q", nil, []byte(body))}))
		}
		wantBodies(t, c.drain("q"), "a", "b")
	})
}

func TestABatchThatRaisesTheAlarmItselfIsAdopted(t *testing.T) {
	withRig(t, core.Options{MemoryLimit: 1 << 20}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", nil)
		r.check(c.Reserve(600 << 10))
		r.check(c.Adopt("q", []message.Message{message.New("", "q", persistent(), make([]byte, 600<<10))}))
		if r.settle(); r.broker.Health().MemoryAlarm {
			t.Error("the batch is still counted")
		}
	})
}

func TestAnExplanationIsBounded(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		for i := range 300 {
			c.declare(fmt.Sprint(i), nil)
			r.check(c.Bind(core.BindingSpec{Source: "amq.topic", Destination: fmt.Sprint(i), Key: "#"}))
		}
		e, err := c.Explain(message.New("amq.topic", "k", nil, nil))
		if r.check(err); len(e.Queues) != 300 || len(e.Hops[0].Matched) != 100 || len(e.Hops[0].Missed) != 0 {
			t.Errorf("%d queues, %d matched and %d missed", len(e.Queues), len(e.Hops[0].Matched), len(e.Hops[0].Missed))
		}
	})
}

func TestAWatcherKeepsNoLargeBody(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		watcher, err := r.broker.Watch("/", nil)
		r.check(err)
		defer watcher.Close()
		r.connect().send("q", strings.Repeat("x", 1<<20))
		r.settle()
		if e := <-watcher.Events; cap(e.Message) > 16<<10 {
			t.Errorf("it keeps %d bytes", cap(e.Message))
		}
	})
}
