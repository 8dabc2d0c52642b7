package main

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

// model is what the brokers have said about their state. It predicts nothing: it
// only serves to choose delivery tags, and to recognise known differences.
type model struct {
	queues  map[string]*wire.QueueDeclare
	clients [clientCount]channel
}

type channel struct {
	confirming, transactional bool
	prefetch, sharedPrefetch  uint16
	consumers                 map[string]consumer
	unacked                   []delivery
	settledInTx               []delivery
	// Since its transaction began: a queue has gone, and it has nacked or rejected.
	lostQueue, refused bool
}

type consumer struct {
	*wire.BasicConsume
	priority int64
	canFill  bool
}

func (ch *channel) subscribe(m *wire.BasicConsume) consumer {
	value, _ := m.Arguments.Get("x-priority")
	priority, _ := value.Int()
	return consumer{m, priority, !m.NoAck && ch.prefetch+ch.sharedPrefetch > 0}
}

// holds reports whether the channel has such a delivery unacked.
func (ch *channel) holds(is func(delivery) bool) bool {
	return slices.ContainsFunc(slices.Concat(ch.unacked, ch.settledInTx), is)
}

type delivery struct {
	tag             uint64
	queue, consumer string
}

func newModel() *model { return &model{queues: make(map[string]*wire.QueueDeclare)} }

func textArg(args message.Table, name string) string {
	value, _ := args.Get(name)
	text, _ := value.Text()
	return string(text)
}

func hasArg(args message.Table, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, ok := args.Get(name)
		return ok
	})
}

func kindOf(q *wire.QueueDeclare) string {
	if q == nil {
		return ""
	}
	if kind := textArg(q.Arguments, "x-queue-type"); kind != "" {
		return kind
	}
	return "classic"
}

func (m *model) kind(queue string) string { return kindOf(m.queues[queue]) }

func (m *model) anyQueue(is func(*wire.QueueDeclare) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.queues)), is)
}

func (m *model) has(kind string) bool {
	return m.anyQueue(func(q *wire.QueueDeclare) bool { return kindOf(q) == kind })
}

func (m *model) anyConsumer(is func(consumer) bool) bool {
	return slices.ContainsFunc(m.clients[:], func(ch channel) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(ch.consumers)), is)
	})
}

// busy reports whether a queue has consumers or unacked messages.
func (m *model) busy(queue string) bool {
	return m.anyConsumer(func(c consumer) bool { return c.Queue == queue }) ||
		slices.ContainsFunc(m.clients[:], func(ch channel) bool { return ch.holds(func(d delivery) bool { return d.queue == queue }) })
}

// settles returns the tag and the multiple flag of an ack, nack or reject.
func settles(m wire.Method) (tag uint64, multiple, ok bool) {
	switch m := m.(type) {
	case *wire.BasicAck:
		return m.DeliveryTag, m.Multiple, true
	case *wire.BasicNack:
		return m.DeliveryTag, m.Multiple, true
	case *wire.BasicReject:
		return m.DeliveryTag, false, true
	}
	return 0, false, false
}

// resolve fills in a step's delivery tag, and reports whether the step can be taken.
func (m *model) resolve(st step) (step, bool) {
	ch := &m.clients[st.client]
	if consume, ok := st.method.(*wire.BasicConsume); ok {
		// Deliveries from two queues to one channel would race for their tags, as
		// would those to two readers of a stream.
		for _, other := range ch.consumers {
			if other.Queue != consume.Queue || m.kind(other.Queue) == "stream" {
				return st, false
			}
		}
	}
	if st.settle == nil {
		return st, true
	}
	if len(ch.unacked) == 0 {
		return st, false
	}
	st.method = st.settle(ch.unacked[st.pick%len(ch.unacked)].tag)
	return st, true
}

func (m *model) noteDeclare(declare *wire.QueueDeclare, heard []packet) {
	if m.queues[declare.Queue] == nil && slices.ContainsFunc(heard, func(p packet) bool { return p.method.ID() == wire.QueueDeclareOkID }) {
		m.queues[declare.Queue] = declare
	}
}

// note takes in a step and what it led to.
func (m *model) note(st step, s *side) {
	m.clients[st.client].noteSent(st.method)
	for i, c := range s.clients {
		for _, p := range c.heard {
			m.clients[i].noteHeard(p.method, st.method)
		}
	}
	for _, name := range s.gone {
		delete(m.queues, name)
		for i := range m.clients {
			m.clients[i].lostQueue = m.clients[i].transactional
		}
	}
}

// noteSent takes success for granted, as a failure closes the channel.
func (ch *channel) noteSent(method wire.Method) {
	if tag, multiple, ok := settles(method); ok {
		ch.unacked = slices.DeleteFunc(ch.unacked, func(d delivery) bool {
			covered := d.tag == tag || multiple && (tag == 0 || d.tag < tag)
			if covered && ch.transactional {
				ch.settledInTx = append(ch.settledInTx, d)
			}
			return covered
		})
	}
	switch m := method.(type) {
	case *wire.BasicNack, *wire.BasicReject:
		ch.refused = ch.transactional
	case *wire.ConfirmSelect:
		ch.confirming = true
	case *wire.TxSelect:
		ch.transactional = true
	case *wire.TxCommit:
		ch.settledInTx, ch.refused = nil, false
	case *wire.TxRollback:
		ch.unacked, ch.settledInTx = append(ch.settledInTx, ch.unacked...), nil
		ch.lostQueue, ch.refused = false, false
	case *wire.BasicRecover:
		ch.unacked = nil
	case *wire.BasicQos:
		if m.Global {
			ch.sharedPrefetch = m.PrefetchCount
		} else {
			ch.prefetch = m.PrefetchCount
		}
	case *wire.BasicConsume:
		if ch.consumers == nil {
			ch.consumers = make(map[string]consumer)
		}
		ch.consumers[m.ConsumerTag] = ch.subscribe(m)
	case *wire.BasicCancel:
		delete(ch.consumers, m.ConsumerTag)
	}
}

func (ch *channel) noteHeard(heard, sent wire.Method) {
	switch m := heard.(type) {
	case *wire.ChannelClose, *wire.ChannelCloseOk, *wire.ConnectionClose:
		*ch = channel{}
	case *wire.BasicCancel:
		delete(ch.consumers, m.ConsumerTag)
	case *wire.BasicDeliver:
		if c, ok := ch.consumers[m.ConsumerTag]; ok && !c.NoAck {
			ch.unacked = append(ch.unacked, delivery{m.DeliveryTag, c.Queue, c.ConsumerTag})
		}
	case *wire.BasicGetOk:
		if get, ok := sent.(*wire.BasicGet); ok && !get.NoAck {
			ch.unacked = append(ch.unacked, delivery{tag: m.DeliveryTag, queue: get.Queue})
		}
	}
}
