package amqp_test

import (
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/amqp/wire"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// gets waits for deliveries with these bodies; see bt.Bodies.
func gets(t *testing.T, from <-chan amqp091.Delivery, want ...string) []amqp091.Delivery {
	t.Helper()
	all := bt.ReceiveN(t, from, len(want))
	bt.Equal(t, "deliveries", bt.Bodies(all), want)
	return all
}

func TestEqualConsumersTakeTurns(t *testing.T) {
	b := start(t)
	ch := b.Channel()
	ch.Queue("q", nil)
	first, next, last := ch.Subscribe("q", "", nil), ch.Subscribe("q", "", nil), b.Channel().Subscribe("q", "", nil)
	ch.Send("", "q", numbers(9)...)
	gets(t, first, "0", "3", "6")
	gets(t, next, "1", "4", "7")
	gets(t, last, "2", "5", "8")
}

func TestHigherConsumerPriorityGoesFirst(t *testing.T) {
	ch := start(t).Channel()
	ch.Queue("q", nil)
	bt.Check(t, ch.Qos(2, 0, false))
	low := ch.Subscribe("q", "", amqp091.Table{"x-priority": -1})
	usual := ch.Subscribe("q", "", nil)
	high := ch.Subscribe("q", "", amqp091.Table{"x-priority": 5})
	ch.Send("", "q", numbers(5)...)
	gets(t, high, "0", "1")
	gets(t, usual, "2", "3")
	gets(t, low, "4")
}

func TestSingleActiveConsumer(t *testing.T) {
	ch := start(t).Channel()
	ch.Queue("q", amqp091.Table{"x-single-active-consumer": true})
	bt.Check(t, ch.Qos(2, 0, false))
	active, waiting := ch.Subscribe("q", "active", nil), ch.Subscribe("q", "waiting", nil)
	ch.Send("", "q", numbers(3)...)
	gets(t, active, "0", "1")
	bt.Equal(t, "queue", ch.Inspect("q"), amqp091.Queue{Name: "q", Messages: 1, Consumers: 2})
	bt.Check(t, ch.Cancel("active", false))
	gets(t, waiting, "2")
}

func TestExclusiveConsumerGivesWayWhenItLeaves(t *testing.T) {
	c := start(t).Dial()
	ch := c.Channel()
	ch.Queue("q", nil)
	for range 2 {
		// no-local is set too, and is ignored.
		deliveries, err := ch.Consume("q", "c", true, true, true, false, nil)
		bt.Check(t, err)
		bt.Refused(t, second(c.Channel().Consume("q", "", true, false, false, false, nil)), 403, "exclusive")
		ch.Send("", "q", "m")
		gets(t, deliveries, "m")
		bt.Check(t, ch.Cancel("c", false))
	}
}

func TestDeliveriesLieBetweenConsumeOkAndCancelOk(t *testing.T) {
	const total = 2000
	b := start(t)
	ch := b.Channel()
	ch.Queue("q", nil)
	ch.Send("", "q", numbers(total)...)
	ch.Sync()

	r := b.Raw()
	var got []string
	untilCancelOk := func() {
		for in := r.Next(); in.Method.ID() != wire.BasicCancelOkID; in = r.Next() {
			got = append(got, in.Body)
			if d, ok := in.Method.(*wire.BasicDeliver); !ok || d.Redelivered || d.DeliveryTag != uint64(len(got)) {
				t.Fatalf("got %v, want delivery %d", in, len(got))
			}
		}
		r.Sync(1)
	}
	subscribe, cancel := wire.BasicConsume{Queue: "q", ConsumerTag: "c"}, wire.BasicCancel{ConsumerTag: "c"}
	r.Call(1, wire.BasicQos{PrefetchCount: 40}, wire.BasicQosOk{})
	for round := range 40 {
		subscribe.NoAck = round == 39
		if round%2 == 0 {
			r.Send(1, subscribe, cancel)
			r.Expect(1, wire.BasicConsumeOk{ConsumerTag: "c"})
		} else {
			consume(r, 1, subscribe)
			r.Send(1, cancel)
		}
		untilCancelOk()
	}
	bt.Equal(t, "delivered and left", append(got, bt.Bodies(ch.Drain("q"))...), numbers(total))
}

func TestResubscribingUnderTheSameTag(t *testing.T) {
	ch := start(t).Channel()
	ch.Queue("q", nil)
	ch.Send("", "q", numbers(4)...)
	bt.Check(t, ch.Qos(1, 0, false))
	old := gets(t, ch.Subscribe("q", "c", nil), "0")
	bt.Check(t, ch.Cancel("c", false))
	hasReady(t, ch, "q", 3)

	deliveries := ch.Subscribe("q", "c", nil)
	current := gets(t, deliveries, "1")
	bt.Check(t, old[0].Ack(false))
	hasReady(t, ch, "q", 2) // the old consumer's credit is not the new one's
	bt.Check(t, current[0].Ack(false))
	gets(t, deliveries, "2")
}

func TestCancelNotificationOnlyForThoseWhoAsk(t *testing.T) {
	b := start(t)
	asking, other := b.DialRaw(), b.Raw()
	asking.Handshake(bt.Login{Capabilities: []string{"consumer_cancel_notify"}})
	asking.OpenChannel(1)
	declare(other, 1, "q")
	subscribe := wire.BasicConsume{Queue: "q", ConsumerTag: "c"}
	consume(asking, 1, subscribe)
	other.Publish(1, toQ, persistent, "m")
	bt.Next[*wire.BasicDeliver](asking, 1)
	consume(other, 1, subscribe)

	other.Call(1, wire.QueueDelete{Queue: "q"}, wire.QueueDeleteOk{})
	asking.Expect(1, wire.BasicCancel{ConsumerTag: "c", NoWait: true})
	asking.Send(1, wire.BasicAck{DeliveryTag: 1})
	for _, r := range []*bt.Raw{asking, other} {
		declare(r, 1, "q")
	}
	for _, r := range []*bt.Raw{asking, other} {
		consume(r, 1, subscribe)
	}
}

func TestDirectReplyTo(t *testing.T) {
	b := start(t)
	responders := b.Dial()
	responder := responders.Channel()
	responder.Queue("rpc", nil)
	requests := responder.Subscribe("rpc", "", nil)
	bt.Check(t, responder.Confirm(false))
	confirmed := responder.NotifyPublish(make(chan amqp091.Confirmation, 8))
	bt.Equal(t, "pseudo-queue", responder.Inspect(replyTo).Name, replyTo)
	responder.Queue(replyTo, nil)

	requesters := b.Dial()
	var addresses []string
	for _, name := range []string{"first", "second"} {
		requester := requesters.Channel()
		replies, err := requester.Consume(replyTo, "", true, false, false, false, nil)
		bt.Check(t, err)
		requester.SendMessage("", "rpc", amqp091.Publishing{ReplyTo: replyTo})
		address := bt.Receive(t, requests).ReplyTo
		if !strings.HasPrefix(address, replyTo+".") {
			t.Fatalf("reply_to is %q", address)
		}
		bt.Equal(t, "consumers", responder.Inspect(address).Consumers, 1)
		responder.Send("", address, name)
		gets(t, replies, name)
		addresses = append(addresses, address)
	}
	bt.Equal(t, "the two share an address", addresses[0] == addresses[1], false)
	bt.Refused(t, second(responders.Channel().Consume(addresses[0], "", true, false, false, false, nil)), 404, "no queue")

	bt.Check(t, requesters.Close())
	absent(t, responders, "queue", addresses...)
	responder.Send("", addresses[0], "late")
	for range 3 {
		bt.Equal(t, "reply acked", bt.Receive(t, confirmed).Ack, true)
	}
}
