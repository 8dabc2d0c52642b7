package wire

import "github.com/warrenmq/warren/core/message"

// BasicQos limits the deliveries that may be unacked.
type BasicQos struct {
	PrefetchSize  uint32
	PrefetchCount uint16
	Global        bool
}

func (m *BasicQos) fields(c *codec) {
	c.u32(&m.PrefetchSize)
	c.u16(&m.PrefetchCount)
	c.bits(&m.Global)
}

// BasicQosOk answers BasicQos.
type BasicQosOk struct{}

func (*BasicQosOk) fields(*codec) {}

// BasicConsume starts a consumer.
type BasicConsume struct {
	Queue                             string
	ConsumerTag                       string
	NoLocal, NoAck, Exclusive, NoWait bool
	Arguments                         message.Table
}

func (m *BasicConsume) fields(c *codec) {
	c.ticket()
	c.shortStr(&m.Queue)
	c.shortStr(&m.ConsumerTag)
	c.bits(&m.NoLocal, &m.NoAck, &m.Exclusive, &m.NoWait)
	c.table(&m.Arguments)
}

// BasicConsumeOk answers BasicConsume.
type BasicConsumeOk struct{ ConsumerTag string }

func (m *BasicConsumeOk) fields(c *codec) { c.shortStr(&m.ConsumerTag) }

// BasicCancel ends a consumer, from either side.
type BasicCancel struct {
	ConsumerTag string
	NoWait      bool
}

func (m *BasicCancel) fields(c *codec) {
	c.shortStr(&m.ConsumerTag)
	c.bits(&m.NoWait)
}

// BasicCancelOk answers BasicCancel.
type BasicCancelOk struct{ ConsumerTag string }

func (m *BasicCancelOk) fields(c *codec) { c.shortStr(&m.ConsumerTag) }

// BasicPublish sends the content that follows; see also ParsePublish.
type BasicPublish struct {
	Exchange             string
	RoutingKey           string
	Mandatory, Immediate bool
}

func (m *BasicPublish) fields(c *codec) {
	c.ticket()
	c.shortStr(&m.Exchange)
	c.shortStr(&m.RoutingKey)
	c.bits(&m.Mandatory, &m.Immediate)
}

// BasicReturn gives back the content that follows, which no queue took.
type BasicReturn struct {
	ReplyCode  ReplyCode
	ReplyText  string
	Exchange   string
	RoutingKey string
}

func (m *BasicReturn) fields(c *codec) {
	c.u16((*uint16)(&m.ReplyCode))
	c.shortStr(&m.ReplyText)
	c.shortStr(&m.Exchange)
	c.shortStr(&m.RoutingKey)
}

// BasicDeliver hands a consumer the content that follows; see also AppendDeliver.
type BasicDeliver struct {
	ConsumerTag string
	DeliveryTag uint64
	Redelivered bool
	Exchange    string
	RoutingKey  string
}

func (m *BasicDeliver) fields(c *codec) {
	c.shortStr(&m.ConsumerTag)
	c.u64(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.shortStr(&m.Exchange)
	c.shortStr(&m.RoutingKey)
}

// BasicGet asks for one message.
type BasicGet struct {
	Queue string
	NoAck bool
}

func (m *BasicGet) fields(c *codec) {
	c.ticket()
	c.shortStr(&m.Queue)
	c.bits(&m.NoAck)
}

// BasicGetOk answers BasicGet with the content that follows.
type BasicGetOk struct {
	DeliveryTag  uint64
	Redelivered  bool
	Exchange     string
	RoutingKey   string
	MessageCount uint32
}

func (m *BasicGetOk) fields(c *codec) {
	c.u64(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.shortStr(&m.Exchange)
	c.shortStr(&m.RoutingKey)
	c.u32(&m.MessageCount)
}

// BasicGetEmpty answers BasicGet when no message is ready.
type BasicGetEmpty struct{}

func (*BasicGetEmpty) fields(c *codec) { c.shortStr(new(string)) }

// BasicAck settles deliveries or confirms publishes.
type BasicAck struct {
	DeliveryTag uint64
	Multiple    bool
}

func (m *BasicAck) fields(c *codec) {
	c.u64(&m.DeliveryTag)
	c.bits(&m.Multiple)
}

// BasicReject refuses one delivery.
type BasicReject struct {
	DeliveryTag uint64
	Requeue     bool
}

func (m *BasicReject) fields(c *codec) {
	c.u64(&m.DeliveryTag)
	c.bits(&m.Requeue)
}

// BasicRecoverAsync is BasicRecover without an answer.
type BasicRecoverAsync struct{ Requeue bool }

func (m *BasicRecoverAsync) fields(c *codec) { c.bits(&m.Requeue) }

// BasicRecover asks for all unacked deliveries again.
type BasicRecover struct{ Requeue bool }

func (m *BasicRecover) fields(c *codec) { c.bits(&m.Requeue) }

// BasicRecoverOk answers BasicRecover.
type BasicRecoverOk struct{}

func (*BasicRecoverOk) fields(*codec) {}

// BasicNack refuses deliveries or publishes.
type BasicNack struct {
	DeliveryTag       uint64
	Multiple, Requeue bool
}

func (m *BasicNack) fields(c *codec) {
	c.u64(&m.DeliveryTag)
	c.bits(&m.Multiple, &m.Requeue)
}
