package quicamqp_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/internal/crashfs"
	"github.com/warrenmq/warren/quicamqp"
	"github.com/warrenmq/warren/transports"
)

func TestMain(m *testing.M) { bt.RunWithoutLeaks(m) }

var (
	quiet    = slog.New(slog.DiscardHandler)
	errDisk  = errors.New("the disk has failed")
	noSpares = quicamqp.ListenConfig{NoSpareCopies: true}
)

// role is what the listener is to the broker.
type role string

const (
	own      role = "" // a part of it
	farEnd   role = "far end"
	follower role = "follower"
)

// setup is what a test varies.
type setup struct {
	conditions
	seed   uint64
	role   role
	listen quicamqp.ListenConfig
	core   core.Options
	// memoryLimit is the broker's, as QUIC is told it.
	memoryLimit int64
}

// world is a broker behind a simulated link.
type world struct {
	*link
	t        *testing.T
	role     role
	disk     *crashfs.FS
	broker   *core.Broker
	memory   *quicamqp.Memory // of the broker's node
	pipes    chan net.Conn    // the leader's ends of relays
	server   *amqp.Server
	listener *quicamqp.Listener
	config   quicamqp.ListenConfig
	dialer   *quicamqp.Dialer
}

// simulate runs a test on a fake clock.
func simulate(t *testing.T, s setup, test func(*testing.T, *world)) {
	t.Helper()
	identity, err := quicamqp.LoadIdentity(t.TempDir())
	bt.Check(t, err)
	if s.role == follower {
		// yamux pools its timers, and those of one fake clock must not meet another.
		emptyPools := func() { runtime.GC(); runtime.GC() }
		emptyPools()
		defer emptyPools()
	}
	synctest.Test(t, func(t *testing.T) {
		disk := crashfs.New()
		s.core.Logger, s.core.Log = quiet, journal.Options{Dir: "data", FS: disk, SegmentBytes: 1 << 20}
		broker, err := core.Open(s.core)
		bt.Check(t, err)
		w := &world{link: newLink(s.seed, s.conditions), t: t, role: s.role, disk: disk, server: amqp.NewServer(broker, amqp.Options{Logger: quiet}), config: s.listen}
		w.config.Identity, w.config.Logger = identity, quiet
		w.broker, w.pipes = broker, make(chan net.Conn, 100)
		w.memory = quicamqp.NewMemory(cmp.Or(s.memoryLimit, core.DefaultMemoryLimit), func() *core.Broker { return broker }, quiet)
		w.dialer = (&quicamqp.Dialer{Pins: []string{identity.Pin()}, Logger: quiet}).On(w.link)
		t.Cleanup(func() {
			w.server.Close("shutdown")
			bt.Check(t, w.listener.Close())
			w.listener.Wait()
			if err := broker.Close(); !errors.Is(err, errDisk) {
				bt.Check(t, err)
			}
			time.Sleep(2 * quicamqp.LeastIdleTimeout) // for clients that did not hear of it
		})
		w.listen(w.serverSocket(), s.role)
		test(t, w)
	})
}

// eachServer runs a test against a listener in each role.
func eachServer(t *testing.T, s setup, test func(*testing.T, *world)) {
	eachBroker(t, s, test)
	s.role = farEnd
	t.Run("far end", func(t *testing.T) { simulate(t, s, test) })
}

// eachBroker leaves out the role in which the broker sees only one stream.
func eachBroker(t *testing.T, s setup, test func(*testing.T, *world)) {
	for name, role := range map[string]role{"broker": own, "follower": follower} {
		s.role = role
		t.Run(name, func(t *testing.T) { simulate(t, s, test) })
	}
}

func (w *world) listen(socket net.PacketConn, role role) {
	config := w.config
	if role == own {
		config.Memory = w.memory
	} else if role == follower && config.Forward == nil {
		config.Forward = w.relay
	}
	listener, err := quicamqp.ListenOn(socket, config)
	bt.Check(w.t, err)
	if w.listener = listener; role == farEnd {
		go func() { _ = listener.ServeMerged(w.forward) }()
	} else {
		go func() { _ = listener.Serve(func() *amqp.Server { return w.server }) }()
	}
}

func (w *world) relay(_ context.Context, peer transports.Peer) (net.Conn, error) {
	near, far := net.Pipe()
	w.pipes <- far
	go quicamqp.ServeRelayed(far, peer, w.server, w.memory)
	return near, nil
}

func (w *world) pipe() net.Conn {
	client, server := net.Pipe()
	go w.server.Serve(server, transports.Peer{Remote: serverAddr, Transport: "tcp"})
	return client
}

func (w *world) forward(client net.Conn, _ transports.Peer) {
	broker := w.pipe()
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(broker, client); _ = broker.Close() })
	copying.Go(func() { _, _ = io.Copy(client, broker); _ = client.Close() })
	copying.Wait()
}

// unwaited closes in the background: amqp091 holds a mutex meanwhile, and a
// goroutine that waits for a mutex stops the fake clock.
type unwaited struct{ net.Conn }

func (c unwaited) Close() error {
	go func() { _ = c.Conn.Close() }()
	return nil
}

func (w *world) connect(dial func(network, addr string) (net.Conn, error)) *bt.Conn {
	w.t.Helper()
	return bt.Dial(w.t, "amqp://guest:guest@"+serverAddr.String(), amqp091.Config{Dial: dial})
}

// dial connects over the link, and direct beside it.
func (w *world) dial() *bt.Conn {
	w.t.Helper()
	return w.connect(func(network, addr string) (net.Conn, error) {
		conn, err := w.dialer.Dial(network, addr)
		return unwaited{conn}, err
	})
}

func (w *world) direct() *bt.Channel {
	w.t.Helper()
	return w.connect(func(_, _ string) (net.Conn, error) { return w.pipe(), nil }).Channel()
}

func (w *world) dialRaw() *bt.Raw {
	w.t.Helper()
	conn, err := w.dialer.DialContext(w.t.Context(), serverAddr.String())
	bt.Check(w.t, err)
	return bt.NewRaw(w.t, conn)
}

// numbered returns n bodies of many sizes, a few larger than a packet.
func numbered(n int) (bodies []string) {
	for i := range n {
		padding := i % 200
		if i%50 == 49 {
			padding = 5000
		}
		bodies = append(bodies, strconv.Itoa(i)+strings.Repeat(".", padding))
	}
	return bodies
}

func consume(t *testing.T, ch *bt.Channel, queue string) <-chan amqp091.Delivery {
	t.Helper()
	deliveries, err := ch.Consume(queue, "", true, false, false, false, nil)
	bt.Check(t, err)
	return deliveries
}

func failsWith(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got error %v, want one with %q", err, text)
		}
	}
}
