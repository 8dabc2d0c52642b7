package transports

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
)

var loopbackProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}

const (
	proxyV1        = "PROXY TCP4 192.0.2.7 192.0.2.1 4000 5672\r\n"
	proxySignature = "\r\n\r\n\x00\r\nQUIT\n"
	proxyAddresses = "\x11\x00\x0c\xc0\x00\x02\x07\xc0\x00\x02\x01\x0f\xa0\x16\x28"
)

func TestProxyHeaders(t *testing.T) {
	const claimed, payload = "192.0.2.7:4000", "AMQP\x00\x00\x09\x01"
	others := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	for _, tc := range []struct {
		name, header string
		trusted      []netip.Prefix
		remote, read string // remote is empty for the socket's own
	}{
		{"version 1", proxyV1, loopbackProxies, claimed, payload},
		{"version 2", proxySignature + "\x21" + proxyAddresses, loopbackProxies, claimed, payload},
		{"mapped address", "PROXY TCP6 ::ffff:192.0.2.7 ::1 4000 5672\r\n", loopbackProxies, claimed, payload},
		{"the proxy's own connection", proxySignature + "\x20" + proxyAddresses, loopbackProxies, "", payload},
		{"unknown client", "PROXY UNKNOWN\r\n", loopbackProxies, "", payload},
		{"no header", "", loopbackProxies, "", payload},
		{"almost a header", "POST ", loopbackProxies, "", "POST " + payload},
		{"not trusted", proxyV1, others, "", proxyV1 + payload},
	} {
		for _, read := range []func(net.Conn) string{readByCopy, readByReader} {
			l := listen(t, ListenConfig{TrustedProxies: tc.trusted})
			client, tail := l.dial(), strings.Repeat("x", 2*proxyReadBytes)
			must(io.WriteString(client, tc.header+payload+tail))
			_ = client.Close()
			server, remote := l.next(), tc.remote
			if remote == "" {
				remote = client.LocalAddr().String()
			}
			if got := read(server.Conn); got != tc.read+tail || server.peer.Remote.String() != remote {
				t.Errorf("%s: read %q from %v", tc.name, got, server.peer.Remote)
			}
		}
	}
}

func readByCopy(conn net.Conn) string {
	var all strings.Builder
	must(io.Copy(&all, conn))
	return all.String()
}

func readByReader(conn net.Conn) string {
	for r := NewReader(conn); ; {
		if data, err := r.Fill(); err != nil {
			return string(data)
		}
	}
}

func TestBadProxyHeaderIsRefused(t *testing.T) {
	l := listen(t, ListenConfig{TrustedProxies: loopbackProxies})
	client := l.dial()
	must(io.WriteString(client, "PROXY TCP4 nonsense\r\n"))
	wantClosed(t, client)
	if l.log.count("PROXY header") != 1 || len(l.conns) != 0 {
		t.Error("want a warning, and no call to the handler")
	}
}

func TestProxyHeaderBeforeTLS(t *testing.T) {
	for header, want := range map[string]string{proxyV1: "192.0.2.7", "": "127.0.0.1"} {
		cert := newCertificate(nil, nil)
		l := listen(t, ListenConfig{TrustedProxies: loopbackProxies, TLS: &tls.Config{Certificates: []tls.Certificate{cert}}})
		client := l.dial()
		must(io.WriteString(client, header))
		must(tls.Client(client, trusting(cert)).Write([]byte("hello")))
		if peer := l.next().peer; peer.Remote.Addr().String() != want || peer.Transport != "tls" {
			t.Errorf("got %+v, want TLS from %s", peer, want)
		}
	}
}

func FuzzProxyHeader(f *testing.F) {
	f.Add([]byte(proxyV1 + "AMQP"))
	f.Add([]byte(proxySignature + "\x21" + proxyAddresses + "AMQP"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		early, err := readProxyHeader(r, new(Peer))
		if err == nil && !bytes.HasSuffix(data[:len(data)-r.Len()], early) {
			t.Errorf("%q is not the end of what was read", early)
		}
	})
}
