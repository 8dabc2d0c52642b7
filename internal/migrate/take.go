package migrate

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

// delivery is a message as the source sent it.
type delivery struct {
	tag         uint64
	redelivered bool
	message     message.Message
}

// idle is how long a consumer waits for a message that was there a moment ago.
const idle = 2 * time.Second

func (l *link) inspect(queue string) (ready, consumers int, err error) {
	ok, err := call[*wire.QueueDeclareOk](l, channel, &wire.QueueDeclare{Queue: queue, Passive: true})
	if err != nil {
		return 0, 0, err
	}
	return int(ok.MessageCount), int(ok.ConsumerCount), nil
}

// get takes up to n messages without becoming a consumer.
func (l *link) get(queue string, n int, use func(delivery) error) error {
	// So few requests fit in the socket, however slowly the answers are read.
	const atOnce = 128
	request := wire.BasicGet{Queue: queue}.Append(nil, channel)
	for n > 0 {
		asked := min(n, atOnce)
		if err := l.write(bytes.Repeat(request, asked)); err != nil {
			return err
		}
		n -= asked
		for range asked {
			method, err := l.readMethod()
			switch m := method.(type) {
			case *wire.BasicGetOk:
				err = l.readContent(delivery{tag: m.DeliveryTag, redelivered: m.Redelivered}, m.Exchange, m.RoutingKey, use)
			case *wire.BasicGetEmpty:
				n = 0
			case wire.Method:
				err = unexpected(m)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// consume takes up to n messages with a consumer of their own, which it cancels once its
// prefetch is full. So none is sent that has to go back, which would count as an attempt.
func (l *link) consume(queue string, n int, args message.Table, use func(delivery) error) error {
	tag, err := l.subscribe(queue, n, args)
	for ; err == nil && n > 0 && !l.quiet(idle); n-- {
		_, err = l.receive(use)
	}
	if err == nil {
		err = l.write(wire.BasicCancel{ConsumerTag: tag}.Append(nil, channel))
	}
	for cancelled := false; err == nil && !cancelled; {
		cancelled, err = l.receive(use)
	}
	return err
}

func (l *link) subscribe(queue string, prefetch int, args message.Table) (tag string, err error) {
	if _, err := call[*wire.BasicQosOk](l, channel, &wire.BasicQos{PrefetchCount: uint16(prefetch)}); err != nil {
		return "", err
	}
	l.tags++
	tag = "warren-migrate-" + strconv.Itoa(l.tags)
	_, err = call[*wire.BasicConsumeOk](l, channel, &wire.BasicConsume{Queue: queue, ConsumerTag: tag, Arguments: args})
	return tag, err
}

// receive reads a delivery, or the end of a consumer.
func (l *link) receive(use func(delivery) error) (cancelled bool, err error) {
	method, err := l.readMethod()
	switch m := method.(type) {
	case *wire.BasicDeliver:
		err = l.readContent(delivery{tag: m.DeliveryTag, redelivered: m.Redelivered}, m.Exchange, m.RoutingKey, use)
	case *wire.BasicCancelOk:
		cancelled = true
	case wire.Method:
		err = unexpected(m)
	}
	return cancelled, err
}

var errContent = errors.New("the source sent a message's frames out of order")

func (l *link) readContent(d delivery, exchange, key string, use func(delivery) error) error {
	f, err := l.readFrame()
	if err != nil || f.Type != wire.FrameHeader {
		return cmp.Or(err, errContent)
	}
	left, properties, err := wire.ParseHeader(f.Payload)
	if err != nil {
		return err
	}
	d.message = message.New(exchange, key, properties, nil)
	for left > 0 {
		if f, err = l.readFrame(); err != nil || f.Type != wire.FrameBody || uint64(len(f.Payload)) > left {
			return cmp.Or(err, errContent)
		}
		d.message, left = append(d.message, f.Payload...), left-uint64(len(f.Payload))
	}
	return use(d)
}

// header returns an integer header.
func (d delivery) header(name string) (int64, bool) {
	value, _ := d.message.Properties().Headers().Get(name)
	return value.Int()
}

// without removes a header that the source added on the way out.
func (d delivery) without(name string) message.Properties {
	properties := d.message.Properties()
	if rest := properties.Headers().Without(name); len(rest) > 0 {
		return properties.WithHeaders(rest)
	}
	return properties.Without(message.Headers)
}
