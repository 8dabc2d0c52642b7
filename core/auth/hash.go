// Package auth checks passwords and permissions. It stores nothing: its values
// serialise as JSON, and the caller keeps them.
package auth

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"fmt"
	"slices"
)

// The values of Hash.Algorithm.
const (
	PBKDF2SHA256 = "pbkdf2_sha256"
	RabbitSHA256 = "rabbit_password_hashing_sha256"
	RabbitSHA512 = "rabbit_password_hashing_sha512"
)

const (
	pbkdf2Iterations = 600_000    // OWASP's figure for HMAC-SHA-256
	maxIterations    = 10_000_000 // an imported hash cannot make one login take minutes
	pbkdf2SaltBytes  = 16
	rabbitSaltBytes  = 4
)

// Hash is a salted password hash. The zero Hash allows no login.
type Hash struct {
	Algorithm string `json:"algorithm,omitempty"`
	// Data is the salt followed by the digest. In base64 it is RabbitMQ's password_hash.
	Data []byte `json:"data,omitempty"`
	// Iterations is for PBKDF2SHA256 only.
	Iterations int `json:"iterations,omitempty"`
}

// HashPassword hashes a password with PBKDF2, which is slow on purpose: do not
// hold a lock around it. An empty password gives the zero Hash.
func HashPassword(password string) Hash {
	return Hash{Algorithm: PBKDF2SHA256, Iterations: pbkdf2Iterations}.of(password)
}

// HashPublicPassword hashes a password that is no secret, such as guest's, with
// RabbitMQ's quick salted SHA-256. An empty password gives the zero Hash.
func HashPublicPassword(password string) Hash {
	return Hash{Algorithm: RabbitSHA256}.of(password)
}

// Decoy returns a hash that no password matches, to check in place of an unknown
// user's, so that the time a refusal takes does not tell who is one.
func Decoy() Hash {
	return Hash{Algorithm: PBKDF2SHA256, Iterations: pbkdf2Iterations, Data: make([]byte, pbkdf2SaltBytes+sha256.Size)}
}

// Validate says what is wrong with a hash that came from outside, such as an
// import. A Hash without Data is valid, and allows no login.
func (h Hash) Validate() error {
	if len(h.Data) == 0 {
		return nil
	}
	salt, digest := h.sizes()
	switch {
	case digest == 0:
		return fmt.Errorf("unknown hashing algorithm %q: use %s, %s or %s", h.Algorithm, PBKDF2SHA256, RabbitSHA256, RabbitSHA512)
	case len(h.Data) != salt+digest:
		return fmt.Errorf("a %s password hash has %d bytes, not %d", h.Algorithm, salt+digest, len(h.Data))
	case h.Algorithm == PBKDF2SHA256 && (h.Iterations < 1 || h.Iterations > maxIterations):
		return fmt.Errorf("a %s password hash needs 1 to %d iterations, not %d", h.Algorithm, maxIterations, h.Iterations)
	}
	return nil
}

// of returns the hash of password under h's parameters and a new salt.
func (h Hash) of(password string) Hash {
	if password == "" {
		return Hash{}
	}
	n, _ := h.sizes()
	salt := make([]byte, n)
	rand.Read(salt)
	h.Data = append(salt, h.digest(salt, password)...)
	return h
}

// matches expects a valid Hash with Data.
func (h Hash) matches(password string) bool {
	n, _ := h.sizes()
	return subtle.ConstantTimeCompare(h.Data[n:], h.digest(h.Data[:n], password)) == 1
}

// sizes returns zeros for an unknown algorithm.
func (h Hash) sizes() (salt, digest int) {
	switch h.Algorithm {
	case PBKDF2SHA256:
		return pbkdf2SaltBytes, sha256.Size
	case RabbitSHA256:
		return rabbitSaltBytes, sha256.Size
	case RabbitSHA512:
		return rabbitSaltBytes, sha512.Size
	}
	return 0, 0
}

func (h Hash) digest(salt []byte, password string) []byte {
	switch h.Algorithm {
	case RabbitSHA256:
		sum := sha256.Sum256(slices.Concat(salt, []byte(password)))
		return sum[:]
	case RabbitSHA512:
		sum := sha512.Sum512(slices.Concat(salt, []byte(password)))
		return sum[:]
	}
	key, err := pbkdf2.Key(sha256.New, password, salt, h.Iterations, sha256.Size)
	if err != nil {
		panic(err) // only the sizes of salt and key can be refused, and they are constants
	}
	return key
}
