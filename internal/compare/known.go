package main

import (
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

// known lists every difference from RabbitMQ that a script could meet and warren intends.
var known = []difference{
	// Refusals.
	{name: "Error texts", blur: unworded("invalid arg", "invalid expiration", "invalid property", "invalid header", "invalid message",
		"invalid binding", "Invalid x-match", "exchange type", "by stream", "exclusive access")},
	{name: "Flags of a refusal", blur: func(_ *model, p packet) packet {
		if nack, ok := p.method.(*wire.BasicNack); ok {
			p.method = &wire.BasicNack{DeliveryTag: nack.DeliveryTag}
		}
		return p
	}},
	{name: "Conditional delete", avoid: when(func(m *model, _ *channel, d *wire.QueueDelete) bool {
		return m.kind(d.Queue) != "classic" && (d.IfEmpty || d.IfUnused)
	})},
	{name: "Unbinding an exclusive queue", avoid: when(func(m *model, _ *channel, u *wire.QueueUnbind) bool {
		return m.queues[u.Queue] != nil && m.queues[u.Queue].Exclusive
	})},

	// Consumers.
	{name: "Global QoS", avoid: when(func(m *model, ch *channel, c *wire.BasicConsume) bool {
		return ch.sharedPrefetch > 0 && m.kind(c.Queue) != "classic"
	})},
	{name: "Global QoS", avoid: when(func(_ *model, ch *channel, qos *wire.BasicQos) bool {
		return !qos.Global && ch.sharedPrefetch > 0 || qos.Global && len(ch.unacked)+len(ch.settledInTx)+len(ch.consumers) > 0
	})},
	{name: "Global QoS", avoid: func(m *model, st step) bool {
		id := st.method.ID()
		return m.clients[st.client].sharedPrefetch > 0 && (id == wire.BasicNackID || id == wire.BasicRejectID || id == wire.BasicRecoverID)
	}},
	{name: "Reused consumer tag", avoid: when(func(_ *model, ch *channel, c *wire.BasicConsume) bool {
		return ch.holds(func(d delivery) bool { return d.consumer == c.ConsumerTag })
	})},
	{name: "Exclusive consumers", avoid: when(func(m *model, _ *channel, c *wire.BasicConsume) bool {
		return c.Exclusive && m.kind(c.Queue) != "classic"
	})},
	{name: "Takeover", avoid: when(func(m *model, _ *channel, c *wire.BasicConsume) bool {
		return m.kind(c.Queue) == "classic" && singleActive(m.queues[c.Queue]) && hasArg(c.Arguments, "x-priority")
	})},
	{name: "Turns", avoid: when(func(m *model, ch *channel, consume *wire.BasicConsume) bool {
		c := ch.subscribe(consume)
		return !singleActive(m.queues[c.Queue]) && m.kind(c.Queue) != "stream" && m.anyConsumer(func(other consumer) bool {
			return other.Queue == c.Queue && other.priority == c.priority && (other.canFill || c.canFill)
		})
	})},
	{name: "Turns", avoid: func(m *model, st step) bool {
		_, multiple, _ := settles(st.method)
		id := st.method.ID()
		return len(m.clients[st.client].consumers) > 1 && (multiple || id == wire.BasicRecoverID || id == wire.TxCommitID)
	}},

	// Transactions.
	{name: "Transactions", avoid: when(func(_ *model, ch *channel, _ *wire.TxCommit) bool { return ch.lostQueue })},
	{name: "Transactions", avoid: func(m *model, st step) bool { return m.clients[st.client].transactional && m.mayReach(st, refusing) }},
	{name: "Batches", avoid: when(func(m *model, ch *channel, _ *wire.TxCommit) bool {
		return ch.refused && m.anyConsumer(func(consumer) bool { return true })
	})},
	{name: "Batches", avoid: func(m *model, st step) bool {
		return m.clients[st.client].transactional && m.mayReach(st, func(q *wire.QueueDeclare) bool { return limited(q) && prioritised(q) })
	}},

	// Expiry, limits and dead-lettering.
	{name: "Expired and over the limit", avoid: declaring(func(q *wire.QueueDeclare) bool { return limited(q) && isNumber(q.Arguments, "x-message-ttl", 0) })},
	{name: "Expired and over the limit", avoid: func(m *model, st step) bool { return expiresAtOnce(st) && m.mayReach(st, limited) }},
	{name: "Expiry and priority", avoid: func(m *model, st step) bool { return expiresAtOnce(st) && m.mayReach(st, prioritised) }},
	{name: "Requeue over the limit", avoid: when(func(m *model, _ *channel, c *wire.BasicConsume) bool {
		q := m.queues[c.Queue]
		return q != nil && limited(q) && !refusing(q)
	})},
	{name: "BCC", avoid: func(m *model, st step) bool { return hasArg(st.props.Headers(), "BCC") && m.mayReach(st, deadLetters) }},
	{name: "CC", avoid: func(m *model, st step) bool {
		return hasArg(st.props.Headers(), "CC") && m.mayReach(st, func(q *wire.QueueDeclare) bool { return hasArg(q.Arguments, "x-dead-letter-routing-key") })
	}},
	{name: "Dead letters of a fan-out", avoid: func(m *model, st step) bool {
		return mayFanOut(st) && m.anyQueue(func(q *wire.QueueDeclare) bool {
			return deadLetters(q) && (limited(q) || expiresAtOnce(st) || isNumber(q.Arguments, "x-message-ttl", 0))
		})
	}},

	// Quorum queues.
	{name: "Quorum overflow", avoid: declaring(func(q *wire.QueueDeclare) bool { return isQuorum(q) && refusing(q) })},
	{name: "Quorum counts", blur: counts("quorum", func(c *wire.QueueDeclareOk) { c.ConsumerCount = 0 })},
	{name: "Quorum counts", avoid: func(m *model, st step) bool { return expiresAtOnce(st) && m.mayReach(st, isQuorum) }},
	{name: "Get beside a single active consumer", avoid: when(func(m *model, _ *channel, get *wire.BasicGet) bool {
		return m.kind(get.Queue) == "quorum" && singleActive(m.queues[get.Queue])
	})},
	{name: "Quorum priorities", avoid: func(m *model, st step) bool {
		return st.props.Priority() > 4 && m.has("quorum") && (m.mayReach(st, isQuorum) || m.mayReach(st, deadLetters))
	}},
	// With one message out at a time, the order of return is the order of the queue.
	{name: "Quorum requeue order", avoid: when(func(m *model, _ *channel, get *wire.BasicGet) bool {
		return m.kind(get.Queue) == "quorum" && !get.NoAck && m.busy(get.Queue)
	})},
	{name: "Quorum requeue order", avoid: when(func(m *model, ch *channel, c *wire.BasicConsume) bool {
		return m.kind(c.Queue) == "quorum" && (m.busy(c.Queue) || !c.NoAck && ch.prefetch != 1)
	})},
	{name: "Quorum requeue order", avoid: declaring(func(q *wire.QueueDeclare) bool { return isNumber(q.Arguments, "x-delivery-limit", -1) })},
	{name: "Dead letters between quorum queues", blur: func(m *model, p packet) packet {
		if m.has("quorum") && hasArg(p.props.Headers(), "x-death") {
			return asFirstDelivery(p)
		}
		return p
	}},

	// Streams.
	{name: "Stream consumers", avoid: when(func(m *model, ch *channel, c *wire.BasicConsume) bool {
		return m.kind(c.Queue) == "stream" && (c.NoAck || ch.prefetch == 0 || hasArg(c.Arguments, "x-priority"))
	})},
	{name: "Stream counts", blur: counts("stream", func(c *wire.QueueDeclareOk) { c.MessageCount, c.ConsumerCount = 0, 0 })},
	{name: "Stream counts", blur: func(m *model, p packet) packet {
		if p.method.ID() == wire.QueueDeleteOkID && m.has("stream") {
			p.method = &wire.QueueDeleteOk{}
		}
		return p
	}},
	{name: "Stream properties", blur: func(_ *model, p packet) packet {
		if hasArg(p.props.Headers(), "x-stream-offset") {
			p.props = p.props.WithHeaders(p.props.Headers().Without("CC").Without("x-other"))
			if !p.props.Persistent() {
				p.props = p.props.Without(message.DeliveryMode)
			}
		}
		return p
	}},
}
