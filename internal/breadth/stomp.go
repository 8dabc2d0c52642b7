package main

import (
	"fmt"
	"net"
	"slices"

	"github.com/coder/websocket"

	"github.com/warrenmq/warren/stomp/wire"
)

// overSTOMP is STOMP 1.2 on the URL of this scheme, with a write for each frame, as a stock client makes.
type overSTOMP string

var plainSTOMP, webSTOMP protocol = overSTOMP("stomp"), overSTOMP("ws")

type stompConn struct {
	net.Conn
	parser      wire.Parser
	buf, unread []byte
}

func (scheme overSTOMP) socket(t *trial) (net.Conn, error) {
	host, err := t.broker.host(string(scheme))
	if err != nil {
		return nil, err
	}
	if scheme == plainSTOMP {
		return new(net.Dialer).DialContext(t.ctx, "tcp", host)
	}
	ws, _, err := websocket.Dial(t.ctx, "ws://"+host+"/ws", &websocket.DialOptions{Subprotocols: []string{"v12.stomp"}}) //nolint:bodyclose // the library does
	if err != nil {
		return nil, err
	}
	return websocket.NetConn(t.ctx, ws, websocket.MessageText), nil
}

func (scheme overSTOMP) dial(t *trial) (*stompConn, error) {
	sock, err := scheme.socket(t)
	if err != nil {
		return nil, err
	}
	t.own(sock)
	c, b := &stompConn{Conn: sock, parser: wire.Parser{Version: wire.V12}}, t.broker
	return c, c.call(head(wire.Connect, wire.V10, "accept-version", "1.2", "host", b.vhost, "login", b.user, "passcode", b.password), wire.Connected)
}

// head starts a frame, with headers given as name and value in turn.
func head(command wire.Command, version wire.Version, headers ...string) []byte {
	buf := wire.AppendCommand(nil, command)
	for pair := range slices.Chunk(headers, 2) {
		buf = wire.AppendHeader(buf, version, pair[0], pair[1])
	}
	return buf
}

func (c *stompConn) call(head []byte, reply wire.Command) error {
	if _, err := c.Write(wire.AppendEnd(head)); err != nil {
		return err
	}
	_, err := c.next(reply)
	return err
}

// next returns the body of a frame, which is valid until the call after.
func (c *stompConn) next(want wire.Command) ([]byte, error) {
	for {
		f, n, err := c.parser.Parse(c.unread)
		switch c.unread = c.unread[n:]; {
		case err != nil:
			return nil, err
		case f != nil && f.Command == want:
			return f.Body, nil
		case f != nil:
			return nil, fmt.Errorf("the broker sent %s where %s was due: %q", f.Command, want, f.Text("message"))
		}
		c.buf = slices.Grow(append(c.buf[:0], c.unread...), 64<<10)
		if n, err = c.Read(c.buf[len(c.buf):cap(c.buf)]); err != nil {
			return nil, err
		}
		c.unread = c.buf[:len(c.buf)+n]
	}
}

func (r *route) destination() string { return "/amq/queue/" + r.queues[0] }

func (scheme overSTOMP) senders(r *route) ([]sender, error) {
	c, err := scheme.dial(r.trial)
	frame := head(wire.Send, wire.V12, "destination", r.destination())
	headBytes := len(frame)
	return []sender{{send: func(_ int64, body []byte) error {
		frame = wire.AppendBody(frame[:headBytes], body)
		_, err := c.Write(frame)
		return err
	}}}, err
}

func (scheme overSTOMP) consume(r *route) error {
	c, err := scheme.dial(r.trial)
	if err != nil {
		return err
	}
	if err := c.call(head(wire.Subscribe, wire.V12, "id", "a", "destination", r.destination(), "receipt", "a"), wire.Receipt); err != nil {
		return err
	}
	r.spawn(func() error {
		for {
			body, err := c.next(wire.Message)
			if err != nil {
				return err
			}
			if err := r.accept(body); err != nil {
				return err
			}
		}
	})
	return nil
}
