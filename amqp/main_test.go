package amqp_test

import (
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store/journal"
	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/internal/crashfs"
	"github.com/warrenmq/warren/transports"
)

func TestMain(m *testing.M) { bt.RunWithoutLeaks(m) }

// start gives the test a broker of its own, and lets other tests run beside it.
func start(t *testing.T) *bt.Broker { return startWith(t, warren.Config{}) }

func startWith(t *testing.T, config warren.Config) *bt.Broker {
	t.Helper()
	t.Parallel()
	return bt.Start(t, config)
}

// piped is a broker with no socket and no file, which can run on a fake clock.
type piped struct {
	*amqp.Server
	t testing.TB
}

var loopback = transports.Peer{Remote: netip.MustParseAddrPort("127.0.0.1:1"), Transport: "tcp"}

func startPiped(t testing.TB, options core.Options) piped {
	t.Helper()
	options.Logger = slog.New(slog.DiscardHandler)
	options.Log = journal.Options{Dir: "data", FS: crashfs.New(), SegmentBytes: 64 << 10}
	broker, err := core.Open(options)
	bt.Check(t, err)
	server := amqp.NewServer(broker, amqp.Options{Logger: options.Logger})
	t.Cleanup(func() {
		server.Close("shutdown")
		bt.Check(t, broker.Close())
	})
	return piped{server, t}
}

// dial returns a client that has said nothing yet, and what Open will make of it.
func (p piped) dial() (*bt.Raw, <-chan *amqp.Connection) {
	client, server := net.Pipe()
	opened := make(chan *amqp.Connection, 1)
	go func() { opened <- p.Open(server, loopback) }()
	return bt.NewRaw(p.t, client), opened
}

// connect logs in and opens channel 1.
func (p piped) connect(login bt.Login) (*bt.Raw, *amqp.Connection) {
	p.t.Helper()
	r, opened := p.dial()
	r.Handshake(login)
	r.OpenChannel(1)
	return r, bt.Receive(p.t, opened)
}

var (
	persistent = message.Properties(nil).WithOctet(message.DeliveryMode, message.ModePersistent)
	toQ        = wire.BasicPublish{RoutingKey: "q"}
	allowAll   = warren.Permissions{Configure: ".*", Write: ".*", Read: ".*"}
)

// quickPassword is public, and so is not given the slow hash.
const quickPassword = "guest"

func addUser(t *testing.T, b *bt.Broker, name string, p warren.Permissions, tags ...string) {
	t.Helper()
	bt.Check(t, b.PutUser(name, quickPassword, tags...))
	bt.Check(t, b.SetPermissions(name, "/", p))
}

func table(name string, v message.Value) message.Table { return message.Table(nil).Append(name, v) }

// nested returns a table of this depth.
func nested(depth int) message.Table {
	t := table("leaf", message.Void())
	for range depth - 1 {
		t = table("in", message.Nested(t))
	}
	return t
}

// published encodes a publish with its content.
func published(channel uint16, m wire.BasicPublish, props message.Properties, body string) []byte {
	return wire.AppendContent(m.Append(nil, channel), channel, props, []byte(body), 128<<10)
}

// declare makes a durable queue, which must be empty and unused.
func declare(r *bt.Raw, channel uint16, queue string) {
	r.Call(channel, wire.QueueDeclare{Queue: queue, Durable: true}, wire.QueueDeclareOk{Queue: queue})
}

func consume(r *bt.Raw, channel uint16, m wire.BasicConsume) {
	r.Call(channel, m, wire.BasicConsumeOk{ConsumerTag: m.ConsumerTag})
}

// numbers returns "0" to n-1.
func numbers(n int) (list []string) {
	for i := range n {
		list = append(list, strconv.Itoa(i))
	}
	return list
}

// holds empties a queue and checks what was in it; see bt.Bodies.
func holds(t *testing.T, ch *bt.Channel, queue string, want ...string) {
	t.Helper()
	bt.Equal(t, "messages in "+queue, bt.Bodies(ch.Drain(queue)), want)
}

func hasReady(t *testing.T, ch *bt.Channel, queue string, want int) {
	t.Helper()
	bt.Equal(t, "ready messages in "+queue, ch.Inspect(queue).Messages, want)
}

// exists makes a passive declare on a channel of its own, as a 404 ends that.
func exists(t *testing.T, c *bt.Conn, kind, name string) bool {
	t.Helper()
	ch := c.Channel()
	var err error
	if kind == "queue" {
		_, err = ch.QueueDeclarePassive(name, false, false, false, false, nil)
	} else {
		err = ch.ExchangeDeclarePassive(name, "", false, false, false, false, nil)
	}
	if err != nil {
		bt.Refused(t, err, 404, "no "+kind)
		return false
	}
	bt.Check(t, ch.Close())
	return true
}

func present(t *testing.T, c *bt.Conn, kind string, names ...string) {
	t.Helper()
	for _, name := range names {
		bt.Equal(t, kind+" "+name+" exists", exists(t, c, kind, name), true)
	}
}

func absent(t *testing.T, c *bt.Conn, kind string, names ...string) {
	t.Helper()
	for _, name := range names {
		bt.Equal(t, kind+" "+name+" exists", exists(t, c, kind, name), false)
	}
}

// second drops a result, to leave its error.
func second[T any](_ T, err error) error { return err }
