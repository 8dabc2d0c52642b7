package bench

import (
	"errors"
	"fmt"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

// protocol is the part of publishing and consuming that differs on the wire. Its methods work on
// a batch or a whole connection, so that no call through it is paid for each message.
type protocol interface {
	openPublisher(*publisher) error
	// appendMessages appends the publishes of the numbers from first up to end.
	appendMessages(buf []byte, p *publisher, first, end int64) []byte
	readConfirms(*publisher) error

	openConsumer(*consumer) error
	subscribe(*consumer) error
	readDeliveries(*consumer) error
}

type overAMQP struct{}

func (overAMQP) openPublisher(p *publisher) (err error) {
	for _, route := range p.routes {
		p.heads = append(p.heads, p.t.head(route))
	}
	if p.conn, err = p.t.dial(); err != nil || p.t.unconfirmed == 0 {
		return err
	}
	return p.conn.call(&wire.ConfirmSelect{}, &wire.ConfirmSelectOk{})
}

// head returns the frames that go before a body.
func (s scenario) head(route []byte) head {
	return newHead(s.features.counters, func(values []string) []byte {
		props := s.features.properties(values)
		if s.persistent {
			props = props.WithOctet(message.DeliveryMode, message.ModePersistent)
		}
		return wire.AppendHeader(wire.AppendPublish(nil, channel, route, false), channel, props, s.size)
	})
}

func (overAMQP) appendMessages(buf []byte, p *publisher, first, end int64) []byte {
	route := int(first % int64(len(p.heads)))
	for n := first; n < end; n++ {
		head := &p.heads[route]
		if buf = append(buf, head.bytes...); head.slots != nil {
			head.fill(buf, n)
		}
		buf = p.bodies.appendFrames(buf, n, p.conn.frameMax)
		if route++; route == len(p.heads) {
			route = 0
		}
	}
	return buf
}

func (overAMQP) readConfirms(p *publisher) error {
	var confirms confirms
	p.conn.readInBatches(func() error {
		n := confirms.count()
		if len(p.consumers) == 0 {
			p.t.verified.Store(n)
		}
		p.confirmed.Store(n)
		p.wake.notify()
		return nil
	})
	for {
		id, args, err := p.conn.method()
		switch {
		case err != nil:
			return err
		case id == wire.BasicNackID:
			return errors.New("the broker refused a publish with basic.nack")
		case id != wire.BasicAckID:
			return unexpected(id, args)
		}
		tag, multiple, err := wire.ParseAck(args)
		if err != nil {
			return err
		}
		if !confirms.add(tag, multiple) {
			return fmt.Errorf("verification failed: publish %d was confirmed twice", tag)
		}
	}
}

func (overAMQP) openConsumer(c *consumer) (err error) {
	if c.conn, err = c.t.dial(); err != nil || c.t.prefetch == 0 {
		return err
	}
	return c.conn.call(&wire.BasicQos{PrefetchCount: uint16(c.t.prefetch)}, &wire.BasicQosOk{})
}

// firstTag is the consumer tag of a consumer's first queue; the next is "b".
const firstTag = 'a'

func (overAMQP) subscribe(c *consumer) error {
	for i, queue := range c.queues {
		consume := wire.BasicConsume{Queue: queue, ConsumerTag: string(rune(firstTag + i)), NoAck: c.t.prefetch == 0, Arguments: c.t.features.consumerArgs}
		if err := c.conn.call(&consume, &wire.BasicConsumeOk{}); err != nil {
			return err
		}
	}
	return nil
}

func (overAMQP) readDeliveries(c *consumer) error {
	for {
		id, args, err := c.conn.method()
		if err != nil {
			return err
		}
		if id != wire.BasicDeliverID {
			return unexpected(id, args)
		}
		consumerTag, tag, _, _, err := wire.ParseDeliver(args)
		if err != nil {
			return err
		}
		if len(consumerTag) != 1 || int(consumerTag[0]-firstTag) >= len(c.queues) {
			return fmt.Errorf("delivery for the unknown consumer %q", consumerTag)
		}
		queue := int(consumerTag[0] - firstTag)
		n, err := c.bodies.read(c.conn)
		if err != nil {
			return err
		}
		if err := c.accept(queue, n); err != nil {
			return err
		}
		if c.t.prefetch > 0 {
			c.acks = wire.AppendAck(c.acks, channel, tag, false)
		}
	}
}
