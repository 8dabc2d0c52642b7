//go:build unix

package main

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

// startTunnel returns the URL that a new `warren tunnel` listens on. It must stop cleanly.
func startTunnel(t *testing.T, args ...string) string {
	t.Helper()
	cmd := warrenCommand(t, append([]string{"tunnel"}, args...)...)
	cmd.Stderr, cmd.Cancel, cmd.WaitDelay = t.Output(), func() error { return cmd.Process.Signal(syscall.SIGTERM) }, brokertest.Patience
	stdout, err := cmd.StdoutPipe()
	brokertest.Check(t, err)
	brokertest.Check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the state says it all
		brokertest.Equal(t, "the tunnel's end", cmd.ProcessState.String(), "exit status 0")
	})
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if url, ok := strings.CutPrefix(lines.Text(), "  listen "); ok {
			return url
		}
	}
	t.Fatal("the tunnel ended without saying where to connect")
	return ""
}

func printedPin(t *testing.T, args ...string) string {
	output, err := warrenCommand(t, append([]string{"pin"}, args...)...).Output()
	brokertest.Check(t, err)
	brokertest.Equal(t, "lines", strings.Count(string(output), "\n"), 1)
	return strings.TrimSpace(string(output))
}

func expectRoundTrip(t *testing.T, url string) {
	t.Helper()
	ch := brokertest.Dial(t, url, amqp091.Config{}).Channel()
	ch.Queue("q", nil)
	ch.Send("", "q", "hello")
	brokertest.Equal(t, "bodies", brokertest.Bodies(ch.Drain("q")), []string{"hello"})
}

func TestTunnelByPin(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	pin := printedPin(t, "--data-dir", dir) // before the broker's first start
	to := "quic://" + brokertest.Start(t, warren.Config{DataDir: dir, QUIC: "127.0.0.1:0"}).Addr("quic")
	other := printedPin(t, "--data-dir", t.TempDir())
	expectRoundTrip(t, startTunnel(t, "--listen", "0", "--to", to, "--pin", other, "--pin", pin))

	for _, trust := range [][]string{{"--pin", other}, nil} {
		_, err := amqp091.Dial(startTunnel(t, append(trust, "--listen", "0", "--to", to)...))
		brokertest.Refused(t, err, 320, "pin")
	}
}

func TestTunnelPairByCertificates(t *testing.T) {
	t.Parallel()
	ca := brokertest.Certify(t, pkix.Name{CommonName: "ca"}, nil)
	files := func(c tls.Certificate) (cert, key string) {
		der, err := x509.MarshalPKCS8PrivateKey(c.PrivateKey)
		brokertest.Check(t, err)
		return brokertest.WritePEM(t, "CERTIFICATE", c.Certificate[0]), brokertest.WritePEM(t, "PRIVATE KEY", der)
	}
	caFile, _ := files(ca)
	serverCert, serverKey := files(brokertest.Certify(t, pkix.Name{CommonName: "server"}, &ca))
	clientCert, clientKey := files(brokertest.Certify(t, pkix.Name{CommonName: "client"}, &ca))
	far := startTunnel(t, "--listen", "quic://127.0.0.1:0", "--to", brokertest.Start(t, warren.Config{}).Addr("amqp"),
		"--data-dir", t.TempDir(), "--tls-cert", serverCert, "--tls-key", serverKey, "--tls-client-ca", caFile)
	near := func(args ...string) string { return startTunnel(t, append(args, "--listen", "0", "--to", far)...) }

	expectRoundTrip(t, near("--ca", caFile, "--cert", clientCert, "--key", clientKey))
	expectRoundTrip(t, near("--pin", printedPin(t, "--tls-cert", serverCert), "--cert", clientCert, "--key", clientKey))
	_, err := amqp091.Dial(near("--ca", caFile))
	brokertest.Refused(t, err, 320, "certificate required")
}

func TestTunnelFallsBackToTLS(t *testing.T) {
	t.Parallel()
	cert := brokertest.Certify(t, pkix.Name{CommonName: "server"}, nil)
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	brokertest.Check(t, err)
	certFile := brokertest.WritePEM(t, "CERTIFICATE", cert.Certificate[0])
	config := warren.Config{AMQPS: "127.0.0.1:0", TLSCert: certFile, TLSKey: brokertest.WritePEM(t, "PRIVATE KEY", key)}
	var addr string
	brokertest.Eventually(t, "a socket swallows the port's UDP", func() bool {
		addr = brokertest.Start(t, config).Addr("amqps")
		silent, err := net.ListenPacket("udp", addr)
		if err == nil {
			t.Cleanup(func() { _ = silent.Close() })
		}
		return err == nil
	})
	expectRoundTrip(t, startTunnel(t, "--listen", "0", "--to", "quic://"+addr, "--ca", certFile))
}

func TestTunnelRefusesBadFlags(t *testing.T) {
	t.Parallel()
	for args, cause := range map[string]string{
		"--listen 0 --to 127.0.0.1:1":                      "must begin with quic://",
		"--listen quic://:0 --to quic://:1":                "and not both",
		"--listen 0 --to quic://me:secret@127.0.0.1":       "the client's own URL",
		"--listen 0 --to amqps://127.0.0.1":                "an address is HOST:PORT",
		"--listen 0 --to quic://:1 --pin nonsense":         "is not a pin",
		"--listen 0 --to quic://:1 --patience 0":           "--patience must be more than 0",
		"--listen 0 --to quic://:1 --cert file":            "--key",
		"--listen 0 --to quic://:1 --ca tunnel.go":         "no PEM certificate",
		"--listen 0 --to quic://:1 --tls-client-ca file":   "need --listen quic://",
		"--listen quic://:0 --to 1 --pin any":              "need --to quic://",
		"--listen quic://:0 --to 1 --tls-client-ca a-file": "needs --tls-cert",
	} {
		output, err := warrenCommand(t, strings.Fields("tunnel "+args)...).CombinedOutput()
		if err == nil || !strings.Contains(string(output), cause) || strings.Contains(string(output), "secret") {
			t.Errorf("%s: %v, %q; want %q", args, err, output, cause)
		}
	}
}
