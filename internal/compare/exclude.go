package main

import (
	"slices"
	"strings"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

// difference is one that warren intends. It is left out by not taking a step, or
// by blurring what comes back.
type difference struct {
	// name is its row in docs/rabbitmq-differences.md.
	name  string
	avoid func(m *model, st step) bool
	blur  func(m *model, p packet) packet
}

func (m *model) avoids(st step) bool {
	return slices.ContainsFunc(known, func(d difference) bool { return d.avoid != nil && d.avoid(m, st) })
}

func (m *model) blur(p packet) packet {
	for _, d := range known {
		if d.blur != nil {
			p = d.blur(m, p)
		}
	}
	return p
}

// when avoids those steps with a method of type M for which the condition holds.
func when[M wire.Method](holds func(m *model, ch *channel, method M) bool) func(*model, step) bool {
	return func(m *model, st step) bool {
		method, ok := st.method.(M)
		return ok && holds(m, &m.clients[st.client], method)
	}
}

// unworded drops the text of an error that has one of these phrases.
func unworded(phrases ...string) func(*model, packet) packet {
	matches := func(text string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
	}
	return func(_ *model, p packet) packet {
		if m, ok := p.method.(*wire.ChannelClose); ok && matches(m.ReplyText) {
			p.method = &wire.ChannelClose{ReplyCode: m.ReplyCode, Cause: m.Cause}
		}
		if m, ok := p.method.(*wire.ConnectionClose); ok && matches(m.ReplyText) {
			p.method = &wire.ConnectionClose{ReplyCode: m.ReplyCode, Cause: m.Cause}
		}
		return p
	}
}

// counts changes the counts that are reported for a kind of queue.
func counts(kind string, change func(*wire.QueueDeclareOk)) func(*model, packet) packet {
	return func(m *model, p packet) packet {
		if reply, ok := p.method.(*wire.QueueDeclareOk); ok && m.kind(reply.Queue) == kind {
			changed := *reply
			change(&changed)
			p.method = &changed
		}
		return p
	}
}

// declaring avoids declaring such a queue.
func declaring(is func(*wire.QueueDeclare) bool) func(*model, step) bool {
	return when(func(_ *model, _ *channel, q *wire.QueueDeclare) bool { return is(q) })
}

// mayReach reports whether a step is a publish that might be routed to such a queue.
func (m *model) mayReach(st step, is func(*wire.QueueDeclare) bool) bool {
	publish, ok := st.method.(*wire.BasicPublish)
	if !ok {
		return false
	}
	if mayFanOut(st) {
		return m.anyQueue(is)
	}
	q := m.queues[publish.RoutingKey]
	return q != nil && is(q)
}

func expiresAtOnce(st step) bool {
	text, _ := st.props.Text(message.Expiration)
	return string(text) == "0"
}

func isNumber(args message.Table, name string, want int64) bool {
	value, _ := args.Get(name)
	n, ok := value.Int()
	return ok && n == want
}

func limited(q *wire.QueueDeclare) bool {
	return hasArg(q.Arguments, "x-max-length", "x-max-length-bytes")
}

func refusing(q *wire.QueueDeclare) bool {
	return limited(q) && strings.HasPrefix(textArg(q.Arguments, "x-overflow"), "reject-publish")
}

func prioritised(q *wire.QueueDeclare) bool { return hasArg(q.Arguments, "x-max-priority") }

func singleActive(q *wire.QueueDeclare) bool {
	return q != nil && hasArg(q.Arguments, "x-single-active-consumer")
}

func deadLetters(q *wire.QueueDeclare) bool { return hasArg(q.Arguments, "x-dead-letter-exchange") }

// asFirstDelivery removes the signs of earlier attempts.
func asFirstDelivery(p packet) packet {
	p.props = p.props.WithHeaders(p.props.Headers().Without("x-delivery-count"))
	if m, ok := p.method.(*wire.BasicDeliver); ok {
		first := *m
		first.Redelivered, p.method = false, &first
	}
	if m, ok := p.method.(*wire.BasicGetOk); ok {
		first := *m
		first.Redelivered, p.method = false, &first
	}
	return p
}

func mayFanOut(st step) bool {
	publish, ok := st.method.(*wire.BasicPublish)
	return ok && (publish.Exchange != "" || hasArg(st.props.Headers(), "CC", "BCC"))
}

func isQuorum(q *wire.QueueDeclare) bool { return kindOf(q) == "quorum" }
