package quicamqp

import (
	"bytes"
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
	keyPair     []byte // as PEM, without the reset key
	path        string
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
	identity.path = path
	return identity, nil
}

// Identity returns the self-signed certificate and its private key as PEM, for
// another node to Adopt. It is nil if the Listener was given no Identity.
func (l *Listener) Identity() []byte {
	identity := l.identity.Load()
	if identity == nil {
		return nil
	}
	return identity.keyPair
}

// Adopt makes another node's Identity this one's from now on, and keeps it in the
// data directory. Open connections go on.
func (l *Listener) Adopt(keyPair []byte) error {
	own := l.identity.Load()
	if own == nil {
		return errors.New("this QUIC listener has no identity to replace")
	}
	adopted, err := own.Replace(keyPair)
	if err == nil {
		l.identity.Store(adopted)
	}
	return err
}

// Replace keeps another key pair in the data directory. The reset key stays: one
// that two nodes share lets either be used to end the other's connections.
func (i *Identity) Replace(keyPair []byte) (*Identity, error) {
	text := slices.Concat(encodeResetKey(i.resetKey), keyPair)
	next, err := parseIdentity(text)
	if err == nil && !bytes.Equal(next.keyPair, i.keyPair) {
		err = locked(i.path, func() error { return replaceFile(i.path, text) })
	}
	if err != nil {
		return nil, fmt.Errorf("replace the QUIC identity: %w", err)
	}
	next.path = i.path
	return next, nil
}

func parseIdentity(text []byte) (*Identity, error) {
	certificate, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, err
	}
	identity, complete := &Identity{Certificate: certificate}, false
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != resetKeyBlock {
			identity.keyPair = append(identity.keyPair, pem.EncodeToMemory(block)...)
		} else if !complete && len(block.Bytes) == len(identity.resetKey) {
			identity.resetKey, complete = quic.StatelessResetKey(block.Bytes), true
		}
	}
	if !complete {
		return nil, errors.New("no " + resetKeyBlock + " of 32 bytes")
	}
	return identity, nil
}

func encodeResetKey(key quic.StatelessResetKey) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: resetKeyBlock, Bytes: key[:]})
}

// createIdentity takes a lock, so that all who start at once get the same one.
func createIdentity(path string) (text []byte, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	err = locked(path, func() (err error) {
		if text, err = os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if text, err = generateIdentity(); err != nil {
			return err
		}
		return replaceFile(path, text)
	})
	return text, err
}

func locked(path string, change func() error) error {
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }() // it holds no data
	return change()
}

// replaceFile leaves the old text or the new after a crash.
func replaceFile(path string, text []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close() // Windows cannot sync a directory
	}
	return nil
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
		encodeResetKey(resetKey),
	), nil
}
