package quicamqp

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const pinPrefix = "sha256:"

// ErrUntrusted is in the error of a dial that did not accept the server's certificate.
var ErrUntrusted = errors.New("the server's certificate is not trusted")

// Pin names a certificate's public key, and so outlasts a renewal with the same key.
func Pin(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.RawSubjectPublicKeyInfo)
	return pinPrefix + hex.EncodeToString(sum[:])
}

// CheckPin refuses text that Pin could not have returned.
func CheckPin(pin string) error {
	digits, prefixed := strings.CutPrefix(pin, pinPrefix)
	if sum, err := hex.DecodeString(digits); !prefixed || err != nil || len(sum) != sha256.Size {
		return fmt.Errorf("%q is not a pin, which is %q and 64 hex digits, as `warren pin` prints it", pin, pinPrefix)
	}
	return nil
}

func (d *Dialer) tlsConfig(host string, protocols ...string) *tls.Config {
	return &tls.Config{
		ServerName:   host,
		NextProtos:   protocols,
		Certificates: d.Certificates,
		MinVersion:   tls.VersionTLS12,
		// crypto/tls knows no pins, so verify takes the place of its check.
		InsecureSkipVerify: true,
		VerifyConnection:   func(state tls.ConnectionState) error { return d.verify(host, state.PeerCertificates) },
	}
}

func (d *Dialer) verify(host string, chain []*x509.Certificate) error {
	pin := Pin(chain[0])
	if slices.ContainsFunc(d.Pins, func(p string) bool { return strings.EqualFold(p, pin) }) {
		return nil
	}
	if len(d.Pins) > 0 && d.RootCAs == nil {
		return fmt.Errorf("%w: its key has the pin %s, which matches no pin that was given", ErrUntrusted, pin)
	}
	options := x509.VerifyOptions{DNSName: host, Roots: d.RootCAs, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return fmt.Errorf("%w: %w; if `warren pin` on the server prints %s, give that as --pin or in Dialer.Pins", ErrUntrusted, err, pin)
	}
	return nil
}
