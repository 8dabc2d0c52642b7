package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"sync"
	"unicode/utf8"
)

const (
	minSecretLength = 16
	// Whoever connects is shown the public key, and can test guesses against it.
	kdfRounds = 600_000
	kdfSalt   = "warren cluster key 1"
)

var errWrongSecret = errors.New("the cluster secrets differ (WARREN_CLUSTER_SECRET, --cluster-secret-file)")

// credentials prove knowledge of the secret: all who know it have the same key.
type credentials struct {
	public ed25519.PublicKey
	config *tls.Config
}

// derived spares a process the slow derivation of a secret that it has seen.
var derived sync.Map // from the secret's SHA-256 to *credentials

func credentialsFor(secret string) (*credentials, error) {
	if secret == "" {
		return nil, errors.New("a cluster needs a secret: set WARREN_CLUSTER_SECRET or --cluster-secret-file")
	}
	if utf8.RuneCountInString(secret) < minSecretLength {
		return nil, fmt.Errorf("the cluster secret must have at least %d characters", minSecretLength)
	}
	digest := sha256.Sum256([]byte(secret))
	if c, ok := derived.Load(digest); ok {
		return c.(*credentials), nil
	}
	seed, err := pbkdf2.Key(sha256.New, secret, []byte(kdfSalt), kdfRounds, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	c, err := newCredentials(seed)
	if err == nil {
		derived.Store(digest, c)
	}
	return c, err
}

func newCredentials(seed []byte) (*credentials, error) {
	key, template := ed25519.NewKeyFromSeed(seed), new(x509.Certificate)
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &credentials{public: key.Public().(ed25519.PublicKey), config: &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:                  tls.RequireAnyClientCert,
		InsecureSkipVerify:          true, // secure checks the key itself
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}}, nil
}

// secure shakes hands as tls.Client or tls.Server. The handshake proves that the
// other end holds the key it showed; that key is judged afterwards, so that both
// ends can name a wrong secret.
func (c *credentials) secure(ctx context.Context, raw net.Conn, side func(net.Conn, *tls.Config) *tls.Conn) (*tls.Conn, error) {
	conn := side(raw, c.config)
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	if shown := conn.ConnectionState().PeerCertificates; len(shown) == 0 || !c.public.Equal(shown[0].PublicKey) {
		return nil, errWrongSecret
	}
	return conn, nil
}
