package core

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/warrenmq/warren/core/message"
)

// Client is what a front end knows of the program at the other end of a connection.
type Client struct {
	Protocol, Transport, Mechanism string
	Remote, Local                  netip.AddrPort
	Properties                     message.Table
	Heartbeat                      time.Duration
	FrameMax, ChannelMax           int
}

type client struct {
	Client
	name  string
	since time.Time
	evict func(reason string)
}

// clientNames finds announced connections by name.
type clientNames struct {
	mu      sync.Mutex
	byName  map[string]*Connection
	clashes int
}

// add makes c's name unique: clients behind a proxy can share their addresses.
func (n *clientNames) add(c *Connection) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byName == nil {
		n.byName = make(map[string]*Connection)
	}
	if n.byName[c.client.name] != nil {
		n.clashes++
		c.client.name += " #" + strconv.Itoa(n.clashes)
	}
	n.byName[c.client.name] = c
}

func (n *clientNames) remove(c *Connection) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byName[c.client.name] == c {
		delete(n.byName, c.client.name)
	}
}

func (n *clientNames) find(name string) *Connection {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.byName[name]
}

// Announce makes a lasting connection known to operators, before its first
// session. evict must make it end, and not wait for that. It counts against the
// vhost's limit until Close.
func (c *Connection) Announce(info Client, evict func(reason string)) error {
	v := c.vhost
	announced := &client{info, info.Remote.String() + " -> " + info.Local.String(), time.Now(), evict}
	v.sessionsMu.Lock()
	defer v.sessionsMu.Unlock()
	// Whoever takes the permissions away looks for connections only afterwards.
	if !c.grant.admits() {
		return c.identity.shutOut(v.name)
	}
	if limit := v.status.Load().Limits.MaxConnections; limit != nil && len(v.connections) >= *limit {
		return refuse(ErrNotAllowed, "access to vhost '%s' refused for user '%s': connection limit (%d) is reached", v.name, c.identity.Name, *limit)
	}
	if len(info.Properties) > SmallBytes {
		if err := c.CheckRoom(); err != nil {
			return err
		}
	}
	v.broker.pressure.clients.used.Add(int64(len(info.Properties)))
	c.client, v.connections[c] = announced, struct{}{}
	v.broker.clients.add(c)
	v.opened++
	return nil
}

func (c *Connection) withdraw() {
	if c.client != nil {
		c.vhost.sessionsMu.Lock()
		defer c.vhost.sessionsMu.Unlock()
		if _, open := c.vhost.connections[c]; open {
			c.vhost.broker.pressure.clients.used.Add(-int64(len(c.client.Properties)))
		}
		delete(c.vhost.connections, c)
		c.vhost.broker.clients.remove(c)
	}
}

// SetBlocked shows operators whether the connection's publishes are held back.
func (c *Connection) SetBlocked(blocked bool) { c.blocked.Store(blocked) }

func (c *Connection) name() string {
	if c == nil || c.client == nil {
		return ""
	}
	return c.client.name
}

func (c *Connection) remote() netip.AddrPort {
	if c.client == nil {
		return netip.AddrPort{}
	}
	return c.client.Remote
}

func (v *vhost) allConnections() []*Connection {
	v.sessionsMu.Lock()
	defer v.sessionsMu.Unlock()
	return slices.Collect(maps.Keys(v.connections))
}

// evict ends the chosen connections, and the sessions of those that were never announced.
func (v *vhost) evict(w *work, reason string, chosen func(*Connection) bool) {
	for _, c := range v.allConnections() {
		if chosen(c) {
			c.client.evict(reason)
		}
	}
	for _, s := range v.allSessions() {
		if s.conn.client == nil && chosen(s.conn) {
			s.fail(w, refuse(ErrAccessRefused, "%s", reason))
		}
	}
}

// CloseConnection makes a connection end, and does not wait for that.
func (b *Broker) CloseConnection(name, reason string) error {
	c := b.clients.find(name)
	if c == nil {
		return refuse(ErrNotFound, "no connection '%s'", name)
	}
	c.client.evict(reason)
	return nil
}

// ConnectionStatus is an announced connection at one moment.
type ConnectionStatus struct {
	Client
	Name, User, VHost string
	Since             time.Time
	Blocked           bool
	Channels          int
	Traffic           Traffic // of its open channels
}

// Connections lists those of one vhost or, for "", of all.
func (b *Broker) Connections(vhost string) (list []ConnectionStatus) {
	for _, v := range b.vhostsNamed(vhost) {
		connections := v.allConnections()
		slices.SortFunc(connections, func(a, b *Connection) int { return cmp.Compare(a.client.name, b.client.name) })
		list = append(list, v.describe(connections)...)
	}
	return list
}

// Connection describes one connection.
func (b *Broker) Connection(name string) (ConnectionStatus, bool) {
	if c := b.clients.find(name); c != nil {
		return c.vhost.describe([]*Connection{c})[0], true
	}
	return ConnectionStatus{}, false
}

func (v *vhost) describe(connections []*Connection) []ConnectionStatus {
	list, byConnection := make([]ConnectionStatus, len(connections)), make(map[*Connection]*ConnectionStatus, len(connections))
	for i, c := range connections {
		list[i] = ConnectionStatus{Client: c.client.Client, Name: c.client.name, User: c.identity.Name, VHost: v.name, Since: c.client.since, Blocked: c.blocked.Load()}
		byConnection[c] = &list[i]
	}
	now := time.Now().UnixMilli()
	for _, s := range v.allSessions() {
		if status := byConnection[s.conn]; status != nil {
			status.Channels++
			status.Traffic.Add(new(s.status(now).Traffic))
		}
	}
	return list
}

// ChannelStatus is a session of an announced connection at one moment.
type ChannelStatus struct {
	Connection, User, VHost  string
	Remote                   netip.AddrPort
	Number                   int
	Confirm, Transactional   bool
	Prefetch, SharedPrefetch int
	Consumers, Unacked       int
	Traffic                  Traffic
}

// Channels lists those of one vhost or, for "", of all.
func (b *Broker) Channels(vhost string) (list []ChannelStatus) {
	now := time.Now().UnixMilli()
	for _, v := range b.vhostsNamed(vhost) {
		sessions := slices.DeleteFunc(v.allSessions(), func(s *Session) bool { return s.conn.client == nil })
		slices.SortFunc(sessions, func(a, b *Session) int {
			return cmp.Or(cmp.Compare(a.conn.client.name, b.conn.client.name), cmp.Compare(a.number.Load(), b.number.Load()))
		})
		list = slices.Grow(list, len(sessions))
		for _, s := range sessions {
			list = append(list, s.status(now))
		}
	}
	return list
}

func (s *Session) status(now int64) ChannelStatus {
	c := s.conn
	s.mu.Lock()
	defer s.mu.Unlock()
	return ChannelStatus{
		Connection: c.name(), User: c.identity.Name, VHost: c.vhost.name, Remote: c.remote(), Number: int(s.number.Load()),
		Confirm: s.confirming, Transactional: s.transactional, Prefetch: s.prefetch, SharedPrefetch: int(s.shared.limit.Load()),
		Consumers: len(s.consumers.list), Unacked: s.unacked.len() - s.unacked.holes, Traffic: trafficOf(s.traffic, now),
	}
}
