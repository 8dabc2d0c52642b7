package bench

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http/httptest"
	"testing"
)

func TestAMQPSVerifiesTheBroker(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // only for its certificate, which names 127.0.0.1
	donor.Close()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: donor.TLS.Certificates})
	if err != nil {
		t.Fatal(err)
	}
	defer serveRelay(listener).stop()
	target, err := ParseTarget("amqps://" + listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	opts := Options{Targets: []Target{target}, Scenarios: []string{"durable", "large"}, Runs: 1, Count: 3}
	if _, err := Run(t.Context(), opts); !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("with an unknown certificate: %v", err)
	}
	opts.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	opts.TLS.RootCAs.AddCert(donor.Certificate())
	if _, err := Run(t.Context(), opts); err != nil {
		t.Errorf("with the certificate trusted: %v", err)
	}
}
