package stomp_test

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"

	"github.com/warrenmq/warren"
	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/stomp"
)

func TestTLSWithCertificateLogin(t *testing.T) {
	authority := bt.Certify(t, pkix.Name{CommonName: "authority"}, nil)
	own := bt.Certify(t, pkix.Name{CommonName: "broker"}, &authority)
	key, err := x509.MarshalPKCS8PrivateKey(own.PrivateKey)
	bt.Check(t, err)
	b := startWith(t, warren.Config{
		STOMPS: "0", HTTPS: "0", TLSCert: bt.WritePEM(t, "CERTIFICATE", own.Leaf.Raw), TLSKey: bt.WritePEM(t, "PRIVATE KEY", key),
		TLSClientCA: bt.WritePEM(t, "CERTIFICATE", authority.Leaf.Raw),
	})
	bt.Check(t, b.PutUser("app", ""))
	bt.Check(t, b.SetPermissions("app", "/", warren.Permissions{Configure: ".*", Write: ".*", Read: ".*"}))
	config := &tls.Config{ServerName: "127.0.0.1", RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{bt.Certify(t, pkix.Name{CommonName: "app"}, &authority)}}
	config.RootCAs.AddCert(authority.Leaf)

	web, err := stomp.WebSocket.Client(t.Context(), tls.Client(b.socket("https"), config), "wss://"+b.Addr("https")+"/ws", nil)
	bt.Check(t, err)
	page, c := newClient(t, web).login().subscribe("/queue/q"), newClient(t, tls.Client(b.socket("stomps"), config)).login()
	c.send("/queue/q", "x", "user-id:app")
	page.gets("x", "user-id:app")
	page.disconnect()
	c.disconnect()

	config.NextProtos = []string{"h2"}
	conn := tls.Client(b.socket("https"), config)
	bt.Check(t, conn.Handshake())
	bt.Equal(t, "ALPN", conn.ConnectionState().NegotiatedProtocol, "h2")
	_ = conn.Close()
}
