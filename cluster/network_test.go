package cluster_test

import (
	"context"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	latency     = time.Millisecond
	windowBytes = 256 << 10
)

type route struct{ from, to string }

// network is TCP in memory, for a synctest bubble. An address is HOST:PORT.
type network struct {
	dials atomic.Int64 // that got through

	mu        sync.Mutex
	listeners map[string]*listener
	conns     map[*conn]bool
	lossy     map[route]bool // packets are lost, so bytes wait until it heals
	barred    map[route]bool // connections made in this direction are reset
	healed    chan struct{}
	perByte   time.Duration // what a byte adds to the time of those behind it
}

func newNetwork() *network {
	return &network{
		listeners: map[string]*listener{}, conns: map[*conn]bool{},
		lossy: map[route]bool{}, barred: map[route]bool{}, healed: make(chan struct{}),
	}
}

func (n *network) lose(from, to string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lossy[route{from, to}] = true
}

func (n *network) bar(from, to string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.barred[route{from, to}] = true
	for c := range n.conns {
		if c.dialled && c.out.route == (route{from, to}) {
			c.in.reset, c.out.reset = true, true
			c.wakeLocked()
		}
	}
}

// blackhole has every open connection lose all from now on, its end included, as
// when a firewall forgets them. New ones work.
func (n *network) blackhole() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.conns {
		c.in.dead, c.out.dead = true, true
	}
}

func (n *network) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.lossy)
	clear(n.barred)
	close(n.healed)
	n.healed = make(chan struct{})
}

func (n *network) limit(bytesPerSecond int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.perByte = time.Second / time.Duration(bytesPerSecond)
}

type address string

func (address) Network() string  { return "memory" }
func (a address) String() string { return string(a) + ":1" }

type listener struct {
	net     *network
	host    string
	backlog chan *conn
}

func (n *network) listen(host string) net.Listener {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners[host] = &listener{n, host, make(chan *conn, 256)}
	return n.listeners[host]
}

func (l *listener) Addr() net.Addr { return address(l.host) }

func (l *listener) Accept() (net.Conn, error) {
	if c, ok := <-l.backlog; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	l.net.mu.Lock()
	defer l.net.mu.Unlock()
	if l.net.listeners[l.host] == l {
		delete(l.net.listeners, l.host)
		close(l.backlog)
	}
	return nil
}

func (n *network) dialer(from string) func(context.Context, string) (net.Conn, error) {
	return func(ctx context.Context, addr string) (net.Conn, error) {
		to, _, _ := net.SplitHostPort(addr)
		n.mu.Lock()
		if n.lossy[route{from, to}] || n.lossy[route{to, from}] {
			n.mu.Unlock()
			<-ctx.Done()
			return nil, ctx.Err()
		}
		defer n.mu.Unlock()
		l := n.listeners[to]
		if l == nil || n.barred[route{from, to}] {
			return nil, syscall.ECONNREFUSED
		}
		there, back := newStream(from, to), newStream(to, from)
		near, far := &conn{net: n, in: back, out: there, dialled: true}, &conn{net: n, in: there, out: back}
		select {
		case l.backlog <- far:
			n.conns[near] = true
			n.dials.Add(1)
			return near, nil
		default:
			return nil, syscall.ECONNREFUSED
		}
	}
}

type packet struct {
	data []byte // nil ends the stream
	due  time.Time
}

// stream is one direction of a connection, guarded by the network's mutex.
type stream struct {
	route
	packets            []packet
	bytes              int
	busyUntil          time.Time
	abandoned, reset   bool
	dead               bool
	readable, writable chan struct{}
}

func newStream(from, to string) *stream {
	return &stream{route: route{from, to}, readable: make(chan struct{}, 1), writable: make(chan struct{}, 1)}
}

type conn struct {
	net             *network
	in, out         *stream
	dialled, closed bool
	readBy, writeBy time.Time
}

func nudge(chans ...chan struct{}) {
	for _, c := range chans {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}

func (c *conn) wakeLocked() { nudge(c.in.readable, c.in.writable, c.out.readable, c.out.writable) }

// waitLocked returns at a nudge, a healing or the earliest of the times that are set.
func (c *conn) waitLocked(nudged chan struct{}, times ...time.Time) {
	wait, healed := time.Hour, c.net.healed
	for _, t := range times {
		if !t.IsZero() {
			wait = min(wait, time.Until(t))
		}
	}
	c.net.mu.Unlock()
	defer c.net.mu.Lock()
	select {
	case <-nudged:
	case <-healed:
	case <-time.After(wait):
	}
}

func passed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

func (c *conn) Read(p []byte) (int, error) {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	for s := c.in; ; {
		switch {
		case c.closed:
			return 0, net.ErrClosed
		case s.reset:
			return 0, syscall.ECONNRESET
		case passed(c.readBy):
			return 0, os.ErrDeadlineExceeded
		case len(s.packets) == 0 || s.dead || c.net.lossy[s.route]:
			c.waitLocked(s.readable, c.readBy)
		case !passed(s.packets[0].due):
			c.waitLocked(s.readable, c.readBy, s.packets[0].due)
		case s.packets[0].data == nil:
			return 0, io.EOF
		default:
			n := copy(p, s.packets[0].data)
			if s.packets[0].data = s.packets[0].data[n:]; len(s.packets[0].data) == 0 {
				s.packets = s.packets[1:]
			}
			s.bytes -= n
			nudge(s.writable)
			return n, nil
		}
	}
}

func (c *conn) Write(p []byte) (int, error) {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	for s := c.out; ; {
		switch {
		case c.closed:
			return 0, net.ErrClosed
		case s.reset || s.abandoned && !s.dead && !c.net.lossy[c.in.route]:
			return 0, syscall.ECONNRESET
		case passed(c.writeBy):
			return 0, os.ErrDeadlineExceeded
		case s.bytes >= windowBytes:
			c.waitLocked(s.writable, c.writeBy)
		default:
			if passed(s.busyUntil) || s.busyUntil.IsZero() {
				s.busyUntil = time.Now()
			}
			s.busyUntil = s.busyUntil.Add(time.Duration(len(p)) * c.net.perByte)
			s.packets, s.bytes = append(s.packets, packet{append([]byte{}, p...), s.busyUntil.Add(latency)}), s.bytes+len(p)
			nudge(s.readable)
			return len(p), nil
		}
	}
}

func (c *conn) Close() error {
	return c.edit(func() {
		c.closed, c.in.abandoned = true, true
		c.out.packets = append(c.out.packets, packet{due: time.Now().Add(latency)})
		delete(c.net.conns, c)
	})
}

func (c *conn) edit(change func()) error {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	change()
	c.wakeLocked()
	return nil
}

func (c *conn) LocalAddr() net.Addr                { return address(c.out.from) }
func (c *conn) RemoteAddr() net.Addr               { return address(c.out.to) }
func (c *conn) SetDeadline(t time.Time) error      { return c.edit(func() { c.readBy, c.writeBy = t, t }) }
func (c *conn) SetReadDeadline(t time.Time) error  { return c.edit(func() { c.readBy = t }) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.edit(func() { c.writeBy = t }) }
