package core

import (
	"sync/atomic"

	"github.com/warrenmq/warren/core/auth"
)

// Connection is a user's presence in a vhost. It owns exclusive queues, and is
// safe for concurrent use.
type Connection struct {
	identity Identity
	vhost    *vhost
	grant    *grant
	// privatePrefix starts the names of a token's subscriptions.
	privatePrefix string

	client  *client // nil unless it was announced
	blocked atomic.Bool

	exclusive map[*queue]struct{} // guarded by vhost.mu
}

// Connect enters a vhost.
func (b *Broker) Connect(id Identity, vhost string) (*Connection, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	v := b.vhosts[vhost]
	if v == nil {
		return nil, refuse(ErrNotAllowed, "vhost %s not found", vhost)
	}
	g := id.user.grants[v]
	if !g.admits() || id.scope != nil && id.VHost != vhost {
		return nil, id.shutOut(vhost)
	}
	c := &Connection{identity: id, vhost: v, grant: g}
	if id.scope != nil {
		c.privatePrefix = madeUpName()
	}
	return c, nil
}

func (id *Identity) shutOut(vhost string) error {
	return refuse(ErrNotAllowed, "access to vhost '%s' refused for user '%s'", vhost, id.Name)
}

// MayEnter reports whether a user has permissions in a vhost.
func (b *Broker) MayEnter(id Identity, vhost string) bool {
	_, err := b.Connect(id, vhost)
	return err == nil
}

// Close deletes the connection's exclusive queues. Its sessions must be closed.
func (c *Connection) Close() {
	v := c.vhost
	c.withdraw()
	v.mu.RLock()
	var owned []*queue
	for q := range c.exclusive {
		owned = append(owned, q)
	}
	v.mu.RUnlock()
	if len(owned) == 0 {
		return
	}
	w := v.broker.getWork()
	for _, q := range owned {
		v.deleteQueueIf(w, q, always)
	}
	w.finish(false)
	w.release()
}

// accessCheck is Connection.check or, where a token's scope was judged otherwise, checkUser.
type accessCheck func(auth.Access, resource) error

func (c *Connection) check(access auth.Access, r resource) error {
	if c.identity.scope != nil {
		if err := c.checkScope(access, r); err != nil {
			return err
		}
	}
	return c.checkUser(access, r)
}

func (c *Connection) checkUser(access auth.Access, r resource) error {
	if r.name == "" && r.kind == "exchange" {
		r.name = "amq.default"
	}
	if allowed, err := c.grant.rules.Load().Allow(access, r.name); allowed {
		return nil
	} else if err != nil {
		return c.unjudged(access, r.name, err)
	}
	return refuse(ErrAccessRefused, "%s access to %s refused for user '%s'", access, r, c.identity.Name)
}

// checkTopic judges a routing key by the user's topic permissions, if x has any.
func (c *Connection) checkTopic(access auth.Access, x *exchange, key []byte) error {
	topics := c.grant.topics.Load()
	if topics == nil || x.matching != "topic" {
		return nil
	}
	t := (*topics)[x.spec.Name]
	if t == nil {
		return nil
	}
	if allowed, err := t.rules.Allow(access, string(key)); err != nil {
		return c.unjudged(access, string(key), err)
	} else if !allowed {
		return refuse(ErrAccessRefused, "%s access to topic '%s' in %s refused for user '%s'", access, key, c.vhost.exchangeNamed(x.spec.Name), c.identity.Name)
	}
	return nil
}

func (c *Connection) unjudged(access auth.Access, name string, why error) error {
	return refuse(ErrAccessRefused, "cannot try the %s permission of user '%s' on '%s': %v", access, brief(c.identity.Name), brief(name), why)
}

// findQueue needs vhost.mu. It hides the queues of direct replies.
func (c *Connection) findQueue(name string) (*queue, error) {
	q := c.vhost.queues[name]
	switch {
	case q == nil || q.replies:
		return nil, c.vhost.queueNamed(name).missing()
	case q.owner != nil && q.owner != c:
		return nil, locked(q)
	}
	return q, nil
}

// useQueue returns a queue that the connection may access in that way.
func (c *Connection) useQueue(access auth.Access, name string) (*queue, error) {
	if err := c.check(access, c.vhost.queueNamed(name)); err != nil {
		return nil, err
	}
	c.vhost.mu.RLock()
	defer c.vhost.mu.RUnlock()
	return c.findQueue(name)
}

func locked(q *queue) error {
	return refuse(ErrLocked, "cannot obtain exclusive access to locked %s: "+
		"it belongs to another connection, or its exclusive flag differs from the first declaration", q.resource())
}
