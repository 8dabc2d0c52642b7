package wire

import "github.com/warrenmq/warren/core/message"

// ExchangeDeclare creates an exchange or checks that it exists.
type ExchangeDeclare struct {
	Exchange                                       string
	Type                                           string
	Passive, Durable, AutoDelete, Internal, NoWait bool
	Arguments                                      message.Table
}

func (m *ExchangeDeclare) fields(c *codec) {
	c.ticket()
	c.shortStr(&m.Exchange)
	c.shortStr(&m.Type)
	c.bits(&m.Passive, &m.Durable, &m.AutoDelete, &m.Internal, &m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeDeclareOk answers ExchangeDeclare.
type ExchangeDeclareOk struct{}

func (*ExchangeDeclareOk) fields(*codec) {}

// ExchangeDelete removes an exchange and its bindings.
type ExchangeDelete struct {
	Exchange         string
	IfUnused, NoWait bool
}

func (m *ExchangeDelete) fields(c *codec) {
	c.ticket()
	c.shortStr(&m.Exchange)
	c.bits(&m.IfUnused, &m.NoWait)
}

// ExchangeDeleteOk answers ExchangeDelete.
type ExchangeDeleteOk struct{}

func (*ExchangeDeleteOk) fields(*codec) {}

// ExchangeBind routes from one exchange to another.
type ExchangeBind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   message.Table
}

func (m *ExchangeBind) fields(c *codec) {
	c.ticket()
	c.shortStr(&m.Destination)
	c.shortStr(&m.Source)
	c.shortStr(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeBindOk answers ExchangeBind.
type ExchangeBindOk struct{}

func (*ExchangeBindOk) fields(*codec) {}

// ExchangeUnbind undoes ExchangeBind.
type ExchangeUnbind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   message.Table
}

func (m *ExchangeUnbind) fields(c *codec) {
	c.ticket()
	c.shortStr(&m.Destination)
	c.shortStr(&m.Source)
	c.shortStr(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeUnbindOk answers ExchangeUnbind.
type ExchangeUnbindOk struct{}

func (*ExchangeUnbindOk) fields(*codec) {}
