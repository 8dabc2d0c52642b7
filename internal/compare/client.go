package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

const (
	frameMax    = 128 << 10
	answerLimit = 30 * time.Second
)

// packet is a method, with its content if it has any.
type packet struct {
	method wire.Method
	props  message.Properties
	body   string
}

func hasContent(id wire.MethodID) bool {
	return id == wire.BasicPublishID || id == wire.BasicDeliverID || id == wire.BasicGetOkID || id == wire.BasicReturnID
}

// client is a connection with one channel, and opens either again when the broker
// closes it. It speaks in frames, since stock clients hide the failing method and
// the types of values. On the wire, the placeholder in names becomes its prefix.
type client struct {
	uri    amqp091.URI
	prefix string
	conn   net.Conn
	in     *bufio.Reader
	heard  []packet
}

func dial(uri amqp091.URI, prefix string) (*client, error) {
	c := &client{uri: uri, prefix: prefix}
	return c, c.connect()
}

func (c *client) connect() error {
	c.drop()
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(c.uri.Host, strconv.Itoa(c.uri.Port)), answerLimit)
	if err != nil {
		return err
	}
	c.conn, c.in = conn, bufio.NewReader(conn)
	able := message.Table(nil).
		Append("authentication_failure_close", message.Bool(true)).
		Append("consumer_cancel_notify", message.Bool(true))
	login := wire.ConnectionStartOk{
		ClientProperties: message.Table(nil).Append("capabilities", message.Nested(able)),
		Mechanism:        "PLAIN", Response: c.uri.PlainAuth().Response(), Locale: "en_US",
	}
	tune := wire.ConnectionTuneOk{ChannelMax: 1, FrameMax: frameMax}
	for _, frames := range [][]byte{
		[]byte(wire.ProtocolHeader),
		login.Append(nil, 0),
		wire.ConnectionOpen{VirtualHost: c.uri.Vhost}.Append(tune.Append(nil, 0), 0),
	} {
		if err := c.handshake(frames); err != nil {
			return err
		}
	}
	return c.openChannel()
}

func (c *client) openChannel() error { return c.handshake(wire.ChannelOpen{}.Append(nil, 1)) }

func (c *client) handshake(frames []byte) error {
	if err := c.write(frames); err != nil {
		return err
	}
	p, err := c.read()
	if m, refused := p.method.(*wire.ConnectionClose); refused {
		return errors.New(m.ReplyText)
	}
	return err
}

func (c *client) drop() {
	if c.conn != nil {
		_ = c.conn.Close() // nothing more is wanted from it
	}
}

// close ends the connection in good order.
func (c *client) close() error {
	defer c.drop()
	err := c.write(wire.ConnectionClose{ReplyCode: wire.ReplySuccess}.Append(nil, 0))
	for err == nil {
		var p packet
		if p, err = c.read(); err == nil && p.method.ID() == wire.ConnectionCloseOkID {
			break
		}
	}
	return err
}

func (c *client) write(frames []byte) error {
	if err := c.conn.SetDeadline(time.Now().Add(answerLimit)); err != nil {
		return err
	}
	_, err := c.conn.Write(bytes.ReplaceAll(frames, []byte(placeholder), []byte(c.prefix)))
	return err
}

func (c *client) readFrame() (wire.Frame, error) {
	header, err := c.in.Peek(wire.FrameHeaderSize)
	if err != nil {
		return wire.Frame{}, err
	}
	buf := make([]byte, min(wire.FrameSize(header), frameMax))
	if _, err := io.ReadFull(c.in, buf); err != nil {
		return wire.Frame{}, err
	}
	f, _, err := wire.ParseFrame(bytes.ReplaceAll(buf, []byte(c.prefix), []byte(placeholder)), frameMax)
	return f, err
}

func (c *client) read() (p packet, err error) {
	f, err := c.readFrame()
	if err != nil {
		return p, err
	}
	id, args, err := f.Method()
	if err != nil {
		return p, err
	}
	if p.method, err = wire.DecodeMethod(id, args); err != nil || !hasContent(id) {
		return p, err
	}
	if f, err = c.readFrame(); err != nil {
		return p, err
	}
	var size uint64
	size, p.props, err = wire.ParseHeader(f.Payload)
	for err == nil && uint64(len(p.body)) < size {
		f, err = c.readFrame()
		p.body += string(f.Payload)
	}
	return p, err
}

func (c *client) send(p packet) error {
	frames := p.method.Append(nil, 1)
	if hasContent(p.method.ID()) {
		frames = wire.AppendContent(frames, 1, p.props, []byte(p.body), frameMax)
	}
	return c.write(frames)
}

// await notes what arrives, up to an answer or a close, and returns that.
func (c *client) await(isAnswer func(wire.MethodID) bool) (wire.Method, error) {
	for {
		p, err := c.read()
		if err != nil {
			return nil, err
		}
		id := p.method.ID()
		if id != wire.ChannelFlowOkID {
			c.heard = append(c.heard, p)
		}
		switch {
		case id == wire.ConnectionCloseID:
			_ = c.write(wire.ConnectionCloseOk{}.Append(nil, 0)) // it may have hung up
			return p.method, c.connect()
		case id == wire.ChannelCloseID:
			return p.method, errors.Join(c.send(packet{method: &wire.ChannelCloseOk{}}), c.openChannel())
		case id == wire.ChannelCloseOkID:
			return p.method, c.openChannel()
		case isAnswer(id):
			return p.method, nil
		}
	}
}

func isReply(id wire.MethodID) bool { return laneOf(id) == replies }

func isConfirm(id wire.MethodID) bool { return id == wire.BasicAckID || id == wire.BasicNackID }

// call sends a method that has a reply.
func (c *client) call(m wire.Method) (wire.Method, error) {
	if err := c.send(packet{method: m}); err != nil {
		return nil, err
	}
	reply, err := c.await(isReply)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", m.ID(), err)
	}
	return reply, nil
}

// sync makes a round trip that changes nothing.
func (c *client) sync() error {
	_, err := c.call(&wire.ChannelFlow{Active: true})
	return err
}
