package transports

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// newCertificate is self-signed without an issuer.
func newCertificate(subject []pkix.AttributeTypeAndValue, issuer *tls.Certificate) tls.Certificate {
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text(), ExtraNames: subject}, DNSNames: []string{"localhost"},
		NotAfter: time.Now().Add(time.Hour), IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, public, issuer.PrivateKey))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

func trusting(server tls.Certificate, own ...tls.Certificate) *tls.Config {
	cfg := &tls.Config{ServerName: "localhost", RootCAs: x509.NewCertPool(), ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	cfg.RootCAs.AddCert(server.Leaf)
	if len(own) > 0 { // offered whether or not the server names its issuer
		cfg.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own[0], nil }
	}
	return cfg
}

func tlsPair(t testing.TB) (server, client net.Conn) {
	cert := newCertificate(nil, nil)
	l := listen(t, ListenConfig{TLS: &tls.Config{Certificates: []tls.Certificate{cert}}})
	secure := tls.Client(l.dial(), trusting(cert))
	if err := secure.Handshake(); err != nil {
		t.Fatal(err)
	}
	server = l.next().Conn
	t.Cleanup(func() { _ = secure.NetConn().Close() }) // first, so that no closing alert waits for room
	return server, secure
}

// login reports whether a client with cfg gets through, and as whom.
func (l *testListener) login(cfg *tls.Config) (Peer, bool) {
	client, result := tls.Client(l.dial(), cfg), make(chan bool)
	go func() {
		_, err := client.Read(make([]byte, 1))
		result <- err == nil
	}()
	select {
	case <-result:
		return Peer{}, false
	case server := <-l.conns:
		defer func() { _ = server.Close() }()
		must(server.Write([]byte{1}))
		return server.peer, <-result
	}
}

func writePEM(t *testing.T, path, kind string, der []byte) string {
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func writeCert(t *testing.T, dir, name string, c tls.Certificate) string {
	return writePEM(t, filepath.Join(dir, name), "CERTIFICATE", c.Leaf.Raw)
}

func writeKey(t *testing.T, dir string, c tls.Certificate) string {
	return writePEM(t, filepath.Join(dir, "key"), "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(c.PrivateKey)))
}

func TestCertificateIsReloaded(t *testing.T) {
	var log logLines
	dir, old, renewed := t.TempDir(), newCertificate(nil, nil), newCertificate(nil, nil)
	l := listen(t, ListenConfig{TLS: must(LoadTLS(writeCert(t, dir, "cert", old), writeKey(t, dir, old), "", log.logger()))})
	writeCert(t, dir, "cert", renewed)
	for range 2 {
		if _, ok := l.login(trusting(old)); !ok {
			t.Error("half a renewal displaced the good certificate")
		}
	}
	writeKey(t, dir, renewed)
	if _, ok := l.login(trusting(renewed)); !ok {
		t.Error("the renewed certificate is not served")
	}
	if log.count("keeping the last good") != 1 || log.count("files reloaded") != 1 {
		t.Errorf("logged:\n%s", &log.buf)
	}
}

func TestClientCertificates(t *testing.T) {
	dir, server, ca, otherCA := t.TempDir(), newCertificate(nil, nil), newCertificate(nil, nil), newCertificate(nil, nil)
	cfg := must(LoadTLS(writeCert(t, dir, "cert", server), writeKey(t, dir, server), writeCert(t, dir, "ca", ca), new(logLines).logger()))
	l := listen(t, ListenConfig{TLS: cfg})
	member := trusting(server, newCertificate([]pkix.AttributeTypeAndValue{
		{Type: asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, Value: "example"},
		{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: "billing"},
		{Type: asn1.ObjectIdentifier{2, 5, 4, 10}, Value: "A, B"},
	}, &ca))
	stranger := trusting(server, newCertificate(nil, &otherCA))

	for range 2 { // the second resumes the session
		if peer, _ := l.login(member); peer.CertName != "billing" || peer.CertSubject != `O=A\, B,CN=billing,DC=example` {
			t.Errorf("got %+v", peer)
		}
	}
	for _, refused := range []*tls.Config{trusting(server), stranger} {
		if peer, ok := l.login(refused); ok {
			t.Errorf("admitted %+v", peer)
		}
	}
	writeCert(t, dir, "ca", otherCA)
	if _, ok := l.login(member); ok {
		t.Error("a session outlived the CA that vouched for it")
	}
	if _, ok := l.login(stranger); !ok {
		t.Error("the new CA is not in use")
	}
}

func TestUnverifiedCertificateNamesNobody(t *testing.T) {
	cert := newCertificate(nil, nil)
	l := listen(t, ListenConfig{TLS: &tls.Config{Certificates: []tls.Certificate{cert}, ClientAuth: tls.RequireAnyClientCert}})
	if peer, ok := l.login(trusting(cert, cert)); !ok || peer.CertName != "" || peer.CertSubject != "" {
		t.Errorf("got %+v, %v", peer, ok)
	}
}

func TestLoadTLSNamesTheBadFile(t *testing.T) {
	dir, c := t.TempDir(), newCertificate(nil, nil)
	cert, key, absent := writeCert(t, dir, "cert", c), writeKey(t, dir, c), filepath.Join(dir, "absent")
	for _, tc := range [][4]string{{absent, key, "", absent}, {cert, absent, "", absent}, {cert, cert, "", cert}, {cert, key, key, key}} {
		if _, err := LoadTLS(tc[0], tc[1], tc[2], nil); err == nil || !strings.Contains(err.Error(), tc[3]) {
			t.Errorf("%q: %v", tc, err)
		}
	}
}
