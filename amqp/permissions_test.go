package amqp_test

import (
	"fmt"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// Each method succeeds with just the rights listed, and fails without any one of them.
func TestPermissions(t *testing.T) {
	type right struct{ access, kind, name string }
	alternate, deadLetters := table("alternate-exchange", message.String("y")), table("x-dead-letter-exchange", message.String("y"))
	for _, c := range []struct {
		method bt.Method
		needs  []right
	}{
		{wire.QueueDeclare{Queue: "q", Passive: true}, nil},
		{wire.ExchangeDeclare{Exchange: "x", Passive: true}, nil},
		{wire.QueueDeclare{Queue: "new"}, []right{{"configure", "queue", "new"}}},
		{wire.QueueDeclare{Queue: "new", Arguments: deadLetters}, []right{{"configure", "queue", "new"}, {"read", "queue", "new"}, {"write", "exchange", "y"}}},
		{wire.QueueDelete{Queue: "q"}, []right{{"configure", "queue", "q"}}},
		{wire.ExchangeDeclare{Exchange: "new", Type: "direct"}, []right{{"configure", "exchange", "new"}}},
		{wire.ExchangeDeclare{Exchange: "new", Type: "direct", Arguments: alternate}, []right{{"configure", "exchange", "new"}, {"read", "exchange", "new"}, {"write", "exchange", "y"}}},
		{wire.ExchangeDelete{Exchange: "x"}, []right{{"configure", "exchange", "x"}}},
		{wire.QueueBind{Queue: "q", Exchange: "x"}, []right{{"write", "queue", "q"}, {"read", "exchange", "x"}}},
		{wire.QueueUnbind{Queue: "q", Exchange: "x"}, []right{{"write", "queue", "q"}, {"read", "exchange", "x"}}},
		{wire.ExchangeBind{Destination: "y", Source: "x"}, []right{{"write", "exchange", "y"}, {"read", "exchange", "x"}}},
		{wire.ExchangeUnbind{Destination: "y", Source: "x"}, []right{{"write", "exchange", "y"}, {"read", "exchange", "x"}}},
		{wire.QueuePurge{Queue: "q"}, []right{{"read", "queue", "q"}}},
		{wire.BasicGet{Queue: "q"}, []right{{"read", "queue", "q"}}},
		{wire.BasicConsume{Queue: "q"}, []right{{"read", "queue", "q"}}},
		{wire.BasicPublish{Exchange: "x"}, []right{{"write", "exchange", "x"}}},
		{toQ, []right{{"write", "exchange", "amq.default"}}},
	} {
		t.Run(c.method.ID().String(), func(t *testing.T) {
			b := start(t)
			admin := b.Channel()
			admin.Queue("q", nil)
			admin.Exchange("x", "direct", nil)
			admin.Exchange("y", "direct", nil)
			for withheld := range len(c.needs) + 1 {
				patterns := map[string]string{}
				for i, need := range c.needs {
					if i != withheld {
						patterns[need.access] = "^" + need.name + "$"
					}
				}
				addUser(t, b, "app", warren.Permissions{Configure: patterns["configure"], Write: patterns["write"], Read: patterns["read"]})
				r := b.DialRaw()
				r.Handshake(bt.Plain("app", quickPassword))
				r.OpenChannel(1)
				r.Call(1, wire.ConfirmSelect{}, wire.ConfirmSelectOk{})
				r.SendBytes(request(c.method, nil))
				if withheld < len(c.needs) {
					need := c.needs[withheld]
					text := fmt.Sprintf("ACCESS_REFUSED - %s access to %s '%s' in vhost '/' refused for user 'app'", need.access, need.kind, need.name)
					r.Expect(1, wire.ChannelClose{ReplyCode: 403, ReplyText: text, Cause: c.method.ID()})
				} else if in := r.Next(); in.Method.ID().Class() != c.method.ID().Class() {
					t.Errorf("with all rights, got %v", in)
				}
			}
		})
	}
}

func TestPermissionPatternsAreUnanchored(t *testing.T) {
	b := start(t)
	addUser(t, b, "app", warren.Permissions{Configure: "mine"})
	ch := b.DialAs("app", quickPassword, "/").Channel()
	ch.Queue("all-mine-now", nil)
	bt.Refused(t, second(ch.QueueDeclare("", false, false, true, false, nil)), 403, "configure access to queue 'amq.gen-")
}

func TestPermissionChangeReachesOpenConnections(t *testing.T) {
	b := start(t)
	addUser(t, b, "app", allowAll)
	c := b.DialAs("app", quickPassword, "/")
	ch := c.Channel()
	ch.Queue("q", nil)
	ch.Send("", "q", "before")
	ch.Sync()

	bt.Check(t, b.SetPermissions("app", "/", warren.Permissions{Read: ".*"}))
	ch.Send("", "q", "refused")
	ch.ExpectClose(403, "write access to exchange 'amq.default'")

	bt.Check(t, b.SetPermissions("app", "/", allowAll))
	ch = c.Channel()
	ch.Send("", "q", "after")
	holds(t, ch, "q", "before", "after")
}

func TestLosingReadAccessStopsARunningConsumer(t *testing.T) {
	b := start(t)
	addUser(t, b, "app", allowAll)
	admin := b.Channel()
	admin.Queue("q", nil)
	admin.Queue("still-mine", nil)
	c := b.DialAs("app", quickPassword, "/")
	c.Channel().Subscribe("q", "", nil)
	kept := c.Channel().Subscribe("still-mine", "", nil)

	bt.Check(t, b.SetPermissions("app", "/", warren.Permissions{Read: "mine"}))
	admin.Send("", "q", "secret")
	admin.Send("", "still-mine", "fine")
	bt.Equal(t, "queue", admin.Inspect("q"), amqp091.Queue{Name: "q", Messages: 1})
	bt.Equal(t, "body", string(bt.Receive(t, kept).Body), "fine")
}

func TestVHostsAreSeparate(t *testing.T) {
	b := start(t)
	bt.Check(t, b.PutVHost("a/b"))
	bt.Check(t, b.SetPermissions("guest", "a/b", allowAll))
	here, there := b.Channel(), b.DialAs("guest", "guest", "a/b").Channel()
	for _, ch := range []*bt.Channel{here, there} {
		ch.Queue("q", nil)
		ch.Bind("q", "amq.fanout", "", nil)
	}
	there.Send("amq.fanout", "", "there")
	holds(t, there, "q", "there")
	holds(t, here, "q")
	here.Queue("only-here", nil)
	bt.Refused(t, second(there.QueuePurge("only-here", false)), 404, "no queue 'only-here' in vhost 'a/b'")
}

func TestUserID(t *testing.T) {
	b := start(t)
	addUser(t, b, "relay", allowAll, "impersonator")
	for _, ch := range []*bt.Channel{b.Channel(), b.DialAs("relay", quickPassword, "/").Channel()} {
		ch.Queue("q", nil)
		ch.SendMessage("", "q", amqp091.Publishing{UserId: "guest"})
		bt.Equal(t, "user_id", ch.Take("q").UserId, "guest")
	}
}
