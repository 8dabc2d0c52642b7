package amqp

import (
	"cmp"
	"errors"
	"math"
	"os"
	"strings"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

const passwordMechanisms = "PLAIN AMQPLAIN ANONYMOUS"

var heartbeatFrame = []byte(wire.Heartbeat)

var errNotAMQP = errors.New("the client does not speak AMQP 0-9-1")

// handshake writes straight to the socket: nothing else has anything to say yet.
func (c *Connection) handshake() error {
	err := c.negotiate()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return wire.Errorf(wire.NotAllowed, "login took longer than %s (--login-timeout)", c.server.options.LoginTimeout)
	}
	return err
}

func (c *Connection) negotiate() error {
	if err := c.readProtocolHeader(); err != nil {
		return err
	}
	c.greeted = true
	identity, err := c.logIn()
	if err != nil {
		return err
	}
	heartbeat, err := c.tune()
	if err != nil {
		return err
	}
	var open wire.ConnectionOpen
	if err := c.expect(&open); err != nil {
		return err
	}
	if c.core, err = c.server.broker.Connect(identity, open.VirtualHost); err != nil {
		return translate(err, open.ID())
	}
	client := core.Client{
		Protocol: "AMQP 0-9-1", Transport: c.peer.Transport, Mechanism: c.mechanism, Remote: c.peer.Remote, Local: c.peer.Local,
		Properties: c.clientProperties, Heartbeat: heartbeat, FrameMax: c.frameMax, ChannelMax: c.channelMax,
	}
	if err := c.core.Announce(client, c.evict); err != nil {
		return translate(err, open.ID())
	}
	if _, err := c.control.conn.Write(wire.ConnectionOpenOk{}.Append(nil, 0)); err != nil {
		return err
	}
	c.heart.Start(c.control.link, heartbeatFrame, heartbeat, heartbeat)
	return c.control.conn.SetDeadline(time.Time{})
}

func (c *Connection) readProtocolHeader() error {
	for link := c.control.link; ; {
		switch got := link.Unread(); {
		case !strings.HasPrefix(wire.ProtocolHeader, string(got[:min(len(got), len(wire.ProtocolHeader))])):
			return errNotAMQP
		case len(got) >= len(wire.ProtocolHeader):
			link.Consume(len(wire.ProtocolHeader))
			return nil
		}
		if err := link.Read(); err != nil {
			return err
		}
	}
}

// expect reads the next method of the handshake into m.
func (c *Connection) expect(m wire.Method) error {
	f, err := c.control.nextFrame()
	for err == nil && f.Type == wire.FrameHeartbeat && f.Channel == 0 {
		f, err = c.control.nextFrame()
	}
	if err != nil {
		return err
	}
	if f.Type != wire.FrameMethod || f.Channel != 0 {
		return wire.Errorf(wire.UnexpectedFrame, "expected '%s' on channel 0", m.ID())
	}
	id, args, err := f.Method()
	switch {
	case err != nil:
		return err
	case id == wire.ConnectionCloseID:
		return errClientClosed
	case id != m.ID():
		return translate(wire.Errorf(wire.CommandInvalid, "expected '%s', got '%s'", m.ID(), id), id)
	}
	return m.Decode(args)
}

func (c *Connection) logIn() (core.Identity, error) {
	// Some clients pick EXTERNAL whenever it is offered, so it must be sure to work.
	certified, hasCertificate := c.peer.CertifiedUser(c.server.broker)
	start := c.server.start
	if hasCertificate {
		start = c.server.startExternal
	}
	if _, err := c.control.conn.Write(start); err != nil {
		return core.Identity{}, err
	}
	var answer wire.ConnectionStartOk
	if err := c.expect(&answer); err != nil {
		return core.Identity{}, err
	}
	if err := c.validate(&answer.ClientProperties); err != nil {
		return core.Identity{}, translate(err, answer.ID())
	}
	c.clientProperties, c.mechanism = answer.ClientProperties, answer.Mechanism
	if answer.Mechanism == "EXTERNAL" && hasCertificate {
		return certified, nil
	}
	credentials, err := c.credentials(answer)
	if err == nil {
		var identity core.Identity
		if identity, err = c.server.broker.Login(credentials); err == nil {
			return identity, nil
		}
	}
	c.server.options.Logger.Warn("login refused", "peer", c.peer.Remote, "user", credentials.User, "reason", err)
	return core.Identity{}, wire.Errorf(wire.AccessRefused,
		"Login was refused using authentication mechanism %.20s. Reason: %v", answer.Mechanism, err)
}

func (c *Connection) credentials(answer wire.ConnectionStartOk) (core.Credentials, error) {
	credentials := core.Credentials{From: c.peer.Remote.Addr()}
	switch answer.Mechanism {
	case "PLAIN":
		parts := strings.SplitN(answer.Response, "\x00", 3)
		if len(parts) != 3 {
			return credentials, errors.New("the response is not a user name and a password, each after a NUL")
		}
		credentials.User, credentials.Password = parts[1], parts[2]
	case "AMQPLAIN":
		user, _ := message.Table(answer.Response).Get("LOGIN")
		password, _ := message.Table(answer.Response).Get("PASSWORD")
		userText, hasUser := user.Text()
		passwordText, hasPassword := password.Text()
		if !hasUser || !hasPassword {
			return credentials, errors.New("the response is not a table with the strings LOGIN and PASSWORD")
		}
		credentials.User, credentials.Password = string(userText), string(passwordText)
	case "ANONYMOUS":
		credentials.User, credentials.Password = "guest", "guest"
	case "EXTERNAL":
		return credentials, errors.New("no verified client certificate names a user")
	default:
		return credentials, errors.New("the mechanisms are " + passwordMechanisms)
	}
	return credentials, nil
}

func (c *Connection) tune() (heartbeat time.Duration, err error) {
	o := &c.server.options
	channels := min(o.MaxChannels, cmp.Or(c.peer.MaxChannels, o.MaxChannels))
	offer := wire.ConnectionTune{ChannelMax: channels, FrameMax: frameMax, Heartbeat: uint16(min(o.Heartbeat/time.Second, math.MaxUint16))}
	if _, err := c.control.conn.Write(offer.Append(nil, 0)); err != nil {
		return 0, err
	}
	var answer wire.ConnectionTuneOk
	if err := c.expect(&answer); err != nil {
		return 0, err
	}
	// 0 means that the client has no limit of its own.
	size := cmp.Or(answer.FrameMax, frameMax)
	if size < wire.MinFrameMax || size > frameMax {
		return 0, translate(wire.Errorf(wire.NotAllowed, "negotiated frame_max = %d is not between %d and %d", size, wire.MinFrameMax, frameMax), answer.ID())
	}
	c.frameMax = int(size)
	// Some clients leave the framing out of the count, and RabbitMQ lets them.
	c.maxIncoming = c.frameMax + wire.FrameOverhead
	c.channelMax = int(min(cmp.Or(answer.ChannelMax, channels), channels))
	return time.Duration(answer.Heartbeat) * time.Second, nil
}

// understands reports whether the client declared a capability.
func (c *Connection) understands(capability string) bool {
	value, _ := c.clientProperties.Get("capabilities")
	table, _ := value.Table()
	value, _ = table.Get(capability)
	on, _ := value.Bool()
	return on
}

// validate checks a table from the client and brings it to its usual form.
func (c *Connection) validate(t *message.Table) (err error) {
	if *t, err = t.Validate(c.server.options.MaxNesting); err != nil {
		return wire.Errorf(wire.SyntaxError, "%v", err)
	}
	return nil
}
