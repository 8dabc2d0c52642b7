package wire

import "github.com/warrenmq/warren/core/message"

// QueueDeclare creates a queue or checks that it exists.
type QueueDeclare struct {
	Queue                                           string
	Passive, Durable, Exclusive, AutoDelete, NoWait bool
	Arguments                                       message.Table
}

func (m *QueueDeclare) fields(c *codec) {
	c.ticket()
	c.shortStr(&m.Queue)
	c.bits(&m.Passive, &m.Durable, &m.Exclusive, &m.AutoDelete, &m.NoWait)
	c.table(&m.Arguments)
}

// QueueDeclareOk answers QueueDeclare.
type QueueDeclareOk struct {
	Queue         string
	MessageCount  uint32
	ConsumerCount uint32
}

func (m *QueueDeclareOk) fields(c *codec) {
	c.shortStr(&m.Queue)
	c.u32(&m.MessageCount)
	c.u32(&m.ConsumerCount)
}

// QueueBind routes from an exchange to a queue.
type QueueBind struct {
	Queue      string
	Exchange   string
	RoutingKey string
	NoWait     bool
	Arguments  message.Table
}

func (m *QueueBind) fields(c *codec) {
	c.ticket()
	c.shortStr(&m.Queue)
	c.shortStr(&m.Exchange)
	c.shortStr(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// QueueBindOk answers QueueBind.
type QueueBindOk struct{}

func (*QueueBindOk) fields(*codec) {}

// QueuePurge drops a queue's ready messages.
type QueuePurge struct {
	Queue  string
	NoWait bool
}

func (m *QueuePurge) fields(c *codec) {
	c.ticket()
	c.shortStr(&m.Queue)
	c.bits(&m.NoWait)
}

// QueuePurgeOk answers QueuePurge.
type QueuePurgeOk struct{ MessageCount uint32 }

func (m *QueuePurgeOk) fields(c *codec) { c.u32(&m.MessageCount) }

// QueueDelete removes a queue.
type QueueDelete struct {
	Queue                     string
	IfUnused, IfEmpty, NoWait bool
}

func (m *QueueDelete) fields(c *codec) {
	c.ticket()
	c.shortStr(&m.Queue)
	c.bits(&m.IfUnused, &m.IfEmpty, &m.NoWait)
}

// QueueDeleteOk answers QueueDelete.
type QueueDeleteOk struct{ MessageCount uint32 }

func (m *QueueDeleteOk) fields(c *codec) { c.u32(&m.MessageCount) }

// QueueUnbind undoes QueueBind; alone of its kind, it has no NoWait.
type QueueUnbind struct {
	Queue      string
	Exchange   string
	RoutingKey string
	Arguments  message.Table
}

func (m *QueueUnbind) fields(c *codec) {
	c.ticket()
	c.shortStr(&m.Queue)
	c.shortStr(&m.Exchange)
	c.shortStr(&m.RoutingKey)
	c.table(&m.Arguments)
}

// QueueUnbindOk answers QueueUnbind.
type QueueUnbindOk struct{}

func (*QueueUnbindOk) fields(*codec) {}
