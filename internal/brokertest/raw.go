package brokertest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

const defaultFrameMax = 128 << 10

// Method is the struct of any method of package wire, or a pointer to one.
type Method interface {
	ID() wire.MethodID
	Append(buf []byte, channel uint16) []byte
}

// Raw is a client that sends exactly the frames it is told to, and reads only
// when asked. One goroutine may read while another writes.
type Raw struct {
	net.Conn
	// FrameMax is where bodies are cut, and the largest frame accepted.
	FrameMax int

	t  testing.TB
	in *bufio.Reader
}

// NewRaw takes over a byte stream, and sends nothing.
func NewRaw(t testing.TB, conn net.Conn) *Raw {
	t.Cleanup(func() { _ = conn.Close() }) // the test may have closed it
	return &Raw{Conn: conn, FrameMax: defaultFrameMax, t: t, in: bufio.NewReader(conn)}
}

// DialRaw connects, and sends nothing.
func (b *Broker) DialRaw() *Raw {
	b.t.Helper()
	conn, err := net.Dial("tcp", b.Addr("amqp"))
	Check(b.t, err)
	return NewRaw(b.t, conn)
}

// Raw connects as guest and opens channel 1.
func (b *Broker) Raw() *Raw {
	b.t.Helper()
	r := b.DialRaw()
	r.Handshake(Login{})
	r.OpenChannel(1)
	return r
}

// For returns the same client for use in a subtest.
func (r *Raw) For(t testing.TB) *Raw {
	other := *r
	other.t = t
	return &other
}

// Read reads bytes that are not frames.
func (r *Raw) Read(p []byte) (int, error) {
	_ = r.SetReadDeadline(time.Now().Add(Patience)) // a dead conn fails the read
	return r.in.Read(p)
}

// SendBytes writes the pieces in one go.
func (r *Raw) SendBytes(pieces ...[]byte) {
	r.t.Helper()
	_ = r.SetWriteDeadline(time.Now().Add(Patience)) // a dead conn fails the write
	_, err := r.Write(bytes.Join(pieces, nil))
	Check(r.t, err)
}

// Frames encodes methods.
func Frames(channel uint16, methods ...Method) (frames []byte) {
	for _, m := range methods {
		frames = m.Append(frames, channel)
	}
	return frames
}

// Send writes methods in one go.
func (r *Raw) Send(channel uint16, methods ...Method) {
	r.t.Helper()
	r.SendBytes(Frames(channel, methods...))
}

// Publish writes a basic.publish with its content.
func (r *Raw) Publish(channel uint16, m wire.BasicPublish, props message.Properties, body string) {
	r.t.Helper()
	r.SendBytes(wire.AppendContent(m.Append(nil, channel), channel, props, []byte(body), r.FrameMax))
}

// ReadFrame reads one frame, which may be a heartbeat.
func (r *Raw) ReadFrame() (wire.Frame, error) {
	var buf []byte
	for {
		f, n, err := wire.ParseFrame(buf, r.FrameMax)
		if n > 0 || err != nil {
			return f, err
		}
		have := len(buf)
		buf = append(buf, make([]byte, int(wire.FrameSize(buf))-have)...)
		if _, err := io.ReadFull(r, buf[have:]); err != nil {
			return f, err
		}
	}
}

func (r *Raw) readPastHeartbeats() (wire.Frame, error) {
	for {
		if f, err := r.ReadFrame(); err != nil || f.Type != wire.FrameHeartbeat {
			return f, err
		}
	}
}

func (r *Raw) expectFrame(want wire.FrameType) wire.Frame {
	r.t.Helper()
	f, err := r.readPastHeartbeats()
	if Check(r.t, err); f.Type != want {
		r.t.Fatalf("got a frame of type %d, want %d", f.Type, want)
	}
	return f
}

// Incoming is a method from the broker, with its content if it has any.
type Incoming struct {
	Channel    uint16
	Method     wire.Method
	Properties message.Properties
	Body       string
}

func describe(channel uint16, m Method) string {
	return fmt.Sprintf("%v %+v on channel %d", m.ID(), m, channel)
}

func (in Incoming) String() string { return describe(in.Channel, in.Method) }

// Next reads a method and its content.
func (r *Raw) Next() Incoming {
	r.t.Helper()
	f := r.expectFrame(wire.FrameMethod)
	id, args, err := f.Method()
	Check(r.t, err)
	in := Incoming{Channel: f.Channel}
	in.Method, err = wire.DecodeMethod(id, args)
	Check(r.t, err)
	if id != wire.BasicDeliverID && id != wire.BasicGetOkID && id != wire.BasicReturnID {
		return in
	}
	size, props, err := wire.ParseHeader(r.expectFrame(wire.FrameHeader).Payload)
	Check(r.t, err)
	var body strings.Builder
	for uint64(body.Len()) < size {
		body.Write(r.expectFrame(wire.FrameBody).Payload)
	}
	in.Properties, in.Body = props, body.String()
	return in
}

// Next reads a method that must be an M on this channel.
func Next[M Method](r *Raw, channel uint16) M {
	r.t.Helper()
	in := r.Next()
	m, ok := in.Method.(M)
	if !ok || in.Channel != channel {
		r.t.Fatalf("got %v, want a %T on channel %d", in, m, channel)
	}
	return m
}

// Expect reads a method that must equal want in every field.
func (r *Raw) Expect(channel uint16, want Method) Incoming {
	r.t.Helper()
	in := r.Next()
	if !bytes.Equal(in.Method.Append(nil, in.Channel), want.Append(nil, channel)) {
		r.t.Fatalf("\n got %v\nwant %s", in, describe(channel, want))
	}
	return in
}

// Call sends a method and expects its answer.
func (r *Raw) Call(channel uint16, request, want Method) Incoming {
	r.t.Helper()
	r.Send(channel, request)
	return r.Expect(channel, want)
}

// OpenChannel opens a channel.
func (r *Raw) OpenChannel(channel uint16) {
	r.t.Helper()
	r.Call(channel, wire.ChannelOpen{}, wire.ChannelOpenOk{})
}

// Sync makes a round trip on the channel, before whose end nothing else may arrive.
func (r *Raw) Sync(channel uint16) {
	r.t.Helper()
	r.Call(channel, wire.ExchangeDeclare{Exchange: "amq.direct", Passive: true}, wire.ExchangeDeclareOk{})
}

// ExpectClose reads a connection.close with this code and a text that contains
// text, answers it, and expects the end of the stream.
func (r *Raw) ExpectClose(code wire.ReplyCode, text string) *wire.ConnectionClose {
	r.t.Helper()
	m := Next[*wire.ConnectionClose](r, 0)
	if m.ReplyCode != code || !strings.Contains(m.ReplyText, text) {
		r.t.Fatalf("closed with %d %q, want %d with %q", m.ReplyCode, m.ReplyText, code, text)
	}
	r.Send(0, wire.ConnectionCloseOk{})
	r.ExpectEOF()
	return m
}

// ExpectEOF expects the orderly end of the stream: no further method, and no reset.
func (r *Raw) ExpectEOF() {
	r.t.Helper()
	if f, err := r.readPastHeartbeats(); !errors.Is(err, io.EOF) {
		r.t.Fatalf("got frame %+v and error %v, want the end of the stream", f, err)
	}
}
