package quicamqp

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/quic-go/quic-go"
)

const (
	identityFile  = "quic-identity.pem"
	resetKeyBlock = "QUIC STATELESS RESET KEY"
)

// Identity is what a server must keep across restarts: the key that clients pin,
// and the key with which it tells them that their connections are gone.
type Identity struct {
	Certificate tls.Certificate
	resetKey    quic.StatelessResetKey
}

// Pin returns the pin of the identity's certificate.
func (i *Identity) Pin() string { return Pin(i.Certificate.Leaf) }

// LoadIdentity returns the identity kept in a data directory, and makes both on
// first use. A broker may be running on that directory.
func LoadIdentity(dataDir string) (*Identity, error) {
	path := filepath.Join(dataDir, identityFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = createIdentity(path)
	}
	if err != nil {
		return nil, fmt.Errorf("QUIC identity: %w", err)
	}
	identity, err := parseIdentity(text)
	if err != nil {
		return nil, fmt.Errorf("QUIC identity %s: %w", path, err)
	}
	return identity, nil
}

func parseIdentity(text []byte) (*Identity, error) {
	certificate, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == resetKeyBlock && len(block.Bytes) == len(quic.StatelessResetKey{}) {
			return &Identity{certificate, quic.StatelessResetKey(block.Bytes)}, nil
		}
	}
	return nil, errors.New("no " + resetKeyBlock + " of 32 bytes")
}

// createIdentity takes a lock, so that all who start at once get the same one.
func createIdentity(path string) ([]byte, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer func() { _ = lock.Close() }() // it holds no data
	text, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	if text, err = generateIdentity(); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return nil, err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return nil, err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close() // Windows cannot sync a directory
	}
	return text, nil
}

func generateIdentity() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "warren"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		NotBefore:   time.Now().AddDate(0, 0, -1),
		NotAfter:    time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), // no expiry: RFC 5280, 4.1.2.5
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	var resetKey quic.StatelessResetKey
	_, _ = rand.Read(resetKey[:]) // it never fails
	return slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
		pem.EncodeToMemory(&pem.Block{Type: resetKeyBlock, Bytes: resetKey[:]}),
	), nil
}
