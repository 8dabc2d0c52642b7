package wire

import "github.com/warrenmq/warren/core/message"

// ConnectionStart opens the handshake, from the server.
type ConnectionStart struct {
	VersionMajor     uint8
	VersionMinor     uint8
	ServerProperties message.Table
	Mechanisms       string
	Locales          string
}

func (m *ConnectionStart) fields(c *codec) {
	c.u8(&m.VersionMajor)
	c.u8(&m.VersionMinor)
	c.table(&m.ServerProperties)
	c.longStr(&m.Mechanisms)
	c.longStr(&m.Locales)
}

// ConnectionStartOk picks a mechanism and logs in.
type ConnectionStartOk struct {
	ClientProperties message.Table
	Mechanism        string
	Response         string
	Locale           string
}

func (m *ConnectionStartOk) fields(c *codec) {
	c.table(&m.ClientProperties)
	c.shortStr(&m.Mechanism)
	c.longStr(&m.Response)
	c.shortStr(&m.Locale)
}

// ConnectionSecure asks for another step of the login.
type ConnectionSecure struct{ Challenge string }

func (m *ConnectionSecure) fields(c *codec) { c.longStr(&m.Challenge) }

// ConnectionSecureOk answers ConnectionSecure.
type ConnectionSecureOk struct{ Response string }

func (m *ConnectionSecureOk) fields(c *codec) { c.longStr(&m.Response) }

// ConnectionTune proposes limits; the heartbeat is in seconds.
type ConnectionTune struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (m *ConnectionTune) fields(c *codec) {
	c.u16(&m.ChannelMax)
	c.u32(&m.FrameMax)
	c.u16(&m.Heartbeat)
}

// ConnectionTuneOk settles the limits.
type ConnectionTuneOk struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (m *ConnectionTuneOk) fields(c *codec) {
	c.u16(&m.ChannelMax)
	c.u32(&m.FrameMax)
	c.u16(&m.Heartbeat)
}

// ConnectionOpen picks a vhost.
type ConnectionOpen struct{ VirtualHost string }

func (m *ConnectionOpen) fields(c *codec) {
	c.shortStr(&m.VirtualHost)
	c.shortStr(new(string))
	c.u8(new(uint8))
}

// ConnectionOpenOk answers ConnectionOpen.
type ConnectionOpenOk struct{}

func (*ConnectionOpenOk) fields(c *codec) { c.shortStr(new(string)) }

// ConnectionClose ends the connection; Cause is the method that failed, or 0.
type ConnectionClose struct {
	ReplyCode ReplyCode
	ReplyText string
	Cause     MethodID
}

func (m *ConnectionClose) fields(c *codec) {
	c.u16((*uint16)(&m.ReplyCode))
	c.shortStr(&m.ReplyText)
	c.u32((*uint32)(&m.Cause))
}

// ConnectionCloseOk answers ConnectionClose.
type ConnectionCloseOk struct{}

func (*ConnectionCloseOk) fields(*codec) {}

// ConnectionBlocked says that the server has stopped taking publishes.
type ConnectionBlocked struct{ Reason string }

func (m *ConnectionBlocked) fields(c *codec) { c.shortStr(&m.Reason) }

// ConnectionUnblocked says that the server takes publishes again.
type ConnectionUnblocked struct{}

func (*ConnectionUnblocked) fields(*codec) {}

// ConnectionUpdateSecret replaces a token before it expires.
type ConnectionUpdateSecret struct {
	NewSecret string
	Reason    string
}

func (m *ConnectionUpdateSecret) fields(c *codec) {
	c.longStr(&m.NewSecret)
	c.shortStr(&m.Reason)
}

// ConnectionUpdateSecretOk answers ConnectionUpdateSecret.
type ConnectionUpdateSecretOk struct{}

func (*ConnectionUpdateSecretOk) fields(*codec) {}
