package main

import (
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

// maybe adds a field with that chance in a hundred.
func (g *generator) maybe(t message.Table, chance int, name string, v message.Value) message.Table {
	if g.percent(chance) {
		return t.With(name, v)
	}
	return t
}

func (g *generator) number(choices ...int32) message.Value {
	n := oneOf(g, choices...)
	return oneOf(g, message.Int32(n), message.Int64(int64(n)))
}

func (g *generator) word(choices ...string) message.Value {
	return message.String(oneOf(g, choices...))
}

func (g *generator) key() string { return oneOf(g, "a", "a", "b", "a.b", "a..b", "") }

func (g *generator) declareExchange(name string) *wire.ExchangeDeclare {
	return &wire.ExchangeDeclare{
		Exchange: name, Type: oneOf(g, "direct", "fanout", "topic", "headers"),
		Durable: g.percent(50), AutoDelete: g.percent(10), Internal: g.percent(5),
		Arguments: g.maybe(nil, 25, "alternate-exchange", g.word(g.exchange())),
	}
}

func (g *generator) bind(queue string) *wire.QueueBind {
	x := oneOf(g, g.exchanges...)
	m := &wire.QueueBind{Queue: queue, Exchange: x.Exchange, RoutingKey: g.key()}
	switch x.Type {
	case "topic":
		m.RoutingKey = oneOf(g, m.RoutingKey, "#", "*", "a.*", "a.#", "#.b", "*.*.*", "a*")
	case "headers":
		m.Arguments = g.maybe(m.Arguments, 70, "x-match", g.word("all", "any", "all-with-x", "any-with-x"))
		m.Arguments = g.maybe(m.Arguments, 50, "colour", oneOf(g, g.word("red", "blue"), message.Void()))
		m.Arguments = g.maybe(m.Arguments, 40, "size", oneOf(g, g.number(1, 2), g.word("1")))
		m.Arguments = g.maybe(m.Arguments, 20, "x-other", message.Bool(true))
	}
	return m
}

// declareQueue uses only times that are 0 or longer than a run.
func (g *generator) declareQueue(name string) *wire.QueueDeclare {
	m := &wire.QueueDeclare{Queue: name, Durable: true}
	var args message.Table
	switch kind := oneOf(g, "", "", "", "", "classic", "classic", "quorum", "quorum", "stream"); kind {
	case "stream":
		m.Arguments = g.maybe(args.With("x-queue-type", g.word(kind)), 30, "x-max-age", g.word("1h", "7D"))
		return m
	case "quorum":
		args = g.maybe(args.With("x-queue-type", g.word(kind)), 60, "x-delivery-limit", g.number(-1, 0, 1, 2))
	case "classic":
		args = args.With("x-queue-type", g.word(kind))
		fallthrough
	default:
		m.Durable, m.AutoDelete, m.Exclusive = g.percent(50), g.percent(10), g.percent(5)
		args = g.maybe(args, 25, "x-max-priority", g.number(1, 3, 10))
	}
	args = g.maybe(args, 15, "x-message-ttl", g.number(0, 3_600_000))
	args = g.maybe(args, 5, "x-expires", g.number(3_600_000))
	args = g.maybe(args, 25, "x-max-length", g.number(0, 1, 2, 4))
	args = g.maybe(args, 15, "x-max-length-bytes", g.number(0, 10, 20))
	args = g.maybe(args, 30, "x-overflow", g.word("drop-head", "reject-publish", "reject-publish-dlx"))
	args = g.maybe(args, 15, "x-single-active-consumer", message.Bool(true))
	args = g.maybe(args, 5, "unknown", g.number(1))
	switch n := g.IntN(100); {
	case n < 35:
		args = args.With("x-dead-letter-exchange", g.word("")).With("x-dead-letter-routing-key", g.word(g.queue()))
	case n < 55:
		args = g.maybe(args.With("x-dead-letter-exchange", g.word(g.exchange())), 30, "x-dead-letter-routing-key", g.word(g.key()))
	}
	m.Arguments = args
	return m
}

// redeclareQueue changes one thing in a queue's usual declaration.
func (g *generator) redeclareQueue() *wire.QueueDeclare {
	m := *oneOf(g, g.queues...)
	switch g.IntN(5) {
	case 0:
		m.Durable = !m.Durable
	case 1:
		m.AutoDelete = !m.AutoDelete
	case 2:
		m.Exclusive = !m.Exclusive
	case 3:
		m.Arguments = m.Arguments.With(oneOf(g, "x-max-length-bytes", "unknown"), g.number(10, 20))
	default:
		m.Arguments = m.Arguments.Without(oneOf(g, "x-message-ttl", "x-max-length", "x-overflow", "x-max-priority"))
	}
	return &m
}
