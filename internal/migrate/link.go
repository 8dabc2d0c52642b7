package migrate

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

const (
	channel   = 1
	frameMax  = 128 << 10
	heartbeat = 30 * time.Second
	// brief is the time allowed for a greeting and a farewell.
	brief = 10 * time.Second
)

// endpoint is where the source speaks AMQP.
type endpoint struct {
	address   string
	tls       *tls.Config // nil for none
	login     *url.Userinfo
	recognise func(serverProperties message.Table) error
}

// link is an AMQP connection with one channel, for one goroutine. It uses the codec
// directly, since a client library would decode properties and lose what they leave unsaid.
type link struct {
	conn    net.Conn
	in      *bufio.Reader
	silence time.Duration // after which a read fails
	frame   []byte
	vhost   string
	tags    int // of consumers

	closed chan struct{}
	beats  sync.WaitGroup
}

func (e endpoint) dial(ctx context.Context, vhost string) (*link, error) {
	conn, err := (&net.Dialer{Timeout: brief}).DialContext(ctx, "tcp", e.address)
	if err != nil {
		return nil, err
	}
	if e.tls != nil {
		conn = tls.Client(conn, e.tls)
	}
	l := newLink(conn, vhost)
	if err := l.handshake(e); err != nil {
		_ = conn.Close()
		return nil, err
	}
	l.silence = 3 * heartbeat
	l.beats.Go(l.beatLoop)
	return l, nil
}

func newLink(conn net.Conn, vhost string) *link {
	l := &link{conn: conn, silence: brief, vhost: vhost, closed: make(chan struct{})}
	l.in = bufio.NewReaderSize(l, 64<<10)
	return l
}

func (l *link) handshake(e endpoint) error {
	if err := l.conn.SetDeadline(time.Now().Add(brief)); err != nil { // for TLS's own handshake
		return err
	}
	if err := l.write([]byte(wire.ProtocolHeader)); err != nil {
		return err
	}
	start, err := expect[*wire.ConnectionStart](l)
	if err != nil {
		return err
	}
	if err := e.recognise(start.ServerProperties); err != nil {
		return err
	}
	able := message.Table(nil).Append("authentication_failure_close", message.Bool(true)).Append("consumer_cancel_notify", message.Bool(true))
	password, _ := e.login.Password()
	tune, err := call[*wire.ConnectionTune](l, 0, &wire.ConnectionStartOk{
		ClientProperties: message.Table(nil).Append("connection_name", message.String("warren migrate")).Append("capabilities", message.Nested(able)),
		Mechanism:        "PLAIN", Response: "\x00" + e.login.Username() + "\x00" + password, Locale: "en_US",
	})
	if err != nil {
		return err
	}
	agreed := wire.ConnectionTuneOk{ChannelMax: channel, FrameMax: min(cmp.Or(tune.FrameMax, frameMax), frameMax), Heartbeat: uint16(heartbeat.Seconds())}
	if err := l.write(agreed.Append(nil, 0)); err != nil {
		return err
	}
	if _, err := call[*wire.ConnectionOpenOk](l, 0, &wire.ConnectionOpen{VirtualHost: l.vhost}); err != nil {
		return err
	}
	_, err = call[*wire.ChannelOpenOk](l, channel, &wire.ChannelOpen{})
	return err
}

// beatLoop keeps the connection while its goroutine waits for warren.
func (l *link) beatLoop() {
	for {
		select {
		case <-l.closed:
			return
		case <-time.After(heartbeat / 2):
			_ = l.write([]byte(wire.Heartbeat)) // the next read finds out
		}
	}
}

// close waits for the source's answer, so that it has read every ack.
func (l *link) close() {
	giveUp := time.AfterFunc(brief, func() { _ = l.conn.Close() })
	defer giveUp.Stop()
	err := l.write(wire.ConnectionClose{ReplyCode: wire.ReplySuccess}.Append(nil, 0))
	for f := (wire.Frame{Channel: channel}); err == nil && f.Channel != 0; {
		f, err = l.readFrame()
	}
	close(l.closed)
	_ = l.conn.Close()
	l.beats.Wait()
}

// write sends whole frames. A net.Conn keeps concurrent writes apart.
func (l *link) write(frames []byte) error {
	if err := l.conn.SetWriteDeadline(time.Now().Add(3 * heartbeat)); err != nil {
		return err
	}
	_, err := l.conn.Write(frames)
	return err
}

// Read is for l.in alone.
func (l *link) Read(p []byte) (int, error) {
	if err := l.conn.SetReadDeadline(time.Now().Add(l.silence)); err != nil {
		return 0, err
	}
	n, err := l.conn.Read(p)
	if err == io.EOF {
		err = errors.New("the source closed the connection")
	}
	return n, err
}

// quiet waits for input, and reports whether none came in that time.
func (l *link) quiet(wait time.Duration) bool {
	defer func(usual time.Duration) { l.silence = usual }(l.silence)
	l.silence = wait
	for {
		first, err := l.in.Peek(1)
		if err != nil || wire.FrameType(first[0]) != wire.FrameHeartbeat {
			return errors.Is(err, os.ErrDeadlineExceeded)
		}
		if _, err := l.in.Peek(len(wire.Heartbeat)); err != nil {
			return false
		}
		_, _ = l.in.Discard(len(wire.Heartbeat)) // they are buffered
	}
}

// readFrame returns the next frame but for heartbeats. It is valid until the next call.
func (l *link) readFrame() (wire.Frame, error) {
	for {
		header, err := l.in.Peek(wire.FrameHeaderSize)
		if err != nil {
			return wire.Frame{}, err
		}
		// RabbitMQ sends a content header whole, even one that has outgrown frame_max.
		const largest = 16 << 20
		if _, _, err := wire.ParseFrame(header, largest); err != nil {
			return wire.Frame{}, fmt.Errorf("not AMQP 0-9-1: %w", err)
		}
		size := int(wire.FrameSize(header))
		l.frame = slices.Grow(l.frame[:0], size)[:size]
		if _, err := io.ReadFull(l.in, l.frame); err != nil {
			return wire.Frame{}, err
		}
		if f, _, err := wire.ParseFrame(l.frame, largest); err != nil || f.Type != wire.FrameHeartbeat {
			return f, err
		}
	}
}

// readMethod returns a close from the source as a *wire.Error.
func (l *link) readMethod() (wire.Method, error) {
	f, err := l.readFrame()
	if err != nil {
		return nil, err
	}
	id, args, err := f.Method()
	if err != nil || f.Type != wire.FrameMethod {
		return nil, errors.New("the source sent content where a method belongs")
	}
	method, err := wire.DecodeMethod(id, args)
	switch m := method.(type) {
	case *wire.ConnectionClose:
		_ = l.write(wire.ConnectionCloseOk{}.Append(nil, 0)) // a courtesy
		_ = l.conn.Close()
		return nil, refusal(m.ReplyCode, m.ReplyText)
	case *wire.ChannelClose:
		return nil, refusal(m.ReplyCode, m.ReplyText)
	case *wire.BasicCancel:
		return nil, errors.New("the source cancelled the consumer, as it does when a queue is deleted or fails over")
	}
	return method, err
}

func refusal(code wire.ReplyCode, text string) error {
	return &wire.Error{Code: code, Detail: strings.TrimPrefix(text, code.String()+" - ")}
}

func refusedWith(err error, code wire.ReplyCode) bool {
	refused, is := errors.AsType[*wire.Error](err)
	return is && refused.Code == code
}

func expect[Reply wire.Method](l *link) (reply Reply, err error) {
	method, err := l.readMethod()
	if err != nil {
		return reply, err
	}
	reply, ok := method.(Reply)
	if !ok {
		return reply, unexpected(method)
	}
	return reply, nil
}

func unexpected(m wire.Method) error { return fmt.Errorf("the source sent %v out of turn", m.ID()) }

func call[Reply wire.Method](l *link, channel uint16, request wire.Method) (reply Reply, err error) {
	if err := l.write(request.Append(nil, channel)); err != nil {
		return reply, err
	}
	return expect[Reply](l)
}
