package bench

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/quicamqp"
)

const (
	channel  = 1 // the only one that a connection opens
	frameMax = 128 << 10
	// batchBytes is the size of reads and writes: near 64 KiB, but within one loopback segment.
	batchBytes = 63 << 10
)

// errClosed reports the broker's answer to a goodbye.
var errClosed = errors.New("connection closed")

// conn is a connection, with the methods of AMQP. One goroutine reads it; any may write whole frames.
type conn struct {
	sock             net.Conn
	frameMax         int
	serverProperties message.Table
	goodbye          []byte      // asks the broker to close
	detach           func() bool // from the context whose end closes the socket

	buf    []byte
	unread []byte // a part of buf
	// beforeRead runs when all that was read has been handled, which ends a batch.
	beforeRead func() error
	reads      *atomic.Uint64 // counts signs of life, if not nil
}

// newConn wraps a socket, which is closed when ctx ends.
func newConn(ctx context.Context, sock net.Conn) *conn {
	detach := context.AfterFunc(ctx, func() { _ = sock.Close() })
	return &conn{sock: sock, frameMax: frameMax, goodbye: closeFrame, detach: detach, buf: make([]byte, 1024)}
}

// outlive frees c from its context, and bounds each wait for a reply instead.
func (c *conn) outlive(patience time.Duration) {
	c.detach()
	c.beforeRead = func() error { return c.sock.SetReadDeadline(time.Now().Add(patience)) }
}

// drop closes the socket at once.
func (c *conn) drop() {
	c.detach()
	_ = c.sock.Close()
}

// connect opens a socket, and says nothing.
func (e endpoint) connect(ctx context.Context, opts *Options, reads *atomic.Uint64) (*conn, error) {
	sock, err := e.socket(ctx, opts)
	if err != nil {
		return nil, err
	}
	c := newConn(ctx, sock)
	c.reads = reads
	return c, nil
}

func (e endpoint) socket(ctx context.Context, opts *Options) (net.Conn, error) {
	dialer := &net.Dialer{KeepAlive: -1}
	switch {
	case e.quic:
		// A fallback would report TLS's figures as QUIC's.
		quic := quicamqp.Dialer{Pins: opts.Pins, NoFallback: true}
		if opts.TLS != nil {
			quic.RootCAs = opts.TLS.RootCAs
		}
		return quic.DialContext(ctx, e.address)
	case e.secure:
		return (&tls.Dialer{NetDialer: dialer, Config: opts.TLS}).DialContext(ctx, "tcp", e.address)
	}
	return dialer.DialContext(ctx, "tcp", e.address)
}

// dial logs in and opens the channel.
func dial(ctx context.Context, t *Target, opts *Options, reads *atomic.Uint64) (*conn, error) {
	c, err := t.connect(ctx, opts, reads)
	if err != nil {
		return nil, err
	}
	if err := c.open(t); err != nil {
		c.drop()
		return nil, fmt.Errorf("log in to %s: %w", t.address, err)
	}
	return c, nil
}

var clientProperties = message.Table(nil).
	Append("product", message.String("warren bench")).
	Append("capabilities", message.Nested(message.Table(nil).
		Append("authentication_failure_close", message.Bool(true)).
		Append("consumer_cancel_notify", message.Bool(true))))

func (c *conn) open(t *Target) error {
	var start wire.ConnectionStart
	if err := c.exchange([]byte(wire.ProtocolHeader), &start); err != nil {
		return err
	}
	c.serverProperties = start.ServerProperties
	login := wire.ConnectionStartOk{ClientProperties: clientProperties, Mechanism: "PLAIN", Response: "\x00" + t.user + "\x00" + t.password, Locale: "en_US"}
	var tune wire.ConnectionTune
	if err := c.exchange(login.Append(nil, 0), &tune); err != nil {
		return err
	}
	if tune.FrameMax != 0 {
		c.frameMax = int(max(min(tune.FrameMax, frameMax), wire.MinFrameMax))
	}
	out := wire.ConnectionTuneOk{ChannelMax: tune.ChannelMax, FrameMax: uint32(c.frameMax)}.Append(nil, 0)
	if err := c.exchange(wire.ConnectionOpen{VirtualHost: t.vhost}.Append(out, 0), &wire.ConnectionOpenOk{}); err != nil {
		return err
	}
	return c.call(&wire.ChannelOpen{}, &wire.ChannelOpenOk{})
}

func (c *conn) write(frames []byte) error {
	_, err := c.sock.Write(frames)
	return err
}

// call sends a method on the channel and reads its reply.
func (c *conn) call(request, reply wire.Method) error {
	return c.exchange(request.Append(nil, channel), reply)
}

func (c *conn) exchange(frames []byte, reply wire.Method) error {
	if err := c.write(frames); err != nil {
		return err
	}
	id, args, err := c.method()
	if err != nil {
		return err
	}
	if id != reply.ID() {
		return unexpected(id, args)
	}
	return reply.Decode(args)
}

var closeFrame = wire.ConnectionClose{ReplyCode: wire.ReplySuccess}.Append(nil, 0)

// close ends a connection that no other goroutine reads.
func (c *conn) close() error {
	defer c.drop()
	if err := c.exchange(closeFrame, &wire.ConnectionCloseOk{}); err != nil {
		return err
	}
	// Both ends have said all they had to. A reset keeps thousands of ports out of TIME_WAIT.
	if tcp, ok := c.sock.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	return nil
}

// unexpected turns a method that the reader has no use for into an error.
func unexpected(id wire.MethodID, args []byte) error {
	m, err := wire.DecodeMethod(id, args)
	if err != nil {
		return err
	}
	switch m := m.(type) {
	case *wire.ConnectionCloseOk:
		return errClosed
	case *wire.ConnectionClose:
		return fmt.Errorf("the broker closed the connection: %d %q", m.ReplyCode, m.ReplyText)
	case *wire.ChannelClose:
		return fmt.Errorf("the broker closed the channel: %d %q", m.ReplyCode, m.ReplyText)
	}
	return fmt.Errorf("unexpected %v from the broker", id)
}

func (c *conn) method() (wire.MethodID, []byte, error) {
	payload, err := c.frame(wire.FrameMethod)
	if err != nil {
		return 0, nil, err
	}
	return wire.Frame{Payload: payload}.Method()
}

// frame returns the payload of the next frame, which is valid until the call after.
func (c *conn) frame(want wire.FrameType) ([]byte, error) {
	for {
		f, n, err := wire.ParseFrame(c.unread, c.frameMax)
		c.unread = c.unread[n:]
		switch {
		case f.Type == want:
			return f.Payload, nil
		case err != nil:
			return nil, err
		case n == 0:
			if err := c.fill(int(wire.FrameSize(c.unread))); err != nil {
				return nil, err
			}
		case f.Type != wire.FrameHeartbeat:
			return nil, fmt.Errorf("got a frame of type %d where one of type %d was due", f.Type, want)
		}
	}
}

// readInBatches sizes the buffer for a connection that carries messages.
func (c *conn) readInBatches(beforeRead func() error) {
	c.beforeRead, c.buf = beforeRead, make([]byte, batchBytes)
}

// fill reads more of a frame that is known to have at least this size.
func (c *conn) fill(frameSize int) error {
	if c.beforeRead != nil {
		if err := c.beforeRead(); err != nil {
			return err
		}
	}
	// Room for several frames keeps the copying of a partial one small beside the reading.
	if room := 4 * frameSize; room > len(c.buf) {
		c.buf = make([]byte, max(room, 2*len(c.buf)))
	}
	kept := copy(c.buf, c.unread)
	n, err := c.sock.Read(c.buf[kept:])
	c.unread = c.buf[:kept+n]
	if n == 0 && err != nil {
		return fmt.Errorf("read from the broker: %w", err)
	}
	if c.reads != nil {
		c.reads.Add(1)
	}
	return nil
}
