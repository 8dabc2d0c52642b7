package amqp_test

import (
	"bytes"
	"net"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

const forced = "CONNECTION_FORCED - broker forced connection closure with reason 'shutdown'"

func TestShutdownTellsEveryClient(t *testing.T) {
	b := start(t)
	stock, open, loggingIn := b.Dial(), b.Raw(), b.DialRaw()
	loggingIn.Greet()
	closed := make(chan error, 1)
	go func() { closed <- b.Close() }()
	stock.ExpectClose(320, forced)
	for _, r := range []*bt.Raw{open, loggingIn} {
		r.ExpectClose(320, forced)
		bt.Check(t, r.Close())
	}
	bt.Check(t, bt.Receive(t, closed))
}

// It would end in a deadlock of the fake clock's goroutines if the server kept waiting.
func TestShutdownDoesNotWaitForeverOnClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPiped(t, core.Options{})
		silent, _ := p.dial()
		deaf, _ := p.connect(bt.Login{})
		deaf.Send(1, wire.BasicQos{})
		mute, _ := p.connect(bt.Login{})
		go p.Close("shutdown")
		bt.Equal(t, "text", bt.Next[*wire.ConnectionClose](mute, 0).ReplyText, forced)
		p.Close("shutdown")
		late, _ := p.dial()
		for _, r := range []*bt.Raw{silent, deaf, mute, late} {
			r.ExpectEOF()
		}
	})
}

// Closing a socket that has unread input resets it, and the client may lose the reason.
func TestCloseDoesNotResetUnderUnreadData(t *testing.T) {
	b := start(t)
	flood := bytes.Repeat(published(1, toQ, nil, noise(1000)), 500)
	for name, c := range map[string]struct {
		cause []byte
		code  wire.ReplyCode
	}{
		"bad method": {bt.Frames(1, wire.ChannelOpen{}), 504},
		"bad frame":  {frame(9, 0, ""), 501},
	} {
		t.Run(name, func(t *testing.T) {
			r := b.For(t).Raw()
			r.SendBytes(c.cause, flood)
			r.ExpectClose(c.code, "")
		})
	}
	t.Run("the client's close", func(t *testing.T) {
		r := b.For(t).Raw()
		r.SendBytes(bt.Frames(0, wire.ConnectionClose{}), flood)
		r.Expect(0, wire.ConnectionCloseOk{})
		r.ExpectEOF()
	})
	t.Run("bad login", func(t *testing.T) {
		r := b.For(t).DialRaw()
		r.SendBytes(bt.Plain("guest", "wrong").Bytes(), flood)
		bt.Next[*wire.ConnectionStart](r, 0)
		r.ExpectClose(403, "")
	})
}

func TestCrossingConnectionCloses(t *testing.T) {
	r := start(t).Raw()
	r.SendBytes(bt.Frames(1, wire.ChannelOpen{}), bt.Frames(0, wire.ConnectionClose{}))
	bt.Next[*wire.ConnectionClose](r, 0)
	r.Expect(0, wire.ConnectionCloseOk{})
	r.ExpectEOF()
}

func TestPublishesBeforeAHalfCloseAreKept(t *testing.T) {
	b := start(t)
	r := b.Raw()
	declare(r, 1, "q")
	r.SendBytes(bytes.Repeat(published(1, toQ, persistent, "m"), 5000))
	bt.Check(t, r.Conn.(*net.TCPConn).CloseWrite())
	r.ExpectEOF()
	hasReady(t, b.Channel(), "q", 5000)
}

func TestChurnLeavesNoGoroutine(t *testing.T) {
	b := bt.Start(t, warren.Config{})
	baseline := goleak.IgnoreCurrent()
	endings := [][]byte{
		nil,
		bt.Frames(0, wire.ConnectionClose{}),
		bt.Frames(1, wire.ChannelOpen{}),
		bt.Frames(1, wire.BasicGet{Queue: "none"}),
		published(1, toQ, nil, "cut")[:30],
		frame(9, 0, ""),
	}
	login := bt.Login{Tune: wire.ConnectionTuneOk{Heartbeat: 60}}
	for i, queue := range numbers(120) {
		early := b.DialRaw()
		early.SendBytes(login.Bytes()[:i])
		bt.Check(t, early.Close())

		r := b.DialRaw()
		r.Handshake(login)
		r.OpenChannel(1)
		r.Send(1, wire.QueueDeclare{Queue: queue, AutoDelete: true, NoWait: true}, wire.BasicConsume{Queue: queue, NoWait: true})
		r.Publish(1, wire.BasicPublish{RoutingKey: queue}, nil, "m")
		bt.Next[*wire.BasicDeliver](r, 1)
		r.SendBytes(endings[i%len(endings)])
		bt.Check(t, r.Close())
	}
	bt.Eventually(t, "the goroutines are gone", func() bool { return goleak.Find(baseline) == nil })
	absent(t, b.Dial(), "queue", numbers(120)...)
}
