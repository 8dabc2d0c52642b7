package core

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/store"
)

// Grant lets a user into a vhost.
type Grant struct {
	User, VHost string
	auth.Permissions
}

// TopicGrant limits the keys that a user may publish and bind with at one topic
// exchange. Its patterns may hold {username} and {vhost}.
type TopicGrant struct {
	User     string `json:"user"`
	VHost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	Write    string `json:"write"`
	Read     string `json:"read"`
}

var allPermissions = auth.Permissions{Configure: ".*", Write: ".*", Read: ".*"}

// grant is a user's standing in one vhost. Connections hold it, so a change
// reaches them at once. It is changed under Broker.mu.
type grant struct {
	id          store.ID // 0 without permissions
	permissions auth.Permissions
	rules       atomic.Pointer[auth.Rules]
	topics      atomic.Pointer[topicGrants] // nil if there are none
}

// topicGrants are by exchange.
type topicGrants map[string]*topicGrant

type topicGrant struct {
	TopicGrant
	id    store.ID
	rules *auth.Rules
}

func (g *grant) admits() bool { return g != nil && g.rules.Load() != nil }

func (u *user) grant(v *vhost) *grant {
	if u.grants[v] == nil {
		u.grants[v] = new(grant)
	}
	return u.grants[v]
}

func (g *grant) allTopics() topicGrants {
	if g == nil || g.topics.Load() == nil {
		return nil
	}
	return *g.topics.Load()
}

func (g *grant) changeTopics(change func(topicGrants)) {
	topics := make(topicGrants)
	maps.Copy(topics, g.allTopics())
	if change(topics); len(topics) > 0 {
		g.topics.Store(&topics)
	} else {
		g.topics.Store(nil)
	}
}

func (t *topicGrant) compile() (err error) {
	names := strings.NewReplacer("{username}", regexp.QuoteMeta(t.User), "{vhost}", regexp.QuoteMeta(t.VHost))
	t.rules, err = auth.Permissions{Write: names.Replace(t.Write), Read: names.Replace(t.Read)}.Compile()
	return err
}

func (p *plan) userIn(user, vhost string) (*user, *vhost, error) {
	u, noUser := p.user(user)
	v, noVHost := p.vhost(vhost)
	return u, v, firstError(noUser, noVHost)
}

// SetPermissions says what a user may do in a vhost, on open connections too.
func (b *Broker) SetPermissions(user, vhost string, permissions auth.Permissions) error {
	return b.change(func(p *plan) error { return p.setPermissions(Grant{user, vhost, permissions}) })
}

func (p *plan) setPermissions(spec Grant) error {
	u, v, err := p.userIn(spec.User, spec.VHost)
	if err != nil {
		return err
	}
	rules, err := spec.Compile()
	if err != nil {
		return refuse(ErrPrecondition, "%v", err)
	}
	p.step(func(w *work) {
		g := u.grant(v)
		if g.id == 0 {
			g.id = p.broker.newID()
		}
		g.permissions = spec.Permissions
		g.rules.Store(rules)
		w.records.Define(store.Definition{Ref: v.ref(g.id), Kind: grantKind, Needs: [2]store.ID{u.id, v.id}, Data: encodeJSON(spec.Permissions)})
	})
	p.recheck[u] = true
	return nil
}

// ClearPermissions shuts a user out of a vhost, and closes its connections there.
func (b *Broker) ClearPermissions(user, vhost string) error {
	return b.change(func(p *plan) error {
		u, v, err := p.userIn(user, vhost)
		if err != nil {
			return err
		}
		g := u.grants[v]
		if !g.admits() {
			return refuse(ErrNotFound, "user '%s' has no permissions in vhost '%s'", user, vhost)
		}
		p.step(func(w *work) {
			w.records.Drop(v.ref(g.id))
			g.id = 0
			g.rules.Store(nil)
		})
		p.afterwards(func(w *work) {
			v.evict(w, "user '"+user+"' no longer has access to vhost '"+vhost+"'", func(c *Connection) bool { return c.grant == g && !g.admits() })
		})
		return nil
	})
}

// SetTopicPermissions acts on open connections too. Bindings that exist stay.
func (b *Broker) SetTopicPermissions(spec TopicGrant) error {
	return b.change(func(p *plan) error { return p.setTopicPermissions(spec) })
}

func (p *plan) setTopicPermissions(spec TopicGrant) error {
	u, v, err := p.userIn(spec.User, spec.VHost)
	if err != nil {
		return err
	}
	if spec.Exchange != "" {
		if err := checkTextName("exchange", spec.Exchange); err != nil {
			return err
		}
	}
	t := &topicGrant{TopicGrant: spec}
	if err := t.compile(); err != nil {
		return refuse(ErrPrecondition, "%v", err)
	}
	p.step(func(w *work) {
		u.grant(v).changeTopics(func(all topicGrants) {
			if old := all[spec.Exchange]; old != nil {
				t.id = old.id
			} else {
				t.id = p.broker.newID()
			}
			all[spec.Exchange] = t
		})
		w.records.Define(store.Definition{Ref: v.ref(t.id), Kind: topicKind, Needs: [2]store.ID{u.id, v.id}, Data: encodeJSON(spec)})
	})
	return nil
}

// ClearTopicPermissions removes those for one exchange or, if that is nil, all.
func (b *Broker) ClearTopicPermissions(user, vhost string, exchange *string) error {
	return b.change(func(p *plan) error {
		u, v, err := p.userIn(user, vhost)
		if err != nil {
			return err
		}
		for name, t := range u.grants[v].allTopics() {
			if exchange == nil || *exchange == name {
				p.step(func(w *work) {
					u.grants[v].changeTopics(func(all topicGrants) { delete(all, name) })
					w.records.Drop(v.ref(t.id))
				})
			}
		}
		if len(p.steps) == 0 {
			return refuse(ErrNotFound, "user '%s' has no such topic permissions in vhost '%s'", user, vhost)
		}
		return nil
	})
}

// Grants lists all permissions, by vhost and user.
func (b *Broker) Grants() (list []Grant) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for name, u := range b.users {
		for v, g := range u.grants {
			if g.admits() {
				list = append(list, Grant{name, v.name, g.permissions})
			}
		}
	}
	slices.SortFunc(list, func(a, b Grant) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.User, b.User)) })
	return list
}

// TopicGrants lists all topic permissions, by vhost, user and exchange.
func (b *Broker) TopicGrants() (list []TopicGrant) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, u := range b.users {
		for _, g := range u.grants {
			for _, t := range g.allTopics() {
				list = append(list, t.TopicGrant)
			}
		}
	}
	slices.SortFunc(list, func(a, b TopicGrant) int {
		return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.User, b.User), cmp.Compare(a.Exchange, b.Exchange))
	})
	return list
}
