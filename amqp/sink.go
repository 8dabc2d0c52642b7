package amqp

import (
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/transports"
)

// sink is a channel as the core.Sink that encodes its output. It runs on the
// writing goroutine, inside Output.Pull.
type sink channel

func (k *sink) write(m encodable) {
	b := k.stream.link.Batch()
	b.Buf = m.Append(b.Buf, k.number)
}

// copiedBodyBytes is the size up to which copying a body beats sending it by reference.
const copiedBodyBytes = 16 << 10

func (k *sink) writeContent(b *transports.Batch, m message.Message) {
	frameMax, body := k.stream.connection.frameMax, m.Body()
	if len(body) <= copiedBodyBytes {
		b.Buf = wire.AppendContent(b.Buf, k.number, m.Properties(), body, frameMax)
		return
	}
	b.Buf = wire.AppendHeader(b.Buf, k.number, m.Properties(), len(body))
	for len(body) > 0 {
		var piece []byte
		piece, body = wire.CutBody(body, frameMax)
		b.Buf = wire.AppendFrameStart(b.Buf, wire.FrameBody, k.number, len(piece))
		b.Share(piece)
		b.Buf = append(b.Buf, wire.FrameEnd)
	}
}

func (k *sink) Reply(data []byte) {
	b := k.stream.link.Batch()
	b.Buf = append(b.Buf, data...)
}

func (k *sink) Deliver(c *core.Consumer, deliveries []core.Delivery) {
	b, small := k.stream.link.Batch(), min(copiedBodyBytes, k.stream.connection.frameMax-wire.FrameOverhead)
	for i := range deliveries {
		d := &deliveries[i]
		if len(d.Message) <= small {
			b.Buf = wire.AppendDelivery(b.Buf, k.number, c.Tag, d.Tag, d.Redelivered, d.Message)
			continue
		}
		b.Buf = wire.AppendDeliver(b.Buf, k.number, c.Tag, d.Tag, d.Redelivered, d.Message.Route())
		k.writeContent(b, d.Message)
	}
}

func (k *sink) Got(d core.Delivery, remaining int) {
	k.write(wire.BasicGetOk{
		DeliveryTag: d.Tag, Redelivered: d.Redelivered, MessageCount: uint32(remaining),
		Exchange: string(d.Message.Exchange()), RoutingKey: string(d.Message.Key()),
	})
	k.writeContent(k.stream.link.Batch(), d.Message)
}

func (k *sink) Confirm(first, last uint64, accepted bool) {
	if b := k.stream.link.Batch(); accepted {
		b.Buf = wire.AppendAck(b.Buf, k.number, last, last > first)
	} else {
		k.write(wire.BasicNack{DeliveryTag: last, Multiple: last > first})
	}
}

func (k *sink) Returned(m message.Message) {
	k.write(wire.BasicReturn{ReplyCode: wire.NoRoute, ReplyText: wire.NoRoute.String(), Exchange: string(m.Exchange()), RoutingKey: string(m.Key())})
	k.writeContent(k.stream.link.Batch(), m)
}

func (k *sink) Cancelled(c *core.Consumer) {
	if k.stream.connection.understands("consumer_cancel_notify") {
		k.write(wire.BasicCancel{ConsumerTag: c.Tag, NoWait: true})
	}
}

func (k *sink) Failed(err error) {
	if e := translate(err, 0); e.code.ClosesConnection() {
		k.stream.connection.Abort(e)
	} else if k.closing.CompareAndSwap(false, true) {
		k.write(wire.ChannelClose{ReplyCode: e.code, ReplyText: e.text})
	}
}
