//go:build linux

package faults

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go/http3"
	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/quicamqp"
	"github.com/warrenmq/warren/stomp"
)

// throughFollower repeats use if it fails while the leader changes, as on a busy machine it may.
func (w *world) throughFollower(t *testing.T, use func(follower *node) error) {
	t.Helper()
	w.t = t
	for {
		follower := w.except(w.settle())[0]
		term := status(w.nodes...).Term
		err := use(follower)
		if w.settle(); err == nil {
			return
		} else if status(w.nodes...).Term == term {
			t.Fatal(err)
		}
	}
}

// echoAMQP sends itself a message that takes several frames.
func echoAMQP(url string, config amqp091.Config) error {
	conn, err := amqp091.DialConfig(url, config)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	body := strings.Repeat("0123456789", 50_000)
	q, err1 := ch.QueueDeclare("", false, true, true, false, nil)
	deliveries, err2 := ch.Consume(q.Name, "", true, false, false, false, nil)
	if err := errors.Join(err1, err2, ch.Publish("", q.Name, false, false, persistent([]byte(body)))); err != nil {
		return err
	}
	if string((<-deliveries).Body) != body {
		return errors.New("the message did not come back")
	}
	return nil
}

// expect reads until text has come.
func expect(r *bufio.Reader, text string) error {
	var got strings.Builder
	for !strings.HasSuffix(got.String(), text) {
		b, err := r.ReadByte()
		if got.WriteByte(b); err != nil {
			return errors.New("no " + text + " in " + got.String() + ": " + err.Error())
		}
	}
	return nil
}

// talkSTOMP ends with a mistake, to see the broker's last words.
func talkSTOMP(conn net.Conn) error {
	defer func() { _ = conn.Close() }()
	r, err := bufio.NewReader(conn), conn.SetDeadline(time.Now().Add(*patience))
	for _, turn := range [][2]string{
		{"CONNECT\naccept-version:1.2\nhost:/\nlogin:guest\npasscode:guest\n\n\x00", "CONNECTED"},
		{"SUBSCRIBE\nid:1\ndestination:/topic/talk\nreceipt:r\n\n\x00", "RECEIPT"},
		{"SEND\ndestination:/topic/talk\n\nhello\x00", "\n\nhello"},
		{"SEND\n\n\x00", "ERROR"},
	} {
		if err == nil {
			_, err = io.WriteString(conn, turn[0])
		}
		if err == nil {
			err = expect(r, turn[1])
		}
	}
	return err
}

// dialAs claims another address by the PROXY protocol.
func dialAs(client string) func(_, addr string) (net.Conn, error) {
	return func(network, addr string) (net.Conn, error) {
		conn, err := net.Dial(network, addr)
		if err == nil {
			_, err = io.WriteString(conn, "PROXY TCP4 "+client+" 127.0.0.1 4000 5672\r\n")
		}
		return conn, err
	}
}

func pinOf(n *node) string {
	conn, err := tls.Dial("tcp", n.quic, &tls.Config{InsecureSkipVerify: true}) // to learn the key
	if err != nil {
		return ""
	}
	defer func() { _ = conn.Close() }()
	return quicamqp.Pin(conn.ConnectionState().PeerCertificates[0])
}

func TestProtocolsThroughAFollower(t *testing.T) {
	t.Parallel()
	w := startWorld(t, 3, nil, "--trusted-proxy", "127.0.0.1/32")
	run := func(name string, use func(*testing.T, *node) error) {
		t.Run(name, func(t *testing.T) { w.throughFollower(t, func(n *node) error { return use(t, n) }) })
	}
	run("AMQP", func(_ *testing.T, n *node) error { return echoAMQP(n.url(), amqp091.Config{}) })
	run("guest is only local", func(t *testing.T, n *node) error {
		if err := echoAMQP(n.url(), amqp091.Config{Dial: dialAs("192.0.2.7")}); err == nil {
			t.Error("a remote guest was let in")
		} else if !strings.Contains(err.Error(), "--allow-guest") {
			return err
		}
		remote := caller{t: t, host: n.host}.with("X-Forwarded-For", "192.0.2.7")
		brokertest.Equal(t, "status", remote.status("PUT", "/v1/queues/q"), http.StatusUnauthorized)
		return echoAMQP(n.url(), amqp091.Config{Dial: dialAs("127.0.0.1")})
	})
	run("STOMP", func(t *testing.T, n *node) error {
		conn, err := net.Dial("tcp", n.stomp)
		brokertest.Check(t, err)
		return talkSTOMP(conn)
	})
	run("WebSocket", func(t *testing.T, n *node) error {
		conn, err := net.Dial("tcp", n.http)
		brokertest.Check(t, err)
		if conn, err = stomp.WebSocket.Client(t.Context(), conn, "ws://"+n.http+"/ws", nil); err != nil {
			return err
		}
		return talkSTOMP(conn)
	})
	run("long poll", func(t *testing.T, n *node) error {
		c := caller{t: t, host: n.host}
		c.do("PUT", "/v1/queues/polled", "")
		c.send("/v1/queues/polled/messages?delay=200ms", "awaited")
		brokertest.Equal(t, "received", bodies(c.receive("polled", "")), []string{"awaited"})
		return nil
	})
	run("event stream", func(t *testing.T, n *node) error {
		c := caller{t: t, host: n.host}
		events := c.open("GET", "/v1/exchanges/amq.topic/events", "")
		c.do("POST", "/v1/exchanges/amq.topic/messages?key=news&mandatory=false", "streamed")
		defer time.AfterFunc(*patience, func() { _ = events.Body.Close() }).Stop()
		return expect(bufio.NewReader(events.Body), `"body":"streamed"`)
	})
	run("HTTP/3", func(t *testing.T, n *node) error {
		transport := &http3.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
		defer func() { _ = transport.Close() }()
		answer, err := (&http.Client{Transport: transport}).Get("https://guest:guest@" + n.quic + "/v1/queues/polled")
		if err != nil {
			return err
		}
		defer func() { _ = answer.Body.Close() }()
		return expect(bufio.NewReader(answer.Body), `"name":"polled"`)
	})

	w.t = t
	pin := pinOf(w.settle())
	for range 2 {
		for _, n := range w.nodes {
			await(t, n.name+" has the first leader's key", func() bool { return pinOf(n) == pin })
		}
		w.throughFollower(t, func(n *node) error {
			dialer := &quicamqp.Dialer{Pins: []string{pin}, NoFallback: true, Timeout: *patience}
			return echoAMQP("amqp://guest:guest@"+n.quic, amqp091.Config{Dial: dialer.Dial})
		})
		w.failOver()
	}
}

func TestCertificateIdentifiesThroughAFollower(t *testing.T) {
	t.Parallel()
	ca := brokertest.Certify(t, pkix.Name{CommonName: "authority"}, nil)
	server := brokertest.Certify(t, pkix.Name{CommonName: "broker"}, &ca)
	key, err := x509.MarshalPKCS8PrivateKey(server.PrivateKey)
	brokertest.Check(t, err)
	w := newWorld(t, 3, nil)
	w.flags = []string{
		"--tls-cert", brokertest.WritePEM(t, "CERTIFICATE", server.Leaf.Raw), "--tls-key", brokertest.WritePEM(t, "PRIVATE KEY", key),
		"--tls-client-ca", brokertest.WritePEM(t, "CERTIFICATE", ca.Leaf.Raw), "--stomps", "off", "--https", "off",
		"--default-user", "ada", "--default-pass", "unused",
	}
	for _, n := range w.nodes {
		w.startWith(n, "--amqps", n.amqps)
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca.Leaf)
	login := func(n *node, name string) error {
		cert := brokertest.Certify(t, pkix.Name{CommonName: name}, &ca)
		return echoAMQP("amqps://"+n.amqps, amqp091.Config{
			SASL:            []amqp091.Authentication{&amqp091.ExternalAuth{}},
			TLSClientConfig: &tls.Config{Certificates: []tls.Certificate{cert}, RootCAs: roots, ServerName: "127.0.0.1"},
		})
	}
	w.throughFollower(t, func(n *node) error {
		if login(n, "nobody") == nil {
			t.Error("a certificate that names no user was let in")
		}
		return login(n, "ada")
	})
}
