package quicamqp_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/quicamqp"
	"github.com/warrenmq/warren/transports"
)

// listenOnLoopback starts a listener that has no broker of its own.
func listenOnLoopback(t *testing.T, dir string, config quicamqp.ListenConfig) (*quicamqp.Listener, *quicamqp.Dialer) {
	identity, err := quicamqp.LoadIdentity(dir)
	bt.Check(t, err)
	config.Addr, config.Identity, config.Logger = "127.0.0.1:0", identity, quiet
	l, err := quicamqp.Listen(config)
	bt.Check(t, err)
	go func() { _ = l.Serve(func() *amqp.Server { return nil }) }()
	t.Cleanup(func() { bt.Check(t, l.Close()); l.Wait() })
	return l, &quicamqp.Dialer{Pins: []string{identity.Pin()}, Logger: quiet}
}

func TestRelayOverSocketsKeepsChannelsIndependent(t *testing.T) {
	t.Parallel()
	broker, err := core.Open(core.Options{Logger: quiet, MemoryLimit: 1 << 20, Log: journal.Options{Dir: t.TempDir()}})
	bt.Check(t, err)
	server := amqp.NewServer(broker, amqp.Options{Logger: quiet})
	peers, err := net.Listen("tcp", "127.0.0.1:0")
	bt.Check(t, err)
	t.Cleanup(func() { server.Close("shutdown"); bt.Check(t, errors.Join(peers.Close(), broker.Close())) })
	l, dialer := listenOnLoopback(t, t.TempDir(), quicamqp.ListenConfig{Forward: func(_ context.Context, peer transports.Peer) (net.Conn, error) {
		go func() {
			if pipe, err := peers.Accept(); err == nil {
				quicamqp.ServeRelayed(pipe, peer, server, quicamqp.NewMemory(core.DefaultMemoryLimit, nil, quiet))
			}
		}()
		return net.Dial("tcp", peers.Addr().String())
	}})
	conn := bt.Dial(t, "amqp://guest:guest@"+l.Addr().String(), amqp091.Config{Dial: dialer.Dial})
	blocked := conn.NotifyBlocked(make(chan amqp091.Blocking, 100))
	hog, stalled, free := conn.Channel(), conn.Channel(), conn.Channel()
	free.Queue("q", nil)
	bt.Check(t, hog.Tx())
	hog.Send("", "q", strings.Repeat("x", 600<<10))
	hog.Sync()

	// More than the broker parks, so that the rest fills the relay's window.
	bodies := slices.Repeat([]string{strings.Repeat("y", 10<<10)}, 145)
	stalled.Send("", "q", bodies...)
	bt.Equal(t, "blocked", bt.Receive(t, blocked).Active, true)
	for range 20 {
		bt.Equal(t, "messages", free.Inspect("q").Messages, 0)
	}
	bt.Check(t, hog.TxRollback())
	stalled.Sync()
	bt.Equal(t, "bodies", bt.Bodies(free.Drain("q")), bodies)
	bt.Check(t, conn.Close())
}

func TestClientHearsWhyItsRelayEnds(t *testing.T) {
	simulate(t, setup{conditions: clean, role: follower}, func(t *testing.T, w *world) {
		b, _, _ := w.logIn()
		bt.Check(t, (<-w.pipes).Close())
		b.expectEnd(3, "the cluster's leader was lost")

		server := w.server
		defer func() { w.server = server }()
		w.server = nil
		r := w.dialRaw()
		r.SendBytes([]byte(wire.ProtocolHeader))
		_, err := r.ReadFrame()
		failsWith(t, err, "the broker is not ready")
	})
	noLeader := func(context.Context, transports.Peer) (net.Conn, error) { return nil, errors.New("no majority") }
	simulate(t, setup{conditions: clean, role: follower, listen: quicamqp.ListenConfig{Forward: noLeader}}, func(t *testing.T, w *world) {
		r := w.dialRaw()
		r.SendBytes([]byte(wire.ProtocolHeader))
		_, err := r.ReadFrame()
		failsWith(t, err, "the broker is not ready: no majority")
	})
}

func TestForwardMayLeaveAConnectionHere(t *testing.T) {
	here := func(context.Context, transports.Peer) (net.Conn, error) { return nil, nil }
	simulate(t, setup{conditions: clean, listen: quicamqp.ListenConfig{Forward: here}}, func(t *testing.T, w *world) {
		transfer(t, w.dial(), 2, 10, 0, nil)
	})
}

func TestMessagesOfALostClientAreRequeued(t *testing.T) {
	for name, lose := range map[string]func(*world, bare){
		"the client breaks off": func(_ *world, b bare) { _ = b.CloseWithError(9, "gone") },
		"the follower dies":     func(w *world, _ bare) { _ = (<-w.pipes).Close() },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, setup{conditions: clean, role: follower}, func(t *testing.T, w *world) {
				direct := w.direct()
				direct.Queue("q", nil)
				direct.Send("", "q", "m")
				b, _, one := w.logIn()
				one.Send(1, wire.BasicConsume{Queue: "q"})
				time.Sleep(time.Second)
				bt.Equal(t, "messages", direct.Inspect("q").Messages, 0)
				lose(w, b)
				time.Sleep(time.Second)
				bt.Equal(t, "messages", direct.Inspect("q").Messages, 1)
			})
		})
	}
}

func TestFallbackTakesConnectionsOverTLS(t *testing.T) {
	t.Parallel()
	l, dialer := listenOnLoopback(t, t.TempDir(), quicamqp.ListenConfig{Fallback: func(conn net.Conn, peer transports.Peer) {
		_, _ = io.WriteString(conn, peer.Transport)
		_ = conn.Close()
	}})
	dialer.On(newLink(0, conditions{loss: 1}))
	dialer.NoFallback, dialer.Timeout = false, 4*time.Second
	conn, err := dialer.DialContext(t.Context(), l.Addr().String())
	bt.Check(t, err)
	text, err := io.ReadAll(conn)
	bt.Check(t, errors.Join(err, conn.Close()))
	bt.Equal(t, "transport", string(text), "tls")
}

func TestAdoptedIdentityIsPresentedAndKept(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first, trustsFirst := listenOnLoopback(t, t.TempDir(), quicamqp.ListenConfig{})
	second, trustsOld := listenOnLoopback(t, dir, quicamqp.ListenConfig{})
	resetKey := func() string {
		text, err := os.ReadFile(filepath.Join(dir, "quic-identity.pem"))
		bt.Check(t, err)
		return strings.Split(string(text), "RESET KEY-----")[1]
	}
	before := resetKey()
	failsWith(t, second.Adopt([]byte("damaged")), "replace the QUIC identity")
	bt.Check(t, second.Adopt(first.Identity()))
	bt.Equal(t, "identity", second.Identity(), first.Identity())
	bt.Equal(t, "reset key", resetKey(), before)
	bt.Equal(t, "reset key is shared", strings.Contains(string(first.Identity()), "RESET"), false)

	conn, err := trustsFirst.Dial("", second.Addr().String())
	bt.Check(t, err)
	bt.Check(t, conn.Close())
	_, err = trustsOld.Dial("", second.Addr().String())
	failsWith(t, err, "matches no pin")
	kept, err := quicamqp.LoadIdentity(dir)
	bt.Check(t, err)
	bt.Equal(t, "pin", kept.Pin(), trustsFirst.Pins[0])
}
