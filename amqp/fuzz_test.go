package amqp_test

import (
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// survives feeds input to a new broker, which must not blame itself, must let go
// of the connection and must still serve. A hang shows as a deadlock of the fake clock.
func survives(t *testing.T, input []byte, dial func(piped) *bt.Raw) {
	synctest.Test(t, func(t *testing.T) {
		p := startPiped(t, core.Options{})
		r := dial(p)
		read := make(chan struct{})
		go func() {
			defer close(read)
			for f, err := r.ReadFrame(); err == nil; f, err = r.ReadFrame() {
				var m wire.ConnectionClose
				if id, args, _ := f.Method(); f.Type == wire.FrameMethod && id == m.ID() && m.Decode(args) == nil && m.ReplyCode == wire.InternalError {
					t.Errorf("closed with %q", m.ReplyText)
				}
			}
			_, _ = io.Copy(io.Discard, r) // the protocol header is no frame
		}()
		_, _ = r.Write(input) // the broker may hang up first
		time.Sleep(time.Second)
		bt.Check(t, r.Close())
		<-read

		other, _ := p.connect(bt.Login{})
		other.Send(1, wire.QueueDeclare{Durable: true})
		queue := bt.Next[*wire.QueueDeclareOk](other, 1).Queue
		other.Publish(1, wire.BasicPublish{RoutingKey: queue}, persistent, "m")
		other.Call(1, wire.BasicGet{}, wire.BasicGetOk{DeliveryTag: 1, RoutingKey: queue})
	})
}

func FuzzConnection(f *testing.F) {
	props := persistent.WithText(message.Expiration, "100").WithHeaders(table("CC", message.Array(message.String("q"))).Append("n", message.Nested(nested(3))))
	setup := bt.Frames(1,
		wire.ExchangeDeclare{Exchange: "x", Type: "topic", Durable: true, Arguments: table("alternate-exchange", message.String("amq.fanout"))},
		wire.QueueDeclare{Queue: "q", Durable: true, Arguments: table("x-max-length", message.Int32(2)).Append("x-dead-letter-exchange", message.String("x"))},
		wire.QueueBind{Queue: "q", Exchange: "x", RoutingKey: "#"},
		wire.ExchangeBind{Source: "amq.fanout", Destination: "x"},
	)
	publish := published(1, wire.BasicPublish{Exchange: "x", RoutingKey: "a.b", Mandatory: true}, props, "body")
	f.Add(slices.Concat(setup, bt.Frames(1, wire.ConfirmSelect{}, wire.BasicQos{PrefetchCount: 1}, wire.BasicConsume{Queue: "q", ConsumerTag: "c"}),
		publish, publish, bt.Frames(1, wire.BasicNack{Multiple: true, Requeue: true}, wire.BasicCancel{ConsumerTag: "c"}, wire.BasicRecover{Requeue: true})))
	f.Add(slices.Concat(setup, publish, bt.Frames(1, wire.TxSelect{}, wire.BasicGet{}), publish,
		bt.Frames(1, wire.BasicAck{Multiple: true}, wire.TxCommit{}, wire.TxRollback{}, wire.QueuePurge{}, wire.QueueDelete{}, wire.ExchangeDelete{Exchange: "x"})))
	f.Add(slices.Concat(bt.Frames(2, wire.ChannelOpen{}, wire.BasicConsume{Queue: replyTo, NoAck: true}, toQ),
		wire.AppendHeader(nil, 2, persistent.WithText(message.ReplyTo, replyTo), 2), frame(wire.FrameBody, 2, "a"), []byte(wire.Heartbeat), frame(wire.FrameBody, 2, "b"),
		bt.Frames(2, wire.ChannelClose{}), bt.Frames(0, wire.ConnectionClose{})))
	for _, cases := range channelErrors {
		f.Add(slices.Concat(setup, bt.Frames(1, cases[0].methods...), bt.Frames(1, wire.ChannelCloseOk{}, wire.ChannelOpen{})))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		survives(t, input, func(p piped) *bt.Raw {
			r, _ := p.connect(bt.Login{Capabilities: []string{"consumer_cancel_notify"}})
			return r
		})
	})
}

func FuzzHandshake(f *testing.F) {
	guest := message.String("guest")
	for _, login := range []bt.Login{
		{}, {Mechanism: "ANONYMOUS", VHost: "none"}, {Mechanism: "EXTERNAL"}, beating, bt.Plain("guest", "wrong"),
		amqplain(table("LOGIN", guest).Append("PASSWORD", guest)),
	} {
		f.Add(append(login.Bytes(), bt.Frames(1, wire.ChannelOpen{})...))
	}
	f.Add([]byte("AMQP\x00\x01\x00\x00"))
	f.Fuzz(func(t *testing.T, input []byte) {
		survives(t, input, func(p piped) *bt.Raw {
			r, _ := p.dial()
			return r
		})
	})
}
