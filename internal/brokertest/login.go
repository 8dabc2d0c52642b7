package brokertest

import (
	"cmp"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

// Login is the client's side of a handshake. The zero value is guest in the
// vhost "/", with no heartbeats and no limits of its own.
type Login struct {
	Mechanism, Response string
	VHost               string
	Tune                wire.ConnectionTuneOk
	// Capabilities are those that the client declares.
	Capabilities []string
}

// Plain returns a login by user name and password.
func Plain(user, password string) Login {
	return Login{Mechanism: "PLAIN", Response: "\x00" + user + "\x00" + password}
}

// StartOk returns the answer to connection.start.
func (l Login) StartOk() wire.ConnectionStartOk {
	if l.Mechanism == "" {
		guest := Plain("guest", "guest")
		l.Mechanism, l.Response = guest.Mechanism, guest.Response
	}
	able := message.Table(nil).Append("authentication_failure_close", message.Bool(true))
	for _, name := range l.Capabilities {
		able = able.Append(name, message.Bool(true))
	}
	return wire.ConnectionStartOk{
		ClientProperties: message.Table(nil).Append("capabilities", message.Nested(able)),
		Mechanism:        l.Mechanism, Response: l.Response, Locale: "en_US",
	}
}

// Open returns the last method of the handshake.
func (l Login) Open() wire.ConnectionOpen {
	return wire.ConnectionOpen{VirtualHost: cmp.Or(l.VHost, "/")}
}

// Bytes returns all that the client sends in the handshake.
func (l Login) Bytes() []byte {
	return append([]byte(wire.ProtocolHeader), Frames(0, l.StartOk(), l.Tune, l.Open())...)
}

// Greet sends the protocol header and returns the answer.
func (r *Raw) Greet() *wire.ConnectionStart {
	r.t.Helper()
	r.SendBytes([]byte(wire.ProtocolHeader))
	return Next[*wire.ConnectionStart](r, 0)
}

// Handshake goes through a handshake that must succeed, and returns the broker's offers.
func (r *Raw) Handshake(l Login) (*wire.ConnectionStart, *wire.ConnectionTune) {
	r.t.Helper()
	start := r.Greet()
	r.Send(0, l.StartOk())
	tune := Next[*wire.ConnectionTune](r, 0)
	r.Send(0, l.Tune, l.Open())
	r.Expect(0, wire.ConnectionOpenOk{})
	r.FrameMax = int(cmp.Or(l.Tune.FrameMax, tune.FrameMax))
	return start, tune
}
