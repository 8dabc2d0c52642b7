package amqp_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// certify makes a certificate for 127.0.0.1, which is its own authority if it has no issuer.
func certify(t *testing.T, subject pkix.Name, issuer *tls.Certificate) tls.Certificate {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	bt.Check(t, err)
	template := &x509.Certificate{
		Subject: subject, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, public, issuer.PrivateKey)
	bt.Check(t, err)
	leaf, err := x509.ParseCertificate(der)
	bt.Check(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}

func writePEM(t *testing.T, kind string, der []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.pem")
	bt.Check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}

type secureBroker struct {
	*bt.Broker
	authority tls.Certificate
}

func startTLS(t *testing.T, verifyClients bool) secureBroker {
	authority := certify(t, pkix.Name{CommonName: "authority"}, nil)
	own := certify(t, pkix.Name{CommonName: "broker"}, &authority)
	key, err := x509.MarshalPKCS8PrivateKey(own.PrivateKey)
	bt.Check(t, err)
	config := warren.Config{AMQPS: "0", TLSCert: writePEM(t, "CERTIFICATE", own.Leaf.Raw), TLSKey: writePEM(t, "PRIVATE KEY", key)}
	if verifyClients {
		config.TLSClientCA = writePEM(t, "CERTIFICATE", authority.Leaf.Raw)
	}
	return secureBroker{startWith(t, config), authority}
}

func (b secureBroker) url() string { return "amqps://" + b.Addr("amqps") }

func (b secureBroker) client(certificates ...tls.Certificate) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(b.authority.Leaf)
	return &tls.Config{RootCAs: roots, Certificates: certificates}
}

func (b secureBroker) dialRaw(t *testing.T, certificates ...tls.Certificate) *bt.Raw {
	t.Helper()
	conn, err := tls.Dial("tcp", b.Addr("amqps"), b.client(certificates...))
	bt.Check(t, err)
	return bt.NewRaw(t, conn)
}

var external = []amqp091.Authentication{&amqp091.ExternalAuth{}}

func TestTLS(t *testing.T) {
	b := startTLS(t, false)
	c := bt.Dial(t, b.url(), amqp091.Config{TLSClientConfig: b.client()})
	ch, large := c.Channel(), strings.Repeat("x", 1<<20)
	ch.Queue("q", nil)
	ch.Send("", "q", "small", large)
	holds(t, ch, "q", "small", large)

	// A certificate that nobody verified names no one.
	guest := certify(t, pkix.Name{CommonName: "guest"}, &b.authority)
	bt.Equal(t, "mechanisms", b.dialRaw(t, guest).Greet().Mechanisms, "PLAIN AMQPLAIN ANONYMOUS")
	loginRefused(t, b.dialRaw(t, guest), bt.Login{Mechanism: "EXTERNAL"}, "mechanism EXTERNAL")
}

func TestExternalLogsInAsTheCertificatesUser(t *testing.T) {
	b := startTLS(t, true)
	for user, subject := range map[string]pkix.Name{
		"billing":         {CommonName: "billing", Organization: []string{"shop"}},
		"CN=stock,O=shop": {CommonName: "stock", Organization: []string{"shop"}},
	} {
		bt.Check(t, b.PutUser(user, ""))
		bt.Check(t, b.SetPermissions(user, "/", allowAll))
		config := amqp091.Config{SASL: external, TLSClientConfig: b.client(certify(t, subject, &b.authority))}
		ch := bt.Dial(t, b.url(), config).Channel()
		ch.SendMessage("", "q", amqp091.Publishing{UserId: "other"})
		ch.ExpectClose(406, "authenticated user was '"+user+"'")
	}
}

func TestExternalIsOfferedOnlyWhereItCanSucceed(t *testing.T) {
	b := startTLS(t, true)
	addUser(t, b.Broker, "known", allowAll)
	known := certify(t, pkix.Name{CommonName: "known"}, &b.authority)
	unknown := certify(t, pkix.Name{CommonName: "unknown"}, &b.authority)

	greeting, _ := b.dialRaw(t, known).Handshake(bt.Login{})
	bt.Equal(t, "mechanisms for a user's certificate", greeting.Mechanisms, "PLAIN AMQPLAIN ANONYMOUS EXTERNAL")
	greeting, _ = b.dialRaw(t, unknown).Handshake(bt.Login{})
	bt.Equal(t, "mechanisms for another certificate", greeting.Mechanisms, "PLAIN AMQPLAIN ANONYMOUS")
	loginRefused(t, b.dialRaw(t, unknown), bt.Login{Mechanism: "EXTERNAL", Response: "known"}, "mechanism EXTERNAL")
	loginRefused(t, b.dialRaw(t, known), bt.Plain("known", "wrong"), "mechanism PLAIN")
}

func TestClientCertificateIsRequired(t *testing.T) {
	b := startTLS(t, true)
	namesake := certify(t, pkix.Name{CommonName: "authority"}, nil)
	for name, config := range map[string]*tls.Config{
		"no certificate":      b.client(),
		"another authority's": b.client(certify(t, pkix.Name{CommonName: "guest"}, &namesake)),
	} {
		if c, err := amqp091.DialTLS(b.url(), config); err == nil {
			t.Errorf("%s: connected", name)
			bt.Check(t, c.Close())
		}
	}
}
