package core

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/route"
)

// Target is a queue, or an exchange with a topic pattern for its keys.
type Target struct {
	Queue    string `json:"q,omitempty"`
	Exchange string `json:"x,omitempty"`
	Key      string `json:"k,omitempty"`
}

// TokenSpec says what a token allows.
type TokenSpec struct {
	Publish, Consume []Target
	TTL              time.Duration // an hour by default
	// Subject owns the token's jobs and idempotency keys. It is random by default.
	Subject string
}

// maxTokenBytes keeps a token fit for a header or a URL.
const maxTokenBytes = 8 << 10

// scope is a token's content. Its issuer is the user who made it, whose
// permissions bound it at every use.
type scope struct {
	jwt.RegisteredClaims
	VHost   string   `json:"vh"`
	Publish []Target `json:"pub,omitempty"`
	Consume []Target `json:"con,omitempty"`
	// Ticket says that it stands for the user's password, and has no limit but time.
	Ticket bool `json:"ticket,omitempty"`
}

// IsToken reports whether a secret has the form of a token rather than a password.
func IsToken(secret string) bool {
	return strings.HasPrefix(secret, "eyJ") && strings.Count(secret, ".") == 2
}

// MakeToken returns a token for this connection's vhost. It is signed with a key
// of the user's that changes with the password.
func (c *Connection) MakeToken(spec TokenSpec) (token string, expires time.Time, err error) {
	if !c.identity.expires.IsZero() {
		return "", expires, refuse(ErrAccessRefused, "a token cannot make tokens")
	}
	for _, t := range spec.Publish {
		err = firstError(err, t.check(), c.check(auth.Write, c.vhost.exchangeNamed(t.Exchange)))
	}
	for _, t := range spec.Consume {
		r := c.vhost.exchangeNamed(t.Exchange)
		if t.Queue != "" {
			r = c.vhost.queueNamed(t.Queue)
		}
		err = firstError(err, t.check(), c.check(auth.Read, r))
	}
	if err != nil {
		return "", expires, err
	}
	// A token holds whole seconds, and must not end early.
	expires = time.Now().Add(cmp.Or(spec.TTL, time.Hour)).Add(time.Second - 1).Truncate(time.Second)
	claims := scope{
		jwt.RegisteredClaims{Issuer: c.identity.Name, Subject: cmp.Or(spec.Subject, rand.Text()), ExpiresAt: jwt.NewNumericDate(expires)},
		c.vhost.name, spec.Publish, spec.Consume, false,
	}
	token, err = c.identity.sign(claims)
	if len(token) > maxTokenBytes {
		return "", expires, refuse(ErrPrecondition, "the token would have %d bytes, over the limit of %d: name fewer targets", len(token), maxTokenBytes)
	}
	return token, expires, err
}

// Ticket returns a token with all of the user's rights, so that a browser need
// not keep the password. It dies when that changes.
func (b *Broker) Ticket(id Identity, life time.Duration) (string, error) {
	if !id.expires.IsZero() {
		return "", refuse(ErrAccessRefused, "a token cannot make tokens")
	}
	return id.sign(scope{Ticket: true, RegisteredClaims: jwt.RegisteredClaims{Issuer: id.Name, ExpiresAt: jwt.NewNumericDate(time.Now().Add(life))}})
}

func (id *Identity) sign(claims scope) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(id.account.TokenKey)
}

func (t Target) check() error {
	if (t.Queue == "") == (t.Exchange == "") || max(len(t.Queue), len(t.Exchange), len(t.Key)) > message.MaxShortString {
		return refuse(ErrPrecondition, "a target names one queue or one exchange, and its names and key have at most %d bytes", message.MaxShortString)
	}
	return nil
}

var (
	tokenParser  = jwt.NewParser(jwt.WithValidMethods([]string{"HS256"}), jwt.WithExpirationRequired())
	errBadToken  = refuse(ErrAccessRefused, "the token is not valid, or its maker's password has changed")
	errLateToken = refuse(ErrAccessRefused, "the token has expired")
)

func (b *Broker) tokenLogin(token string) (id Identity, err error) {
	if len(token) > maxTokenBytes {
		return id, errBadToken
	}
	claims := new(scope)
	_, err = tokenParser.ParseWithClaims(token, claims, func(*jwt.Token) (any, error) {
		if id = b.identify(claims.Issuer); id.user == nil || len(id.account.TokenKey) == 0 {
			return nil, errBadToken
		}
		return id.account.TokenKey, nil
	})
	if errors.Is(err, jwt.ErrTokenExpired) {
		return Identity{}, errLateToken
	} else if err != nil {
		return Identity{}, errBadToken
	}
	if id.expires = claims.ExpiresAt.Time; !claims.Ticket {
		id.scope, id.VHost = claims, claims.VHost
	}
	return id, nil
}

// stillValid says why a token no longer holds.
func (id *Identity) stillValid() error {
	switch {
	case id.expires.IsZero():
		return nil
	case !bytes.Equal(id.user.account.Load().TokenKey, id.account.TokenKey):
		return errBadToken
	case !time.Now().Before(id.expires):
		return errLateToken
	}
	return nil
}

// principal names who owns a job or an idempotency key. It is stored.
func (id *Identity) principal() string {
	user := id.Name
	if serial := id.account.Serial; serial != 0 {
		user = fmt.Sprintf("\xff%d", serial) // not UTF-8, and so nobody's name
	}
	if id.scope == nil {
		return user
	}
	return user + "\x00" + id.scope.Subject
}

func hasQueue(targets []Target, name string) bool {
	return name != "" && slices.ContainsFunc(targets, func(t Target) bool { return t.Queue == name })
}

func hasKey(targets []Target, exchange, key string) bool {
	return exchange != "" && slices.ContainsFunc(targets, func(t Target) bool {
		return t.Exchange == exchange && route.Covers(t.Key, key)
	})
}

func outOfScope(what, name string) error {
	return refuse(ErrAccessRefused, "the token does not allow %s '%s'", what, name)
}

// checkScope lets a token do nothing with a resource but read its queues.
func (c *Connection) checkScope(access auth.Access, r resource) error {
	if err := c.identity.stillValid(); err != nil {
		return err
	}
	if access == auth.Read && r.kind == "queue" && (hasQueue(c.identity.scope.Consume, r.name) || c.subscribed(r.name)) {
		return nil
	}
	return outOfScope(access.String()+" access to "+r.kind, r.name)
}

// checkScopedMessage judges every address in a message that is published with a token.
func (c *Connection) checkScopedMessage(m message.Message, extraKeys [][]byte) error {
	targets, exchange := c.identity.scope.Publish, string(m.Exchange())
	for _, k := range append(slices.Clip(extraKeys), m.Key()) {
		switch key := string(k); {
		case exchange != "" && !hasKey(targets, exchange, key):
			return outOfScope("publishing to exchange '"+exchange+"' with key", key)
		case exchange == "" && !hasQueue(targets, key) && !isJobAddress(k):
			return outOfScope("publishing to queue", key)
		}
	}
	if m.Properties().Has(message.UserID) {
		return outOfScope("the property", "user_id")
	}
	// A worker sends its answer wherever this says, with its own rights.
	if text, ok := m.Properties().Text(message.ReplyTo); ok {
		name := string(text)
		if !hasQueue(targets, name) && !hasQueue(c.identity.scope.Consume, name) && !c.subscribed(name) && !isJobAddress(text) {
			return outOfScope("replies to", name)
		}
	}
	return c.identity.stillValid()
}
