package amqp_test

import (
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// confirms checks that acks settle each publish once and in order.
type confirms struct{ last uint64 }

func (c *confirms) take(t testing.TB, ack *wire.BasicAck) {
	t.Helper()
	if ack.DeliveryTag <= c.last || !ack.Multiple && ack.DeliveryTag != c.last+1 {
		t.Fatalf("%+v follows the confirm of %d", ack, c.last)
	}
	c.last = ack.DeliveryTag
}

func (c *confirms) await(t testing.TB, r *bt.Raw, channel uint16, tag uint64) {
	t.Helper()
	for c.last < tag {
		c.take(t, bt.Next[*wire.BasicAck](r, channel))
	}
	bt.Equal(t, "last confirm", c.last, tag)
}

func TestConfirmsComeOnceEachInOrderAndAfterReturns(t *testing.T) {
	const total = 3000
	b := start(t)
	r := b.Raw()
	declare(r, 1, "durable")
	r.Call(1, wire.QueueDeclare{Queue: "transient"}, wire.QueueDeclareOk{Queue: "transient"})
	r.Call(1, wire.ConfirmSelect{}, wire.ConfirmSelectOk{})

	random := rand.New(rand.NewPCG(1, 2))
	var publishes [][]byte
	var unroutable []uint64
	routed := map[string]int{}
	for tag := uint64(1); tag <= total; tag++ {
		m := wire.BasicPublish{RoutingKey: []string{"durable", "transient", "nowhere"}[random.IntN(3)], Mandatory: random.IntN(2) == 0}
		if routed[m.RoutingKey]++; m.Mandatory && m.RoutingKey == "nowhere" {
			unroutable = append(unroutable, tag)
		}
		publishes = append(publishes, published(1, m, []message.Properties{nil, persistent}[random.IntN(2)], strconv.FormatUint(tag, 10)))
	}
	defer sendInBackground(t, r, publishes...)()

	var c confirms
	for c.last < total {
		in := r.Next()
		if ack, ok := in.Method.(*wire.BasicAck); ok {
			if c.take(t, ack); len(unroutable) > 0 && unroutable[0] <= c.last {
				t.Fatalf("%d was confirmed before it was returned", unroutable[0])
			}
		} else if len(unroutable) > 0 && in.Method.ID() == wire.BasicReturnID && in.Body == strconv.FormatUint(unroutable[0], 10) {
			unroutable = unroutable[1:]
		} else {
			t.Fatalf("unexpected %v with body %q", in, in.Body)
		}
	}
	r.Sync(1)
	hasReady(t, b.Channel(), "durable", routed["durable"])
	hasReady(t, b.Channel(), "transient", routed["transient"])
}

// sendInBackground makes a write of each piece. The function that it returns waits for the last.
func sendInBackground(t *testing.T, r *bt.Raw, pieces ...[]byte) (wait func()) {
	var sending sync.WaitGroup
	sending.Go(func() {
		for _, piece := range pieces {
			if _, err := r.Write(piece); err != nil {
				t.Error(err)
				return
			}
		}
	})
	return sending.Wait
}

func TestConfirmsCountFromTheFirstSelect(t *testing.T) {
	r := start(t).Raw()
	r.SendBytes(published(1, toQ, nil, "not counted"), bt.Frames(1, wire.ConfirmSelect{}))
	r.Expect(1, wire.ConfirmSelectOk{})
	r.Publish(1, toQ, nil, "")
	r.Expect(1, wire.BasicAck{DeliveryTag: 1})
	r.Call(1, wire.ConfirmSelect{}, wire.ConfirmSelectOk{})
	r.Publish(1, toQ, nil, "")
	r.Expect(1, wire.BasicAck{DeliveryTag: 2})

	r.OpenChannel(2)
	r.Call(2, wire.ConfirmSelect{}, wire.ConfirmSelectOk{})
	r.Publish(2, toQ, nil, "")
	r.Expect(2, wire.BasicAck{DeliveryTag: 1})
}

func TestReturnIsTheWholeMessage(t *testing.T) {
	r := start(t).Raw()
	props, body := persistent.WithText(message.MessageID, "id"), noise(300_000)
	r.Publish(1, wire.BasicPublish{Exchange: "amq.topic", RoutingKey: "dropped"}, props, body)
	r.Publish(1, wire.BasicPublish{Exchange: "amq.topic", RoutingKey: "k", Mandatory: true}, props, body)
	in := r.Expect(1, wire.BasicReturn{ReplyCode: 312, ReplyText: "NO_ROUTE", Exchange: "amq.topic", RoutingKey: "k"})
	bt.Equal(t, "properties", in.Properties, props)
	bt.Equal(t, "body", in.Body, body)
}

func TestConfirmsOwedPrecedeAClose(t *testing.T) {
	for name, c := range map[string]struct {
		last []byte
		want wire.MethodID
	}{
		"of the channel":    {bt.Frames(1, wire.ChannelClose{}), wire.ChannelCloseOkID},
		"of the connection": {bt.Frames(0, wire.ConnectionClose{}), wire.ConnectionCloseOkID},
		"by an error":       {published(1, wire.BasicPublish{Exchange: "none"}, nil, ""), wire.ChannelCloseID},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t).Raw()
			declare(r, 1, "q")
			r.Call(1, wire.ConfirmSelect{}, wire.ConfirmSelectOk{})
			r.SendBytes(published(1, toQ, persistent, "a"), published(1, toQ, persistent, "b"), c.last)
			new(confirms).await(t, r, 1, 2)
			bt.Equal(t, "last method", r.Next().Method.ID(), c.want)
		})
	}
}

func TestQueueDeletedUnderItsUsers(t *testing.T) {
	b := start(t)
	admin, publisher := b.Channel(), b.Channel()
	bt.Check(t, publisher.Confirm(false))
	settled := publisher.NotifyPublish(make(chan amqp091.Confirmation, 100))
	readers := b.Dial()
	for range 20 {
		admin.Queue("q", nil)
		getter, consumer := readers.Channel(), readers.Channel()
		cancelled := consumer.NotifyCancel(make(chan string, 1))
		var getErr, consumeErr error
		var users sync.WaitGroup
		users.Go(func() { _, consumeErr = consumer.Consume("q", "c", true, false, false, false, nil) })
		users.Go(func() {
			for getErr == nil {
				_, _, getErr = getter.Get("q", false)
			}
		})
		publisher.Send("", "q", numbers(50)...)
		bt.Check(t, second(admin.QueueDelete("q", false, false, false)))
		users.Wait()

		bt.Refused(t, getErr, 404, "no queue 'q'")
		if consumeErr == nil {
			bt.Equal(t, "cancelled", bt.Receive(t, cancelled), "c")
		} else {
			bt.Refused(t, consumeErr, 404, "no queue 'q'")
		}
		for range 50 {
			bt.Receive(t, settled)
		}
	}
}

func TestNackKeepsItsPlaceAmongAcks(t *testing.T) {
	r := start(t).Raw()
	refusing := table("x-max-length", message.Int32(0)).Append("x-overflow", message.String("reject-publish"))
	r.Send(1, wire.QueueDeclare{Queue: "full", Arguments: refusing, NoWait: true}, wire.ConfirmSelect{NoWait: true})
	declare(r, 1, "q")
	r.SendBytes(published(1, toQ, persistent, ""), published(1, wire.BasicPublish{RoutingKey: "full"}, nil, ""), published(1, toQ, nil, ""))
	r.Expect(1, wire.BasicAck{DeliveryTag: 1})
	r.Expect(1, wire.BasicNack{DeliveryTag: 2})
	r.Expect(1, wire.BasicAck{DeliveryTag: 3})
}
