package core

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/warrenmq/warren/core/auth"
)

const guest = "guest"

// Credentials are what a client offers to log in.
type Credentials struct {
	User, Password string
	// Certified says that a verified certificate names User, so no password is needed.
	Certified bool
	From      netip.Addr // the zero Addr if a proxy or a browser hides who is asking
	// Token, if not empty, stands in for all of the above.
	Token string
}

// Identity is a user who has logged in.
type Identity struct {
	Name  string
	VHost string // the only one that a token holds for; empty without a token

	user    *user
	account *account  // as it was then
	scope   *scope    // nil without a token
	expires time.Time // zero without a token or a ticket
}

func (b *Broker) identify(name string) Identity {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if u := b.users[name]; u != nil {
		return Identity{Name: name, user: u, account: u.account.Load()}
	}
	return Identity{}
}

// Tags returns the user's tags as they were at the login.
func (id Identity) Tags() []string { return id.account.Tags }

// Scoped reports whether a token limits what it may do.
func (id Identity) Scoped() bool { return id.scope != nil }

func (id *Identity) mayImpersonate() bool {
	return slices.Contains(id.user.account.Load().Tags, "impersonator")
}

var errLoginRefused = refuse(ErrAccessRefused, "wrong user name or password")

// Login checks credentials. Its error is fit for the client to read.
func (b *Broker) Login(c Credentials) (Identity, error) {
	if c.Token != "" {
		id, err := b.tokenLogin(c.Token)
		if err == nil && id.scope == nil {
			err = b.checkGuest(id.Name, c.From)
		}
		if err != nil {
			return Identity{}, err
		}
		return id, nil
	}
	if err := b.checkGuest(c.User, c.From); err != nil {
		return Identity{}, err
	}
	id := b.identify(c.User)
	if !c.Certified {
		hash := auth.Decoy()
		if id.user != nil && len(id.account.Hash.Data) > 0 {
			hash = id.account.Hash
		}
		if err := b.verifier.Check(hash, c.Password); errors.Is(err, auth.ErrBusy) {
			return Identity{}, refuse(ErrLoginBusy, "%v", err)
		} else if err != nil {
			return Identity{}, errLoginRefused
		}
	}
	if id.user == nil {
		return Identity{}, errLoginRefused
	}
	return id, nil
}

func (b *Broker) checkGuest(user string, from netip.Addr) error {
	from = from.Unmap().WithZone("")
	switch {
	case user != guest || from.IsLoopback():
		return nil
	case !from.IsValid():
		return refuse(ErrAccessRefused,
			"user 'guest' cannot log in through a proxy, nor with a Host or Origin other than loopback: use --default-user and --default-pass")
	case slices.ContainsFunc(b.options.GuestNetworks, func(p netip.Prefix) bool { return p.Contains(from) }):
		return nil
	}
	return refuse(ErrAccessRefused, "user 'guest' can only connect from loopback: use --default-user and --default-pass, or --allow-guest")
}
