package amqp_test

import (
	"net"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// Tags 1 to 4 are the messages "0" to "3", and "4" is still ready.
func TestSettling(t *testing.T) {
	b := start(t)
	for name, c := range map[string]struct {
		methods      []bt.Method
		ready, after string // at once, and when the channel has closed
	}{
		"ack":               {[]bt.Method{wire.BasicAck{DeliveryTag: 2}}, "4", "0* 2* 3*"},
		"ack multiple":      {[]bt.Method{wire.BasicAck{DeliveryTag: 3, Multiple: true}}, "4", "3*"},
		"ack all":           {[]bt.Method{wire.BasicAck{Multiple: true}}, "4", ""},
		"reject":            {[]bt.Method{wire.BasicReject{DeliveryTag: 2}}, "4", "0* 2* 3*"},
		"nack multiple":     {[]bt.Method{wire.BasicNack{DeliveryTag: 2, Multiple: true}}, "4", "2* 3*"},
		"requeue all":       {[]bt.Method{wire.BasicNack{Multiple: true, Requeue: true}}, "0* 1* 2* 3* 4", ""},
		"recover":           {[]bt.Method{wire.BasicAck{DeliveryTag: 1}, wire.BasicRecoverAsync{Requeue: true}}, "1* 2* 3* 4", ""},
		"multiple over gap": {[]bt.Method{wire.BasicAck{DeliveryTag: 2}, wire.BasicNack{DeliveryTag: 3, Multiple: true, Requeue: true}}, "0* 2* 4", "3*"},
		"requeue in place": {[]bt.Method{
			wire.BasicReject{DeliveryTag: 3, Requeue: true}, wire.BasicNack{DeliveryTag: 1, Requeue: true}, wire.BasicReject{DeliveryTag: 4, Requeue: true},
		}, "0* 2* 3* 4", "1*"},
	} {
		t.Run(name, func(t *testing.T) {
			ch, r := b.For(t).Channel(), b.For(t).Raw()
			filled(ch, name, 5)
			ch.Sync()
			for tag := range uint32(4) {
				r.Call(1, wire.BasicGet{Queue: name}, wire.BasicGetOk{DeliveryTag: uint64(tag + 1), RoutingKey: name, MessageCount: 4 - tag})
			}
			r.Send(1, c.methods...)
			r.Sync(1)
			holds(t, ch, name, strings.Fields(c.ready)...)
			r.Call(1, wire.ChannelClose{}, wire.ChannelCloseOk{})
			holds(t, ch, name, strings.Fields(c.after)...)
		})
	}
}

func TestTagsThatCannotBeSettled(t *testing.T) {
	c := start(t).Dial()
	for _, spend := range []func(*bt.Channel){
		func(ch *bt.Channel) { bt.Check(t, ch.Take("q").Ack(false)) },
		func(ch *bt.Channel) { holds(t, ch, "q", "0") },
		func(ch *bt.Channel) { bt.Check(t, c.Channel().Take("q").Reject(false)) },
	} {
		ch := c.Channel()
		filled(ch, "q", 1)
		ch.Sync()
		spend(ch)
		bt.Check(t, ch.Ack(1, false))
		ch.ExpectClose(406, "unknown delivery tag 1")
	}
}

func TestRecoverRedeliversUnderNewTags(t *testing.T) {
	r := start(t).Raw()
	declare(r, 1, "q")
	consume(r, 1, wire.BasicConsume{Queue: "q", ConsumerTag: "c"})
	r.Publish(1, toQ, nil, "m")
	r.Expect(1, wire.BasicDeliver{ConsumerTag: "c", DeliveryTag: 1, RoutingKey: "q"})
	r.Call(1, wire.BasicRecoverAsync{Requeue: true}, wire.BasicDeliver{ConsumerTag: "c", DeliveryTag: 2, Redelivered: true, RoutingKey: "q"})
	r.Call(1, wire.BasicAck{DeliveryTag: 1}, wire.ChannelClose{ReplyCode: 406, ReplyText: "PRECONDITION_FAILED - unknown delivery tag 1", Cause: wire.BasicAckID})
}

func TestUnackedMessagesReturnHoweverTheConsumerEnds(t *testing.T) {
	b := start(t)
	for name, end := range map[string]func(*bt.Raw) error{
		"channel.close":    func(r *bt.Raw) error { return second(r.Write(bt.Frames(1, wire.ChannelClose{}))) },
		"connection.close": func(r *bt.Raw) error { return second(r.Write(bt.Frames(0, wire.ConnectionClose{}))) },
		"channel error":    func(r *bt.Raw) error { return second(r.Write(bt.Frames(1, wire.BasicGet{Queue: "none"}))) },
		"connection error": func(r *bt.Raw) error { return second(r.Write(frame(9, 0, ""))) },
		"socket closed":    (*bt.Raw).Close,
	} {
		t.Run(name, func(t *testing.T) {
			ch, r := b.For(t).Channel(), b.For(t).Raw()
			filled(ch, name, 3)
			ch.Sync()
			consume(r, 1, wire.BasicConsume{Queue: name, ConsumerTag: "c"})
			for range 3 {
				bt.Next[*wire.BasicDeliver](r, 1)
			}
			successor := ch.Subscribe(name, "", nil)
			r.Send(1, wire.BasicAck{DeliveryTag: 2})
			bt.Check(t, end(r))
			gets(t, successor, "0*", "2*")
			ch.Send("", name, "next")
			gets(t, successor, "next")
		})
	}
}

func TestResetWhileDeliveringAndClosingRequeuesEachMessageOnce(t *testing.T) {
	const total = 300
	b := start(t)
	ch := b.Channel()
	ch.Queue("q", nil)
	for _, id := range numbers(total) {
		ch.Send("", "q", id+" "+noise(8<<10))
	}
	ch.Sync()
	for round := range 12 {
		r := b.Raw()
		consume(r, 1, wire.BasicConsume{Queue: "q", ConsumerTag: "c"})
		for range round * 5 {
			r.Next()
		}
		if r.Send(1, wire.BasicGet{Queue: "q"}); round%2 == 0 {
			r.Send(1, wire.ChannelClose{})
		}
		bt.Check(t, r.Conn.(*net.TCPConn).SetLinger(0))
		bt.Check(t, r.Close())
		bt.Eventually(t, "all are back", func() bool {
			q := ch.Inspect("q")
			return q.Consumers == 0 && q.Messages >= total
		})
	}
	var ids []string
	for _, d := range bt.ReceiveN(t, ch.Subscribe("q", "", nil), total) {
		id, _, _ := strings.Cut(string(d.Body), " ")
		ids = append(ids, id)
	}
	bt.Equal(t, "messages", ids, numbers(total))
	hasReady(t, ch, "q", 0)
}

func TestAckTimeoutClosesOnlyTheChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := startPiped(t, core.Options{}).connect(bt.Login{})
		declare(r, 1, "q")
		consume(r, 1, wire.BasicConsume{Queue: "q", ConsumerTag: "c", Arguments: table("x-consumer-timeout", message.Int32(5000))})
		r.Publish(1, toQ, nil, "m")
		bt.Next[*wire.BasicDeliver](r, 1)
		bt.Equal(t, "code", bt.Next[*wire.ChannelClose](r, 1).ReplyCode, 406)
		r.Send(1, wire.BasicAck{DeliveryTag: 1}, wire.ChannelCloseOk{})
		r.OpenChannel(1)
		r.Call(1, wire.BasicGet{Queue: "q"}, wire.BasicGetOk{DeliveryTag: 1, Redelivered: true, RoutingKey: "q"})
	})
}
