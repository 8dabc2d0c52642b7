package amqp_test

import (
	"testing"

	"github.com/warrenmq/warren/amqp/wire"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

func TestEveryMethodIsAnswered(t *testing.T) {
	r := start(t).Raw()
	r.Call(0, wire.ConnectionUpdateSecret{NewSecret: "new", Reason: "rotation"}, wire.ConnectionUpdateSecretOk{})
	r.Call(1, wire.AccessRequest{Realm: "/data", Active: true}, wire.AccessRequestOk{Ticket: 1})
	r.Call(1, wire.ChannelFlow{Active: true}, wire.ChannelFlowOk{Active: true})
	r.Call(1, wire.ExchangeDeclare{Exchange: "x", Type: "direct"}, wire.ExchangeDeclareOk{})
	r.Call(1, wire.ExchangeBind{Source: "amq.topic", Destination: "x", RoutingKey: "k"}, wire.ExchangeBindOk{})
	r.Call(1, wire.QueueDeclare{Queue: "q"}, wire.QueueDeclareOk{Queue: "q"})
	r.Call(1, wire.QueueBind{Queue: "q", Exchange: "x", RoutingKey: "k"}, wire.QueueBindOk{})
	r.Call(1, wire.BasicGet{Queue: "q"}, wire.BasicGetEmpty{})

	r.Call(1, wire.ConfirmSelect{}, wire.ConfirmSelectOk{})
	for tag := range uint64(2) {
		r.Publish(1, wire.BasicPublish{Exchange: "amq.topic", RoutingKey: "k"}, nil, "m")
		r.Expect(1, wire.BasicAck{DeliveryTag: tag + 1})
	}
	get := func(tag uint64) {
		t.Helper()
		r.Call(1, wire.BasicGet{Queue: "q"}, wire.BasicGetOk{DeliveryTag: tag, Redelivered: tag > 1, Exchange: "amq.topic", RoutingKey: "k", MessageCount: 1})
	}
	get(1)
	r.Send(1, wire.BasicReject{DeliveryTag: 1, Requeue: true})
	get(2)
	r.Send(1, wire.BasicNack{DeliveryTag: 2, Requeue: true})
	get(3)
	r.Call(1, wire.BasicRecover{Requeue: true}, wire.BasicRecoverOk{})
	get(4)
	r.Send(1, wire.BasicRecoverAsync{Requeue: true})

	r.Call(1, wire.BasicQos{PrefetchCount: 1}, wire.BasicQosOk{})
	r.Call(1, wire.BasicConsume{Queue: "q", ConsumerTag: "c"}, wire.BasicConsumeOk{ConsumerTag: "c"})
	r.Expect(1, wire.BasicDeliver{ConsumerTag: "c", DeliveryTag: 5, Redelivered: true, Exchange: "amq.topic", RoutingKey: "k"})
	r.Call(1, wire.QueueDeclare{Queue: "q", Passive: true}, wire.QueueDeclareOk{Queue: "q", MessageCount: 1, ConsumerCount: 1})
	r.Call(1, wire.BasicCancel{ConsumerTag: "c"}, wire.BasicCancelOk{ConsumerTag: "c"})
	r.Send(1, wire.BasicAck{DeliveryTag: 5})

	r.Call(1, wire.QueuePurge{Queue: "q"}, wire.QueuePurgeOk{MessageCount: 1})
	r.Call(1, wire.QueueUnbind{Queue: "q", Exchange: "x", RoutingKey: "k"}, wire.QueueUnbindOk{})
	r.Call(1, wire.ExchangeUnbind{Source: "amq.topic", Destination: "x", RoutingKey: "k"}, wire.ExchangeUnbindOk{})
	r.Call(1, wire.QueueDelete{Queue: "q", IfEmpty: true, IfUnused: true}, wire.QueueDeleteOk{})
	r.Call(1, wire.ExchangeDelete{Exchange: "x", IfUnused: true}, wire.ExchangeDeleteOk{})
	r.Call(1, wire.ChannelClose{ReplyCode: 200}, wire.ChannelCloseOk{})

	r.OpenChannel(1)
	r.Call(1, wire.TxSelect{}, wire.TxSelectOk{})
	r.Call(1, wire.TxSelect{}, wire.TxSelectOk{})
	r.Call(1, wire.TxCommit{}, wire.TxCommitOk{})
	r.Call(1, wire.TxRollback{}, wire.TxRollbackOk{})
	r.Call(0, wire.ConnectionClose{ReplyCode: 200}, wire.ConnectionCloseOk{})
	r.ExpectEOF()
}

func TestNoWaitActsWithoutAnAnswer(t *testing.T) {
	r := start(t).Raw()
	mandatory := wire.BasicPublish{Exchange: "amq.fanout", Mandatory: true}
	r.Send(1,
		wire.ExchangeDeclare{Exchange: "x", Type: "fanout", NoWait: true},
		wire.ExchangeBind{Source: "amq.fanout", Destination: "x", NoWait: true},
		wire.QueueDeclare{Queue: "q", NoWait: true},
		wire.QueueBind{Queue: "q", Exchange: "x", NoWait: true},
		wire.BasicConsume{Queue: "q", ConsumerTag: "c", NoAck: true, NoWait: true},
	)
	r.Publish(1, mandatory, nil, "delivered")
	r.Expect(1, wire.BasicDeliver{ConsumerTag: "c", DeliveryTag: 1, Exchange: "amq.fanout"})

	r.Send(1, wire.BasicCancel{ConsumerTag: "c", NoWait: true})
	r.Publish(1, mandatory, nil, "purged")
	r.Send(1, wire.QueuePurge{Queue: "q", NoWait: true})
	r.Call(1, wire.QueueDeclare{Queue: "q"}, wire.QueueDeclareOk{Queue: "q"})

	r.Send(1, wire.ExchangeUnbind{Source: "amq.fanout", Destination: "x", NoWait: true}, wire.ConfirmSelect{NoWait: true})
	r.Publish(1, mandatory, nil, "returned")
	bt.Next[*wire.BasicReturn](r, 1)
	r.Expect(1, wire.BasicAck{DeliveryTag: 1})

	r.Send(1, wire.QueueDelete{Queue: "q", NoWait: true}, wire.ExchangeDelete{Exchange: "x", NoWait: true})
	r.Call(1, wire.QueueDeclare{Queue: "q", Durable: true}, wire.QueueDeclareOk{Queue: "q"})
	r.Call(1, wire.ExchangeDeclare{Exchange: "x", Type: "topic"}, wire.ExchangeDeclareOk{})
}

func TestHarmlessMethods(t *testing.T) {
	r := start(t).Raw()
	declare(r, 1, "q")
	r.Call(1, wire.QueueDelete{Queue: "none"}, wire.QueueDeleteOk{})
	r.Call(1, wire.ExchangeDelete{Exchange: "none"}, wire.ExchangeDeleteOk{})
	r.Call(1, wire.QueueUnbind{Queue: "q", Exchange: "amq.direct", RoutingKey: "none"}, wire.QueueUnbindOk{})
	r.Call(1, wire.QueueUnbind{Queue: "none", Exchange: "none"}, wire.QueueUnbindOk{})
	r.Call(1, wire.ExchangeUnbind{Source: "none", Destination: "none"}, wire.ExchangeUnbindOk{})
	r.Call(1, wire.BasicCancel{ConsumerTag: "none"}, wire.BasicCancelOk{ConsumerTag: "none"})
	r.Send(1, wire.BasicAck{Multiple: true}, wire.BasicNack{Multiple: true}, wire.BasicCancelOk{ConsumerTag: "none"})
	r.SendBytes([]byte(wire.Heartbeat))
	r.Sync(1)
}

// An answer that waits for the disk holds back the quick ones behind it.
func TestPipelinedAnswersKeepTheirOrder(t *testing.T) {
	r := start(t).Raw()
	var all []byte
	for _, name := range numbers(50) {
		all = append(all, bt.Frames(1, wire.QueueDeclare{Queue: name, Durable: true}, wire.BasicQos{})...)
		all = append(all, published(1, wire.BasicPublish{RoutingKey: name}, persistent, "m")...)
		all = append(all, bt.Frames(1, wire.QueueDelete{Queue: name})...)
	}
	r.SendBytes(all)
	for _, name := range numbers(50) {
		r.Expect(1, wire.QueueDeclareOk{Queue: name})
		r.Expect(1, wire.BasicQosOk{})
		r.Expect(1, wire.QueueDeleteOk{MessageCount: 1})
	}
}
