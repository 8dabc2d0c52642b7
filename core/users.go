package core

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/store"
)

const administratorTag = "administrator"

// UserSpec describes a user. With the zero Hash it can log in only by certificate.
type UserSpec struct {
	Name string    `json:"name"`
	Hash auth.Hash `json:"hash"`
	Tags []string  `json:"tags,omitempty"`
}

// user is changed only by plans, under Broker.mu.
type user struct {
	id      store.ID
	account atomic.Pointer[account] // replaced, never modified
	grants  map[*vhost]*grant
}

// account is the stored part of a user.
type account struct {
	UserSpec
	// TokenKey signs the user's tokens.
	TokenKey []byte `json:"token_key"`
	// Serial tells the user from others who have had its name. It is 0 if the user
	// was stored without one, as is all that belongs to that user.
	Serial store.ID `json:"serial,omitempty"`
}

// PutUser is DefineUser with a password, which it hashes.
func (b *Broker) PutUser(name, password string, tags ...string) error {
	return b.DefineUser(UserSpec{name, hashPassword(password), tags})
}

func hashPassword(password string) auth.Hash {
	if password == guest {
		return auth.HashPublicPassword(password)
	}
	return auth.HashPassword(password)
}

// DefineUser creates a user, or replaces its hash and tags. With a new hash, the
// tokens that it has made die.
func (b *Broker) DefineUser(spec UserSpec) error {
	return b.change(func(p *plan) error { return p.defineUser(spec) })
}

func (p *plan) defineUser(spec UserSpec) error {
	if err := checkTextName("user", spec.Name); err != nil {
		return err
	}
	if err := spec.Hash.Validate(); err != nil {
		return refuse(ErrPrecondition, "%v", err)
	}
	spec.Tags = slices.Clone(spec.Tags)
	u, err := p.user(spec.Name)
	if err != nil {
		u = &user{id: p.broker.newID(), grants: make(map[*vhost]*grant)}
		p.users[spec.Name] = u
	}
	p.step(func(w *work) {
		a, old := &account{spec, make([]byte, 32), u.id}, u.account.Load()
		if old != nil {
			a.Serial = old.Serial
		}
		if old != nil && len(spec.Hash.Data) > 0 && bytes.Equal(old.Hash.Data, spec.Hash.Data) {
			a.TokenKey = old.TokenKey
		} else {
			_, _ = rand.Read(a.TokenKey) // it never fails
		}
		u.account.Store(a)
		p.broker.users[spec.Name] = u
		w.records.Define(store.Definition{Ref: store.Ref{ID: u.id}, Kind: userKind, Data: encodeJSON(a)})
	})
	p.recheck[u] = true
	return nil
}

// DeleteUser removes a user with its permissions, and closes its connections. A later
// user of that name inherits none of its tokens, webhooks, jobs or idempotency keys.
func (b *Broker) DeleteUser(name string) error {
	return b.change(func(p *plan) error {
		u, err := p.user(name)
		if err != nil {
			return err
		}
		p.step(func(w *work) {
			delete(b.users, name)
			u.account.Store(&account{UserSpec: UserSpec{Name: name}})
			for _, g := range u.grants {
				g.rules.Store(nil)
			}
			w.records.Drop(store.Ref{ID: u.id})
			b.record.UserDeleted = true
			b.storeRecord(w)
		})
		p.afterwards(func(w *work) {
			for _, v := range b.allVHosts() {
				v.evict(w, fmt.Sprintf("user '%s' is deleted", name), func(c *Connection) bool { return c.identity.user == u })
			}
		})
		return nil
	})
}

// Users lists them by name.
func (b *Broker) Users() []UserSpec {
	b.mu.RLock()
	defer b.mu.RUnlock()
	list := make([]UserSpec, 0, len(b.users))
	for _, name := range slices.Sorted(maps.Keys(b.users)) {
		list = append(list, b.users[name].account.Load().UserSpec)
	}
	return list
}

// User describes one user.
func (b *Broker) User(name string) (UserSpec, bool) {
	if id := b.identify(name); id.user != nil {
		return id.account.UserSpec, true
	}
	return UserSpec{}, false
}

// ResetPassword sets a user's password and keeps its tags. A user that does not
// exist is made, as an administrator.
func (b *Broker) ResetPassword(name, password string, administrator bool) (created bool, err error) {
	old, exists := b.User(name)
	tags := slices.Clone(old.Tags)
	if (administrator || !exists) && !slices.Contains(tags, administratorTag) {
		tags = append(tags, administratorTag)
	}
	return !exists, b.PutUser(name, password, tags...)
}
