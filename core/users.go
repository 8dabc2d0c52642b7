package core

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

const guest = "guest"

// user is guarded by Broker.mu.
type user struct {
	id      store.ID
	account atomic.Pointer[account] // replaced, never modified
	grants  map[*vhost]*grant
}

// account is the stored part of a user.
type account struct {
	Name string    `json:"name"`
	Hash auth.Hash `json:"hash"`
	Tags []string  `json:"tags,omitempty"`
	// TokenKey signs the user's tokens.
	TokenKey []byte `json:"token_key"`
}

// grant is a user's permissions in one vhost. Connections hold it, so a change
// reaches them at once.
type grant struct {
	id    store.ID
	rules atomic.Pointer[auth.Rules]
}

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
	account *account // as it was then
	scope   *scope   // nil without a token
}

func (b *Broker) identify(name string) Identity {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if u := b.users[name]; u != nil {
		return Identity{Name: name, user: u, account: u.account.Load()}
	}
	return Identity{}
}

func (id *Identity) mayImpersonate() bool { return slices.Contains(id.account.Tags, "impersonator") }

var errLoginRefused = refuse(ErrAccessRefused, "wrong user name or password")

// Login checks credentials. Its error is fit for the client to read.
func (b *Broker) Login(c Credentials) (Identity, error) {
	if c.Token != "" {
		return b.tokenLogin(c.Token)
	}
	if c.User == guest && !c.From.IsValid() {
		return Identity{}, refuse(ErrAccessRefused,
			"user 'guest' cannot log in through a proxy, nor with a Host or Origin other than loopback: use --default-user and --default-pass")
	}
	if c.User == guest && !b.guestAllowed(c.From.Unmap().WithZone("")) {
		return Identity{}, refuse(ErrAccessRefused,
			"user 'guest' can only connect from loopback: use --default-user and --default-pass, or --allow-guest")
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

func (b *Broker) guestAllowed(from netip.Addr) bool {
	return from.IsLoopback() || slices.ContainsFunc(b.options.GuestNetworks, func(p netip.Prefix) bool { return p.Contains(from) })
}

// PutUser creates a user, or replaces its password and tags. With an empty
// password it can log in only by certificate. The tokens it has made die.
func (b *Broker) PutUser(name, password string, tags ...string) error {
	a := newAccount(name, password, tags)
	err := b.change(func(w *work) error { return b.putUser(w, a) })
	b.recheck(name)
	return err
}

func newAccount(name, password string, tags []string) *account {
	hash := auth.HashPassword
	if password == guest {
		hash = auth.HashPublicPassword
	}
	a := &account{name, hash(password), slices.Clone(tags), make([]byte, 32)}
	_, _ = rand.Read(a.TokenKey) // it never fails
	return a
}

func (b *Broker) putUser(w *work, a *account) error {
	if err := checkName("user", a.Name); err != nil {
		return err
	}
	u := b.users[a.Name]
	if u == nil {
		u = &user{id: b.newID(), grants: make(map[*vhost]*grant)}
		b.users[a.Name] = u
	}
	u.account.Store(a)
	w.records.Define(store.Definition{Ref: store.Ref{ID: u.id}, Kind: userKind, Data: encodeJSON(a)})
	return nil
}

// SetPermissions says what a user may do in a vhost, on open connections too.
func (b *Broker) SetPermissions(user, vhost string, p auth.Permissions) error {
	err := b.change(func(w *work) error { return b.setPermissions(w, user, vhost, p) })
	b.recheck(user)
	return err
}

// recheck closes those of a user's sessions that do what is no longer allowed.
func (b *Broker) recheck(user string) {
	b.background(func(w *work) {
		for _, v := range b.allVHosts() {
			for _, s := range v.allSessions() {
				if s.conn.identity.Name == user {
					s.recheck(w)
				}
			}
		}
	})
}

func (b *Broker) setPermissions(w *work, userName, vhostName string, p auth.Permissions) error {
	u, v := b.users[userName], b.vhosts[vhostName]
	if u == nil {
		return refuse(ErrNotFound, "no user '%s'", userName)
	}
	if v == nil {
		return refuse(ErrNotFound, "no vhost '%s'", vhostName)
	}
	rules, err := p.Compile()
	if err != nil {
		return refuse(ErrPrecondition, "%v", err)
	}
	g := u.grants[v]
	if g == nil {
		g = &grant{id: b.newID()}
		u.grants[v] = g
	}
	g.rules.Store(rules)
	w.records.Define(store.Definition{Ref: v.ref(g.id), Kind: grantKind, Needs: [2]store.ID{u.id, v.id}, Data: encodeJSON(p)})
	return nil
}

// firstStart makes the default user and vhost, in one step.
func (b *Broker) firstStart() error {
	name, password := cmp.Or(b.options.DefaultUser, guest), b.options.DefaultPassword
	if password == "" && name != guest {
		return fmt.Errorf("the default user %q needs a password: set --default-pass", name)
	}
	a := newAccount(name, cmp.Or(password, guest), []string{"administrator"})
	return b.change(func(w *work) error {
		if err := b.putUser(w, a); err != nil {
			return err
		}
		b.putVHost(w, DefaultVHost)
		return b.setPermissions(w, name, DefaultVHost, auth.Permissions{Configure: ".*", Write: ".*", Read: ".*"})
	})
}

func checkName(kind, name string) error {
	if name == "" || len(name) > message.MaxShortString {
		return refuse(ErrPrecondition, "a %s name must have 1 to %d bytes, not %d", kind, message.MaxShortString, len(name))
	}
	return nil
}
