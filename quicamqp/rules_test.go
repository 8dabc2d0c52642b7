package quicamqp_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/warrenmq/warren/amqp/wire"
	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/quicamqp"
)

// bare is a QUIC connection that knows nothing of the mapping.
type bare struct {
	*quic.Conn
	t *testing.T
}

type streamConn struct {
	*quic.Stream
	addresses
}

type addresses interface {
	LocalAddr() net.Addr
	RemoteAddr() net.Addr
}

func (w *world) dialBare() (bare, error) {
	transport := &quic.Transport{Conn: w.Socket()}
	w.t.Cleanup(func() { _, _ = transport.Close(), transport.Conn.Close() })
	conn, err := transport.Dial(w.t.Context(), net.UDPAddrFromAddrPort(serverAddr),
		&tls.Config{InsecureSkipVerify: true, NextProtos: []string{quicamqp.ALPN}},
		&quic.Config{EnableDatagrams: true, KeepAlivePeriod: time.Second})
	return bare{conn, w.t}, err
}

func (b bare) stream() *bt.Raw {
	stream, err := b.OpenStream()
	bt.Check(b.t, err)
	return bt.NewRaw(b.t, streamConn{stream, b.Conn})
}

// logIn returns the control stream, and that of channel 1, which is open.
func (w *world) logIn() (b bare, control, one *bt.Raw) {
	b, err := w.dialBare()
	bt.Check(w.t, err)
	control, one = b.stream(), b.stream()
	control.Handshake(bt.Login{})
	one.OpenChannel(1)
	return b, control, one
}

func (b bare) expectEnd(code quic.ApplicationErrorCode, text string) {
	b.t.Helper()
	select {
	case <-b.Context().Done():
	case <-time.After(time.Minute):
	}
	err := context.Cause(b.Context())
	failsWith(b.t, err, text)
	if closed, ok := errors.AsType[*quic.ApplicationError](err); !ok || closed.ErrorCode != code {
		b.t.Fatalf("ended with %v, want code %d", err, code)
	}
}

var closeFrame = bt.Frames(0, wire.ConnectionClose{})

func TestBrokenRuleEndsTheConnectionAndIsNamed(t *testing.T) {
	qos := func(channel uint16) []byte { return bt.Frames(channel, wire.BasicQos{}) }
	for text, misstep := range map[string]func(b bare, control, one *bt.Raw){
		"channel 1 came on the control stream":      func(_ bare, control, _ *bt.Raw) { control.SendBytes(qos(1)) },
		"channel 0 came outside the control stream": func(_ bare, _, one *bt.Raw) { one.SendBytes([]byte(wire.Heartbeat)) },
		"channel 2 came on the stream of channel 1": func(_ bare, _, one *bt.Raw) { one.SendBytes(qos(2)) },
		"that channel's stream is 4":                func(b bare, _, _ *bt.Raw) { b.stream().SendBytes(qos(1)) },
		"'connection.close' came without a fence":   func(_ bare, control, _ *bt.Raw) { control.SendBytes(closeFrame) },
		"announced 0 channel frames, but 1 came":    func(_ bare, control, _ *bt.Raw) { control.SendBytes(quicamqp.AppendFence(nil, 0)) },
		"a fence has 8 bytes":                       func(_ bare, control, _ *bt.Raw) { control.SendBytes(wire.Frame{Type: 0xfe}.Append(nil)) },
		"control stream ended without a fence":      func(_ bare, control, _ *bt.Raw) { _ = control.Close() },
		"stream 4 ended before the connection":      func(_ bare, _, one *bt.Raw) { _ = one.Close() },
		"stream 4 was reset":                        func(_ bare, _, one *bt.Raw) { one.Conn.(streamConn).CancelWrite(0) },
		"a datagram is too short":                   func(b bare, _, _ *bt.Raw) { _ = b.SendDatagram([]byte{4}) },
	} {
		t.Run(text, func(t *testing.T) {
			eachServer(t, setup{conditions: clean}, func(_ *testing.T, w *world) {
				b, control, one := w.logIn()
				misstep(b, control, one)
				b.expectEnd(1, text)
			})
		})
	}
}

func TestFenceThatTimesOutIsNotAnsweredWithCloseOk(t *testing.T) {
	eachServer(t, setup{conditions: clean}, func(t *testing.T, w *world) {
		b, control, _ := w.logIn()
		control.SendBytes(quicamqp.AppendFence(nil, 2), closeFrame)
		bt.Check(t, control.SetReadDeadline(time.Time{}))
		answer, _ := io.ReadAll(control.Conn)
		bt.Equal(t, "answer", strings.ReplaceAll(string(answer), wire.Heartbeat, ""), "")
		b.expectEnd(2, "announced 2 channel frames, but only 1")
	})
}

func TestCloseIsFencedAndEndsWithFIN(t *testing.T) {
	eachServer(t, setup{conditions: clean}, func(t *testing.T, w *world) {
		b, control, _ := w.logIn()
		fence := quicamqp.AppendFence(nil, 1)
		bt.Equal(t, "a fence", string(fence), "\xfe\x00\x00\x00\x00\x00\x08\x00\x00\x00\x00\x00\x00\x00\x01\xce")
		control.SendBytes(fence, closeFrame)
		answer, err := io.ReadAll(control)
		bt.Check(t, err)
		bt.Equal(t, "answer", answer, slices.Concat(fence, bt.Frames(0, wire.ConnectionCloseOk{}), fence))
		control.SendBytes(fence)
		bt.Check(t, control.Close())
		b.expectEnd(0, "")
	})
}

func TestChannelsMayBePipelinedBehindTheLogin(t *testing.T) {
	eachServer(t, setup{conditions: clean}, func(t *testing.T, w *world) {
		b, err := w.dialBare()
		bt.Check(t, err)
		control, one := b.stream(), b.stream()
		one.Send(1, wire.ChannelOpen{})
		time.Sleep(time.Second)
		control.Handshake(bt.Login{})
		one.Expect(1, wire.ChannelOpenOk{})
	})
}

func TestSpareCopyIsTakenOnce(t *testing.T) {
	eachServer(t, setup{conditions: clean}, func(t *testing.T, w *world) {
		b, _, one := w.logIn()
		request := bt.Frames(1, wire.BasicQos{})
		datagram := append([]byte{4, byte(len(bt.Frames(1, wire.ChannelOpen{})))}, request...)
		bt.Check(t, b.SendDatagram(datagram))
		one.Expect(1, wire.BasicQosOk{})
		bt.Check(t, b.SendDatagram(datagram))
		one.SendBytes(request)
		one.Sync(1)
	})
}

func TestLoginsAreLimitedInNumberAndTime(t *testing.T) {
	eachServer(t, setup{conditions: clean, listen: quicamqp.ListenConfig{MaxLogins: 2}}, func(t *testing.T, w *world) {
		w.dial()
		w.dial()
		first, err := w.dialBare()
		bt.Check(t, err)
		_, err = w.dialBare()
		bt.Check(t, err)
		_, err = w.dialer.Dial("", serverAddr.String())
		failsWith(t, err, "CONNECTION_REFUSED")
		first.expectEnd(2, "login took longer than 10s")
		time.Sleep(time.Second)
		w.dial()
	})
}

func TestBytesBeforeTheLoginAreLimited(t *testing.T) {
	eachServer(t, setup{conditions: clean}, func(t *testing.T, w *world) {
		b, err := w.dialBare()
		bt.Check(t, err)
		b.stream().Greet()
		var streams []*bt.Raw
		for range 20 {
			streams = append(streams, b.stream())
		}
		for _, r := range streams {
			_, _ = r.Write(make([]byte, 55<<10)) // the last may meet the end
		}
		b.expectEnd(1, "bytes came before the login")
	})
}

func TestTooManyChannelNumbersAreNamed(t *testing.T) {
	eachServer(t, setup{conditions: clean, listen: quicamqp.ListenConfig{MaxChannels: 2}}, func(t *testing.T, w *world) {
		r := w.dialRaw()
		_, tune := r.Handshake(bt.Login{})
		bt.Equal(t, "channel-max", tune.ChannelMax, 2)
		r.OpenChannel(1)
		r.OpenChannel(2)
		_, err := r.Write(bt.Frames(3, wire.ChannelOpen{}))
		failsWith(t, err, "channel 3 needs a stream", "channel-max")
	})
}

func TestClientNamesTheRuleThatAServerBreaks(t *testing.T) {
	simulate(t, setup{conditions: clean}, func(t *testing.T, w *world) {
		bt.Check(t, w.listener.Close())
		socket := w.serverSocket()
		transport := &quic.Transport{Conn: socket}
		defer func() { _, _ = transport.Close(), socket.Close() }()
		listener, err := transport.Listen(&tls.Config{Certificates: []tls.Certificate{w.config.Identity.Certificate}, NextProtos: []string{quicamqp.ALPN}}, nil)
		bt.Check(t, err)
		r := w.dialRaw()
		r.SendBytes([]byte(wire.ProtocolHeader))
		conn, err := listener.Accept(t.Context())
		bt.Check(t, err)
		control, err := conn.AcceptStream(t.Context())
		bt.Check(t, err)
		_, err = control.Write(bt.Frames(7, wire.ChannelOpenOk{}))
		bt.Check(t, err)
		_, err = r.ReadFrame()
		failsWith(t, err, "channel 7 came on the control stream")
		bare{conn, t}.expectEnd(1, "channel 7")
	})
}

func TestRestartedServerResetsItsOldConnections(t *testing.T) {
	simulate(t, setup{conditions: clean}, func(t *testing.T, w *world) {
		r := w.dialRaw()
		r.Handshake(bt.Login{})
		r.OpenChannel(1)
		w.set(conditions{loss: 1}) // as in a crash, the client hears nothing
		bt.Check(t, w.listener.Close())
		w.listen(w.serverSocket(), own)
		w.set(clean)
		r.Publish(1, wire.BasicPublish{}, nil, "m")
		_, err := r.ReadFrame()
		failsWith(t, err, "stateless reset")
	})
}

func TestShutdownReachesTheClient(t *testing.T) {
	eachServer(t, setup{conditions: rough, seed: 9}, func(_ *testing.T, w *world) {
		conn := w.dial()
		conn.Channel().Queue("q", nil)
		w.server.Close("shutdown")
		conn.ExpectClose(320, "shutdown")
	})
}

func TestUnreachableServerIsNamed(t *testing.T) {
	simulate(t, setup{conditions: conditions{loss: 1}}, func(t *testing.T, w *world) {
		_, err := w.dialer.Dial("", serverAddr.String())
		failsWith(t, err, serverAddr.String(), "no answer over QUIC (UDP)")
	})
}
