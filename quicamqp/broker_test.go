package quicamqp_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/quicamqp"
)

// start runs a whole broker on real sockets.
func start(t *testing.T, config warren.Config) (*bt.Broker, *quicamqp.Identity) {
	t.Parallel()
	config.QUIC = "0"
	b := bt.Start(t, config)
	identity, err := quicamqp.LoadIdentity(b.Config.DataDir)
	bt.Check(t, err)
	return b, identity
}

func roundTrip(t *testing.T, b *bt.Broker, config amqp091.Config) {
	t.Helper()
	conn := bt.Dial(t, "amqp://guest:guest@"+b.Addr("quic"), config)
	ch, bodies := conn.Channel(), []string{"small", strings.Repeat("large", 600<<10)}
	ch.Queue("q", nil)
	ch.Send("", "q", bodies...)
	ch.Sync()
	bt.Equal(t, "bodies", bt.Bodies(conn.Channel().Drain("q")), bodies)
	bt.Check(t, conn.Close())
}

func roots(cert *x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(cert)
	return pool
}

func TestPinHoldsAcrossARestart(t *testing.T) {
	b, identity := start(t, warren.Config{})
	other := quicamqp.Pin(bt.Certify(t, pkix.Name{}, nil).Leaf)
	config := amqp091.Config{Dial: (&quicamqp.Dialer{Pins: []string{other, identity.Pin()}, NoFallback: true}).Dial}
	roundTrip(t, b, config)
	open := bt.Dial(t, "amqp://guest:guest@"+b.Addr("quic"), config)
	open.Channel()
	b.Restart()
	open.ExpectClose(320, "shutdown")
	roundTrip(t, b, config)
}

func TestUntrustedServerIsRefused(t *testing.T) {
	b, identity := start(t, warren.Config{})
	other := bt.Certify(t, pkix.Name{}, nil).Leaf
	for text, dialer := range map[string]*quicamqp.Dialer{
		"matches no pin":             {Pins: []string{quicamqp.Pin(other)}},
		"`warren pin` on the server": {},
		"unknown authority":          {RootCAs: roots(other), Pins: []string{quicamqp.Pin(other)}},
	} {
		_, err := dialer.Dial("", b.Addr("quic"))
		failsWith(t, err, text, "over QUIC: ", identity.Pin())
		bt.Equal(t, "ErrUntrusted", errors.Is(err, quicamqp.ErrUntrusted), true)
	}
	_, err := (&quicamqp.Dialer{Pins: []string{"abc"}}).Dial("", b.Addr("quic"))
	failsWith(t, err, `"abc" is not a pin`)
}

func TestBlockedUDPFallsBackWithTheSameTrust(t *testing.T) {
	b, identity := start(t, warren.Config{})
	var log bytes.Buffer
	blocked := func(pin string) *quicamqp.Dialer {
		d := (&quicamqp.Dialer{Pins: []string{pin}, Timeout: 4 * time.Second, Logger: slog.New(slog.NewTextHandler(&log, nil))}).On(newLink(0, conditions{loss: 1}))
		d.NoFallback = false
		return d
	}
	refused := make(chan error)
	wrong := blocked(quicamqp.Pin(bt.Certify(t, pkix.Name{}, nil).Leaf))
	go func() { _, err := wrong.Dial("", b.Addr("quic")); refused <- err }()
	roundTrip(t, b, amqp091.Config{Dial: blocked(identity.Pin()).Dial})
	failsWith(t, <-refused, "no answer over QUIC", "TLS over TCP", "matches no pin")
	bt.Equal(t, "warnings", strings.Count(log.String(), "falling back to TLS over TCP"), 1)
}

func TestGivenCertificatesAreUsed(t *testing.T) {
	ca := bt.Certify(t, pkix.Name{CommonName: "ca"}, nil)
	server, client := bt.Certify(t, pkix.Name{CommonName: "server"}, &ca), bt.Certify(t, pkix.Name{CommonName: "guest"}, &ca)
	key, err := x509.MarshalPKCS8PrivateKey(server.PrivateKey)
	bt.Check(t, err)
	b, _ := start(t, warren.Config{
		HTTPS: "0", TLSCert: bt.WritePEM(t, "CERTIFICATE", server.Leaf.Raw), TLSKey: bt.WritePEM(t, "PRIVATE KEY", key),
		TLSClientCA: bt.WritePEM(t, "CERTIFICATE", ca.Leaf.Raw),
	})
	dialer := &quicamqp.Dialer{RootCAs: roots(ca.Leaf), NoFallback: true}
	_, err = amqp091.DialConfig("amqp://"+b.Addr("quic"), amqp091.Config{Dial: dialer.Dial})
	failsWith(t, err, "certificate required")
	dialer.Certificates = []tls.Certificate{client}
	roundTrip(t, b, amqp091.Config{Dial: dialer.Dial, SASL: []amqp091.Authentication{&amqp091.ExternalAuth{}}})

	web := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: dialer.RootCAs, Certificates: dialer.Certificates}, DisableKeepAlives: true}
	resp, err := (&http.Client{Transport: web}).Get("https://" + b.Addr("https") + "/readyz")
	bt.Check(t, err)
	bt.Check(t, resp.Body.Close())
	_, port, _ := net.SplitHostPort(b.Addr("quic"))
	bt.Equal(t, "Alt-Svc", resp.Header.Get("Alt-Svc"), `h3=":`+port+`"`)
}

func TestHTTP3SharesThePort(t *testing.T) {
	b, identity := start(t, warren.Config{HTTP: "0"})
	transport := &http3.Transport{TLSClientConfig: &tls.Config{RootCAs: roots(identity.Certificate.Leaf)}}
	defer func() { bt.Check(t, transport.Close()) }()
	call := func(method, path, host, body string) (int, string) {
		req, err := http.NewRequest(method, "https://guest:guest@"+b.Addr("quic")+path, strings.NewReader(body))
		bt.Check(t, err)
		req.Host = host
		resp, err := (&http.Client{Transport: transport}).Do(req)
		bt.Check(t, err)
		text, err := io.ReadAll(resp.Body)
		bt.Check(t, errors.Join(err, resp.Body.Close()))
		return resp.StatusCode, string(text)
	}
	ch := b.Channel()
	ch.Queue("q", nil)
	if status, text := call("POST", "/v1/queues/q/messages", "localhost", "hello"); status/100 != 2 {
		t.Fatalf("publishing: %d %s", status, text)
	}
	bt.Equal(t, "body", string(ch.Take("q").Body), "hello")
	status, _ := call("POST", "/v1/queues/q/messages", "broker.example", "hello")
	bt.Equal(t, "status for guest under another name", status, http.StatusUnauthorized)
	_, text := call("GET", "/readyz", "localhost", "")
	bt.Equal(t, "readyz", text, "ok\n")
}

func TestIdentityIsMadeOnceAndNeverReplaced(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	pins := make([]string, 4)
	var loading sync.WaitGroup
	for i := range pins {
		loading.Go(func() {
			identity, err := quicamqp.LoadIdentity(dir)
			if err != nil {
				t.Error(err)
				return
			}
			pins[i] = identity.Pin()
		})
	}
	loading.Wait()
	bt.Equal(t, "pins", pins[1:], pins[:3])

	path := filepath.Join(dir, "quic-identity.pem")
	bt.Check(t, os.WriteFile(path, []byte("damaged"), 0o600))
	_, err := quicamqp.LoadIdentity(dir)
	failsWith(t, err, path)
}

func TestMemoryLimitReachesQUIC(t *testing.T) {
	b, identity := start(t, warren.Config{HTTP: "0", MemoryLimit: 16 << 20})
	conn, err := quic.DialAddr(t.Context(), b.Addr("quic"),
		&tls.Config{RootCAs: roots(identity.Certificate.Leaf), NextProtos: []string{http3.NextProtoH3}}, nil)
	bt.Check(t, err)
	for range 200 { // requests that never get past their first byte
		if stream, err := conn.OpenStream(); err == nil {
			_, _ = stream.Write([]byte{1}) // the last may meet the end
		}
	}
	bare{conn, t}.expectEnd(0x107, "over 4 MiB")
}
