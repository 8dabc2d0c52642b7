package wire

// ChannelOpen opens the channel that its frame names.
type ChannelOpen struct{}

func (*ChannelOpen) fields(c *codec) { c.shortStr(new(string)) }

// ChannelOpenOk answers ChannelOpen.
type ChannelOpenOk struct{}

func (*ChannelOpenOk) fields(c *codec) { c.longStr(new(string)) }

// ChannelFlow pauses or resumes content from the peer.
type ChannelFlow struct{ Active bool }

func (m *ChannelFlow) fields(c *codec) { c.bits(&m.Active) }

// ChannelFlowOk answers ChannelFlow.
type ChannelFlowOk struct{ Active bool }

func (m *ChannelFlowOk) fields(c *codec) { c.bits(&m.Active) }

// ChannelClose ends the channel; Cause is the method that failed, or 0.
type ChannelClose struct {
	ReplyCode ReplyCode
	ReplyText string
	Cause     MethodID
}

func (m *ChannelClose) fields(c *codec) {
	c.u16((*uint16)(&m.ReplyCode))
	c.shortStr(&m.ReplyText)
	c.u32((*uint32)(&m.Cause))
}

// ChannelCloseOk answers ChannelClose.
type ChannelCloseOk struct{}

func (*ChannelCloseOk) fields(*codec) {}

// AccessRequest is left over from AMQP 0-8, and some clients still send it.
type AccessRequest struct {
	Realm                                   string
	Exclusive, Passive, Active, Write, Read bool
}

func (m *AccessRequest) fields(c *codec) {
	c.shortStr(&m.Realm)
	c.bits(&m.Exclusive, &m.Passive, &m.Active, &m.Write, &m.Read)
}

// AccessRequestOk answers AccessRequest.
type AccessRequestOk struct{ Ticket uint16 }

func (m *AccessRequestOk) fields(c *codec) { c.u16(&m.Ticket) }

// ConfirmSelect turns on publisher confirms.
type ConfirmSelect struct{ NoWait bool }

func (m *ConfirmSelect) fields(c *codec) { c.bits(&m.NoWait) }

// ConfirmSelectOk answers ConfirmSelect.
type ConfirmSelectOk struct{}

func (*ConfirmSelectOk) fields(*codec) {}

// TxSelect makes the channel transactional.
type TxSelect struct{}

func (*TxSelect) fields(*codec) {}

// TxSelectOk answers TxSelect.
type TxSelectOk struct{}

func (*TxSelectOk) fields(*codec) {}

// TxCommit applies the publishes and acks held back.
type TxCommit struct{}

func (*TxCommit) fields(*codec) {}

// TxCommitOk answers TxCommit.
type TxCommitOk struct{}

func (*TxCommitOk) fields(*codec) {}

// TxRollback drops the publishes and acks held back.
type TxRollback struct{}

func (*TxRollback) fields(*codec) {}

// TxRollbackOk answers TxRollback.
type TxRollbackOk struct{}

func (*TxRollbackOk) fields(*codec) {}
