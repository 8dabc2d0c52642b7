package core_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
)

var everything = auth.Permissions{Configure: ".*", Write: ".*", Read: ".*"}

// addUser makes a user whose password is "guest", as that one is quick to hash.
func (r *rig) addUser(name, vhost string) {
	r.t.Helper()
	r.check(errors.Join(r.broker.PutVHost(vhost), r.broker.PutUser(name, "guest"), r.broker.SetPermissions(name, vhost, everything)))
}

func (r *rig) login(name string) core.Identity {
	r.t.Helper()
	id, err := r.broker.Login(core.Credentials{User: name, Password: "guest", From: netip.IPv6Loopback()})
	r.check(err)
	return id
}

// announce connects as a lasting client, and returns where the reason for its eviction goes.
func (r *rig) announce(name, vhost string) (*client, *string) {
	r.t.Helper()
	conn, err := r.broker.Connect(r.login(name), vhost)
	r.check(err)
	evicted := new(string)
	r.check(conn.Announce(core.Client{Remote: netip.AddrPortFrom(netip.IPv6Loopback(), uint16(len(r.clients)))}, func(reason string) { *evicted = reason }))
	return r.attach(conn), evicted
}

func TestDeletingAVHostLeavesNothing(t *testing.T) {
	for _, crash := range []bool{false, true} {
		withRig(t, core.Options{}, func(t *testing.T, r *rig) {
			r.addUser("u", "v")
			c, evicted := r.announce("u", "v")
			c.declare("q", nil)
			c.declare("s", table("x-queue-type", "stream"))
			c.send("q", "a", "b")
			c.send("s", "a")
			r.check(c.Consume(core.ConsumerSpec{Queue: "s", Tag: "s", Args: table("x-stream-group", "g")}))
			_, err := c.Submit(core.Submission{Message: message.New("", "q", persistent(), nil), Job: core.JobWithAck, IdempotencyKey: "k"})
			r.check(errors.Join(err, r.broker.SetPolicy(core.Policy{VHost: "v", Name: "p", Definition: table("max-length", 9)})))
			r.settle()

			r.check(r.broker.DeleteVHost("v"))
			if r.settle(); !strings.Contains(*evicted, "vhost 'v' is deleted") {
				t.Errorf("the client was told %q", *evicted)
			}
			if _, err := c.DeclareQueue(core.QueueSpec{Name: "late", Durable: true}); !errors.Is(err, core.ErrAccessRefused) {
				t.Errorf("declaring in the deleted vhost: %v", err)
			}
			c.disconnect()
			if used := r.broker.Health().MemoryCounted; used != 0 {
				t.Errorf("%d bytes are still counted", used)
			}
			if published := r.broker.Totals("").Traffic.Count[core.Published]; published != 4 {
				t.Errorf("the broker's count of publishes fell to %d", published)
			}
			r.check(r.broker.PutVHost("v"))
			if crash {
				r.crash(1)
			}
			r.restart()
			if d := r.broker.Export(""); len(d.VHosts) != 2 || len(d.Queues)+len(d.Policies) != 0 || len(d.Grants) != 1 {
				t.Errorf("after a restart there is %+v", d)
			}
		})
	}
}

func TestDeletingAUserEndsAllThatItHolds(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		r.addUser("u", "/")
		c, evicted := r.announce("u", "/")
		c.declare("q", nil)
		hook, err := c.PutWebhook(core.Webhook{Name: "h", Queue: "q"})
		r.check(err)
		token, _, err := c.conn.MakeToken(core.TokenSpec{Consume: []core.Target{{Queue: "q"}}})
		r.check(err)
		id, err := r.broker.Login(core.Credentials{Token: token})
		r.check(err)
		conn, err := r.broker.Connect(id, "/")
		r.check(err)
		holder := r.attach(conn)
		r.check(holder.Consume(core.ConsumerSpec{Queue: "q", Tag: "t"}))

		r.check(r.broker.DeleteUser("u"))
		if r.settle(); *evicted != "user 'u' is deleted" || holder.failure == nil {
			t.Errorf("its connection was told %q, and its token's session %v", *evicted, holder.failure)
		}
		if _, err := r.broker.ConnectWebhook(hook); err == nil {
			t.Error("its webhook goes on")
		}
		r.addUser("u", "/")
		if _, err := r.broker.Login(core.Credentials{Token: token}); err == nil {
			t.Error("its token works for a new user of the same name")
		}
	})
}

func TestGuestStaysDeleted(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		r.check(r.broker.DeleteUser("guest"))
		if r.restart(); len(r.broker.Users()) != 0 {
			t.Errorf("the users are %+v", r.broker.Users())
		}
	})
}

func TestClearedPermissionsCloseConnectionsAndStayCleared(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		r.addUser("u", "/")
		_, evicted := r.announce("u", "/")
		_, other := r.announce("guest", "/")
		r.check(r.broker.ClearPermissions("u", "/"))
		if *evicted == "" || *other != "" {
			t.Errorf("the two connections were told %q and %q", *evicted, *other)
		}
		if r.restart(); r.broker.MayEnter(r.login("u"), "/") {
			t.Error("the user may still enter")
		}
	})
}

func TestTopicPermissionsReachOpenConnections(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		r.addUser("a.b", "/")
		c, _ := r.announce("a.b", "/")
		c.declare("q", nil)
		r.check(r.broker.SetTopicPermissions(core.TopicGrant{User: "a.b", VHost: "/", Exchange: "amq.topic", Write: "^{username}$", Read: "^r"}))
		for range 2 {
			cc := message.Properties(nil).WithHeaders(message.Table(nil).Append("CC", message.Array(message.String("other"))))
			for name, tc := range map[string]struct {
				err     error
				allowed bool
			}{
				"its own name":        {c.Publish(message.New("amq.topic", "a.b", nil, nil), false), true},
				"its name is literal": {c.Publish(message.New("amq.topic", "axb", nil, nil), false), false},
				"a key in CC":         {c.Publish(message.New("amq.topic", "a.b", cc, nil), false), false},
				"another exchange":    {c.Publish(message.New("amq.direct", "x", nil, nil), false), true},
				"a binding":           {c.Bind(core.BindingSpec{Source: "amq.topic", Destination: "q", Key: "r.#"}), true},
				"another binding":     {c.Bind(core.BindingSpec{Source: "amq.topic", Destination: "q", Key: "#"}), false},
			} {
				if (tc.err == nil) != tc.allowed {
					t.Errorf("%s: %v", name, tc.err)
				}
			}
			r.restart()
			c, _ = r.announce("a.b", "/")
		}
		r.check(r.broker.ClearTopicPermissions("a.b", "/", nil))
		r.check(c.Publish(message.New("amq.topic", "x", nil, nil), false))
	})
}

func TestVHostLimitsAndDefaultType(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		r.connect().declare("old", nil)
		r.check(r.broker.DefineVHost(core.VHostSpec{Name: "/", DefaultQueueType: "quorum"}, ""))
		r.check(r.broker.SetLimits("/", func(l *core.Limits) { l.MaxQueues, l.MaxConnections = new(2), new(1) }))
		r.restart()
		c, _ := r.announce("guest", "/")
		for _, name := range []string{"old", "new", "new"} {
			c.declare(name, nil)
		}
		if old, fresh := r.queue("old").Type, r.queue("new").Type; old != "classic" || fresh != "quorum" {
			t.Errorf("the types are %s and %s", old, fresh)
		}
		if _, err := c.DeclareQueue(core.QueueSpec{Name: "third"}); err == nil || !strings.Contains(err.Error(), "queue limit") {
			t.Errorf("a third queue: %v", err)
		}
		if err := r.connect().conn.Announce(core.Client{}, nil); !errors.Is(err, core.ErrNotAllowed) {
			t.Errorf("a second connection: %v", err)
		}
		c.disconnect()
		r.announce("guest", "/")
	})
}

func TestTickets(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		ticket, err := r.broker.Ticket(r.login("guest"), time.Hour)
		r.check(err)
		use := func(from netip.Addr) (core.Identity, error) {
			return r.broker.Login(core.Credentials{Token: ticket, From: from})
		}
		user, _ := r.broker.User("guest")
		user.Tags = []string{"monitoring"}
		r.check(r.broker.DefineUser(user))
		id, err := use(netip.IPv6Loopback())
		if err != nil || id.Scoped() || id.Tags()[0] != "monitoring" {
			t.Fatalf("got %+v, %v", id, err)
		}
		if _, err := r.broker.Ticket(id, time.Hour); err == nil {
			t.Error("a ticket renews itself")
		}
		if _, err := use(netip.MustParseAddr("192.0.2.1")); err == nil {
			t.Error("guest's ticket works from afar")
		}
		r.sleep(time.Hour)
		if _, err := use(netip.IPv6Loopback()); err == nil {
			t.Error("it has not expired")
		}
	})
}
