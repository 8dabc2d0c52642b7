package amqp_test

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

type secureBroker struct {
	*bt.Broker
	authority tls.Certificate
}

func startTLS(t *testing.T, verifyClients bool) secureBroker {
	authority := bt.Certify(t, pkix.Name{CommonName: "authority"}, nil)
	own := bt.Certify(t, pkix.Name{CommonName: "broker"}, &authority)
	key, err := x509.MarshalPKCS8PrivateKey(own.PrivateKey)
	bt.Check(t, err)
	config := warren.Config{AMQPS: "0", TLSCert: bt.WritePEM(t, "CERTIFICATE", own.Leaf.Raw), TLSKey: bt.WritePEM(t, "PRIVATE KEY", key)}
	if verifyClients {
		config.TLSClientCA = bt.WritePEM(t, "CERTIFICATE", authority.Leaf.Raw)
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
	guest := bt.Certify(t, pkix.Name{CommonName: "guest"}, &b.authority)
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
		config := amqp091.Config{SASL: external, TLSClientConfig: b.client(bt.Certify(t, subject, &b.authority))}
		ch := bt.Dial(t, b.url(), config).Channel()
		ch.SendMessage("", "q", amqp091.Publishing{UserId: "other"})
		ch.ExpectClose(406, "authenticated user was '"+user+"'")
	}
}

func TestExternalIsOfferedOnlyWhereItCanSucceed(t *testing.T) {
	b := startTLS(t, true)
	addUser(t, b.Broker, "known", allowAll)
	known := bt.Certify(t, pkix.Name{CommonName: "known"}, &b.authority)
	unknown := bt.Certify(t, pkix.Name{CommonName: "unknown"}, &b.authority)

	greeting, _ := b.dialRaw(t, known).Handshake(bt.Login{})
	bt.Equal(t, "mechanisms for a user's certificate", greeting.Mechanisms, "PLAIN AMQPLAIN ANONYMOUS EXTERNAL")
	greeting, _ = b.dialRaw(t, unknown).Handshake(bt.Login{})
	bt.Equal(t, "mechanisms for another certificate", greeting.Mechanisms, "PLAIN AMQPLAIN ANONYMOUS")
	loginRefused(t, b.dialRaw(t, unknown), bt.Login{Mechanism: "EXTERNAL", Response: "known"}, "mechanism EXTERNAL")
	loginRefused(t, b.dialRaw(t, known), bt.Plain("known", "wrong"), "mechanism PLAIN")
}

func TestClientCertificateIsRequired(t *testing.T) {
	b := startTLS(t, true)
	namesake := bt.Certify(t, pkix.Name{CommonName: "authority"}, nil)
	for name, config := range map[string]*tls.Config{
		"no certificate":      b.client(),
		"another authority's": b.client(bt.Certify(t, pkix.Name{CommonName: "guest"}, &namesake)),
	} {
		if c, err := amqp091.DialTLS(b.url(), config); err == nil {
			t.Errorf("%s: connected", name)
			bt.Check(t, c.Close())
		}
	}
}
