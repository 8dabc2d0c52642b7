package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

const clientCount = 3

// missing names nothing.
const missing = placeholder + "missing"

var (
	queueNames    = []string{placeholder + "q0", placeholder + "q1", placeholder + "q2"}
	exchangeNames = []string{placeholder + "x0", placeholder + "x1", placeholder + "x2"}
)

// step is one operation of one client.
type step struct {
	client int
	packet
	// A settlement gets its tag when it is played, from the pick-th unacked
	// delivery, so that it still makes sense when earlier steps are dropped.
	settle func(tag uint64) wire.Method
	pick   int
}

type generator struct {
	*rand.Rand
	// The usual declaration of each name, so that most redeclares match.
	queues    []*wire.QueueDeclare
	exchanges []*wire.ExchangeDeclare
	published int
}

func oneOf[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) percent(n int) bool { return g.IntN(100) < n }

func (g *generator) queue() string    { return oneOf(g, queueNames...) }
func (g *generator) exchange() string { return oneOf(g, exchangeNames...) }

// generate returns a topology, then that many random operations, then gets that
// show what is left.
func generate(seed uint64, ops int) (script []step) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	add := func(m wire.Method) { script = append(script, step{packet: packet{method: m}}) }
	for _, name := range exchangeNames {
		g.exchanges = append(g.exchanges, g.declareExchange(name))
		add(g.exchanges[len(g.exchanges)-1])
	}
	for _, name := range queueNames {
		g.queues = append(g.queues, g.declareQueue(name))
		add(g.queues[len(g.queues)-1])
		add(g.bind(name))
		add(g.bind(name))
	}
	for range ops {
		st := g.step()
		if _, ok := st.method.(*wire.BasicConsume); ok && g.percent(60) {
			script = append(script, step{client: st.client, packet: packet{method: &wire.BasicQos{PrefetchCount: oneOf[uint16](g, 1, 1, 2)}}})
		}
		script = append(script, st)
	}
	for _, name := range queueNames {
		for range 5 {
			add(&wire.BasicGet{Queue: name, NoAck: true})
		}
	}
	return script
}

func (g *generator) step() step {
	st := step{client: g.IntN(clientCount), pick: g.IntN(100)}
	switch n := g.IntN(100); {
	case n < 33:
		st.packet = g.publish()
	case n < 55:
		st.settle = g.settlement()
	case n < 80:
		st.method = g.consuming()
	case n < 88:
		st.method = oneOf[wire.Method](g, &wire.ConfirmSelect{}, &wire.ConfirmSelect{}, &wire.TxSelect{},
			&wire.TxCommit{}, &wire.TxCommit{}, &wire.TxCommit{}, &wire.TxRollback{})
	case n < 97:
		st.method = g.topology()
	default:
		st.method = g.mistake()
	}
	return st
}

func (g *generator) settlement() func(tag uint64) wire.Method {
	kind, multiple, requeue := g.IntN(3), g.percent(25), g.percent(60)
	return func(tag uint64) wire.Method {
		return []wire.Method{
			&wire.BasicAck{DeliveryTag: tag, Multiple: multiple},
			&wire.BasicNack{DeliveryTag: tag, Multiple: multiple, Requeue: requeue},
			&wire.BasicReject{DeliveryTag: tag, Requeue: requeue},
		}[kind]
	}
}

func (g *generator) consuming() wire.Method {
	switch n := g.IntN(100); {
	case n < 35:
		return &wire.BasicGet{Queue: g.queue(), NoAck: g.percent(20)}
	case n < 60:
		return g.consume()
	case n < 80:
		return &wire.BasicQos{PrefetchCount: oneOf[uint16](g, 0, 1, 1, 2, 3), Global: g.percent(15)}
	case n < 90:
		return &wire.BasicCancel{ConsumerTag: oneOf(g, "c0", "c1", "c2")}
	}
	return oneOf[wire.Method](g, &wire.BasicRecover{Requeue: true}, &wire.ChannelClose{ReplyCode: wire.ReplySuccess},
		&wire.BasicAck{Multiple: true}, &wire.BasicNack{Multiple: true, Requeue: true})
}

func (g *generator) consume() wire.Method {
	q := oneOf(g, g.queues...)
	m := &wire.BasicConsume{Queue: q.Queue, ConsumerTag: oneOf(g, "c0", "c1", "c2"), NoAck: g.percent(10), Exclusive: g.percent(5)}
	m.Arguments = g.maybe(nil, 30, "x-priority", g.number(-1, 1, 2))
	if kindOf(q) == "stream" {
		m.Arguments = g.maybe(m.Arguments, 80, "x-stream-offset", oneOf(g, g.number(0, 1, 3, 10), g.word("first", "next", "1h")))
	}
	return m
}

func (g *generator) topology() wire.Method {
	switch n := g.IntN(100); {
	case n < 25:
		return oneOf(g, g.queues...)
	case n < 35:
		return oneOf(g, g.exchanges...)
	case n < 50:
		return g.bind(g.queue())
	case n < 60:
		b := g.bind(g.queue())
		return &wire.QueueUnbind{Queue: b.Queue, Exchange: b.Exchange, RoutingKey: b.RoutingKey, Arguments: b.Arguments}
	case n < 75:
		b := g.bind("")
		m := wire.ExchangeBind{Destination: g.exchange(), Source: b.Exchange, RoutingKey: b.RoutingKey, Arguments: b.Arguments}
		return oneOf[wire.Method](g, &m, &m, new(wire.ExchangeUnbind(m)))
	case n < 85:
		return &wire.QueuePurge{Queue: g.queue()}
	case n < 95:
		return &wire.QueueDelete{Queue: g.queue(), IfUnused: g.percent(50), IfEmpty: g.percent(50)}
	}
	return &wire.ExchangeDelete{Exchange: g.exchange(), IfUnused: g.percent(70)}
}

// mistake returns what will probably be refused. None can harm a broker's own exchanges.
func (g *generator) mistake() wire.Method {
	badArgument := &wire.QueueDeclare{Queue: missing, Exclusive: true, Arguments: g.maybe(nil, 100,
		oneOf(g, "x-message-ttl", "x-expires", "x-max-length", "x-max-length-bytes", "x-overflow", "x-single-active-consumer"),
		oneOf(g, message.Int32(-1), message.String("many"), message.Float64(1.5)))}
	return oneOf[wire.Method](g,
		badArgument, badArgument, g.redeclareQueue(), g.redeclareQueue(), g.redeclareQueue(), g.declareExchange(g.exchange()),
		&wire.QueueDeclare{Queue: oneOf(g, missing, g.queue()), Passive: true},
		&wire.QueueDeclare{Queue: "amq." + missing, Exclusive: true},
		&wire.ExchangeDeclare{Exchange: missing, Type: "direct", Passive: true},
		&wire.ExchangeDeclare{Exchange: g.exchange(), Type: "unknown"},
		&wire.ExchangeDeclare{Exchange: "", Type: "direct"},
		&wire.ExchangeDelete{Exchange: "amq." + missing},
		&wire.QueueBind{Queue: oneOf(g, missing, g.queue()), Exchange: oneOf(g, "", missing)},
		&wire.QueueBind{Queue: g.queue(), Exchange: g.exchange(), Arguments: g.maybe(nil, 100, "x-match", g.word("most"))},
		&wire.QueuePurge{Queue: missing}, &wire.BasicGet{Queue: missing},
		&wire.BasicAck{DeliveryTag: uint64(g.IntN(4)), Multiple: g.percent(50)},
		&wire.BasicReject{DeliveryTag: 999},
		&wire.BasicRecover{}, &wire.BasicQos{PrefetchSize: 1},
	)
}

func (g *generator) publish() packet {
	m := &wire.BasicPublish{RoutingKey: g.queue(), Mandatory: g.percent(30)}
	if g.percent(50) {
		m.Exchange, m.RoutingKey = g.exchange(), g.key()
	}
	props := g.properties()
	if m.Exchange == "" && g.percent(3) {
		props = oneOf(g, props.WithText(message.Expiration, "soon"), props.WithText(message.UserID, "someone else"),
			props.WithHeaders(g.maybe(nil, 100, "CC", g.word("not an array"))))
	}
	g.published++
	return packet{m, props, fmt.Sprint("m", g.published, strings.Repeat(".", oneOf(g, 0, 0, 0, 5, 30)))}
}

func (g *generator) properties() (p message.Properties) {
	var headers message.Table
	headers = g.maybe(headers, 30, "colour", g.word("red", "blue"))
	headers = g.maybe(headers, 30, "size", g.number(1, 2))
	headers = g.maybe(headers, 10, "x-other", oneOf(g, message.Bool(true), message.Void(), message.Float64(0.5), message.Bytes([]byte{0xff}),
		message.Array(g.number(1), g.word("a")), message.Nested(g.maybe(nil, 100, "inner", g.number(1)))))
	headers = g.maybe(headers, 8, oneOf(g, "CC", "BCC"), message.Array(g.word(g.key(), g.queue())))
	if headers != nil {
		p = p.WithHeaders(headers)
	}
	if g.percent(60) {
		p = p.WithOctet(message.DeliveryMode, oneOf[uint8](g, 1, 2))
	}
	if g.percent(40) {
		p = p.WithOctet(message.Priority, oneOf[uint8](g, 0, 1, 2, 5, 200))
	}
	if g.percent(10) {
		p = p.WithText(message.Expiration, oneOf(g, "0", "3600000"))
	}
	if g.percent(20) {
		p = p.WithTimestamp(1e9).WithText(oneOf(g, message.ContentType, message.ContentEncoding, message.CorrelationID,
			message.ReplyTo, message.MessageID, message.Type, message.AppID), "text")
	}
	return p
}
