package tunnel

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/quicamqp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var quiet = slog.New(slog.DiscardHandler)

func newIdentity(t *testing.T) *quicamqp.Identity {
	identity, err := quicamqp.LoadIdentity(t.TempDir())
	brokertest.Check(t, err)
	return identity
}

func startFar(t *testing.T, identity *quicamqp.Identity, to ...string) *Tunnel {
	far, err := Far(quicamqp.ListenConfig{Addr: "127.0.0.1:0", Identity: identity, Logger: quiet}, to)
	brokertest.Check(t, err)
	t.Cleanup(func() { brokertest.Check(t, far.Close()) })
	return far
}

func startNear(t *testing.T, pin string, to ...string) *Tunnel {
	dialer := &quicamqp.Dialer{Pins: []string{pin}, NoFallback: true, Logger: quiet}
	near, err := Near(NearConfig{Listen: "127.0.0.1:0", To: to, Dialer: dialer, Logger: quiet})
	brokertest.Check(t, err)
	t.Cleanup(func() { brokertest.Check(t, near.Close()) })
	return near
}

// pair is both ends of a tunnel in front of a broker's TCP port.
type pair struct {
	broker    *brokertest.Broker
	near, far *Tunnel
}

func startPair(t *testing.T) pair {
	t.Parallel()
	broker, identity := brokertest.Start(t, warren.Config{}), newIdentity(t)
	far := startFar(t, identity, broker.Addr("amqp"))
	return pair{broker, startNear(t, identity.Pin(), far.Addr()), far}
}

func dial(t *testing.T, near *Tunnel) *brokertest.Conn {
	return brokertest.Dial(t, "amqp://"+near.Addr(), amqp091.Config{})
}

func dialRaw(t *testing.T, near *Tunnel) *brokertest.Raw {
	conn, err := net.Dial("tcp", near.Addr())
	brokertest.Check(t, err)
	return brokertest.NewRaw(t, conn)
}

// refusing is where nothing can listen.
const refusing = "127.0.0.1:0"

func TestEachChannelKeepsItsOrderUpToClose(t *testing.T) {
	p := startPair(t)
	conn := dial(t, p.near)
	bodies := []string{strings.Repeat("large", 100_000)}
	for n := range 300 {
		bodies = append(bodies, fmt.Sprint(n))
	}
	queues := []string{"a", "b", "c", "d"}
	for _, queue := range queues {
		ch := conn.Channel()
		ch.Queue(queue, nil)
		ch.Send("", queue, bodies...)
	}
	brokertest.Check(t, conn.Close())

	conn = dial(t, p.near)
	for _, queue := range queues {
		got := brokertest.ReceiveN(t, conn.Channel().Subscribe(queue, "", nil), len(bodies))
		brokertest.Equal(t, queue, brokertest.Bodies(got), bodies)
	}
}

func TestWhatAClientSentBeforeItVanishedArrives(t *testing.T) {
	p := startPair(t)
	direct := p.broker.Channel()
	direct.Queue("q", nil)
	client := dialRaw(t, p.near)
	client.Handshake(brokertest.Login{})
	client.OpenChannel(1)
	for range 500 {
		client.Publish(1, wire.BasicPublish{RoutingKey: "q"}, nil, strings.Repeat("x", 1000))
	}
	brokertest.Check(t, client.Close())
	brokertest.Eventually(t, "all are queued", func() bool { return direct.Inspect("q").Messages == 500 })
}

func TestClosingAnEndRequeuesAndTellsTheClient(t *testing.T) {
	for _, end := range []string{"near", "far"} {
		t.Run(end, func(t *testing.T) {
			p := startPair(t)
			direct := p.broker.Channel()
			direct.Queue("q", nil)
			direct.Send("", "q", "job")
			direct.Sync()
			conn := dial(t, p.near)
			closed := conn.NotifyClose(make(chan *amqp091.Error, 1))
			conn.Channel().Take("q")
			brokertest.Check(t, map[string]*Tunnel{"near": p.near, "far": p.far}[end].Close())
			if brokertest.Receive(t, closed) == nil {
				t.Error("the connection ended without an error")
			}
			brokertest.Eventually(t, "the job is back", func() bool { return direct.Inspect("q").Messages == 1 })
		})
	}
}

func TestTheBrokersLastWordsArrive(t *testing.T) {
	p := startPair(t)
	conn := dial(t, p.near)
	conn.Channel()
	brokertest.Check(t, p.broker.Close())
	conn.ExpectClose(320, "")
}

func TestFailoverAtBothEnds(t *testing.T) {
	broker, identity := brokertest.Start(t, warren.Config{}), newIdentity(t)
	stranger, far := startFar(t, newIdentity(t), refusing), startFar(t, identity, refusing, broker.Addr("amqp"))
	near := startNear(t, identity.Pin(), stranger.Addr(), far.Addr())
	dial(t, near).Channel().Queue("q", nil)
	brokertest.Equal(t, "where the next client starts", []int64{near.preferred.Load(), far.preferred.Load()}, []int64{1, 1})
}

func TestTheClientIsToldTheCause(t *testing.T) {
	identity := newIdentity(t)
	far := startFar(t, identity, refusing)
	for cause, near := range map[string]*Tunnel{
		"pin":                  startNear(t, newIdentity(t).Pin(), far.Addr()),
		"dial tcp " + refusing: startNear(t, identity.Pin(), far.Addr()),
	} {
		client := dialRaw(t, near)
		client.SendBytes([]byte(wire.ProtocolHeader))
		client.ExpectClose(wire.ConnectionForced, cause)
	}
}

func TestTheFarEndAlsoTakesTLS(t *testing.T) {
	broker, identity := brokertest.Start(t, warren.Config{}), newIdentity(t)
	far := startFar(t, identity, broker.Addr("amqp"))
	var presented *x509.Certificate
	config := &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
		presented = s.PeerCertificates[0]
		return nil
	}}
	brokertest.Dial(t, "amqps://"+far.Addr(), amqp091.Config{TLSClientConfig: config}).Channel().Queue("q", nil)
	brokertest.Equal(t, "certificate", presented.Raw, identity.Certificate.Certificate[0])
}

func TestAnotherProtocolIsAnsweredWithTheHeader(t *testing.T) {
	client := dialRaw(t, startPair(t).near)
	client.SendBytes([]byte("PROXY TCP4 127.0.0.1 127.0.0.1 1 2\r\n" + wire.ProtocolHeader))
	answer, err := io.ReadAll(client)
	brokertest.Check(t, err)
	brokertest.Equal(t, "answer", string(answer), wire.ProtocolHeader)
}
