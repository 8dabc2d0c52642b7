package transports

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"
)

const defaultHandshakeTimeout = 10 * time.Second

// Handler serves one connection. It runs on the connection's own goroutine and
// owns conn, which may live on after it returns and is counted until it is closed.
type Handler func(conn net.Conn, peer Peer)

// ListenConfig describes a TCP listener. Only Addr is required.
type ListenConfig struct {
	Addr string
	// TLS is nil for plain TCP.
	TLS *tls.Config
	// TrustedProxies may begin a connection with a PROXY header, version 1 or 2.
	// From anyone else a header is just bytes for the Handler.
	TrustedProxies []netip.Prefix
	// HandshakeTimeout covers the PROXY header and TLS together. The default is 10 s.
	HandshakeTimeout time.Duration
	// Limit defaults to NewConnLimit(0).
	Limit *ConnLimit
	// ConnBytes is what each connection counts as, before TLS, if the Handler is not a Link's.
	ConnBytes int64
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Listener accepts TCP connections, plain or with TLS.
type Listener struct {
	cfg    ListenConfig
	socket net.Listener

	mu     sync.Mutex // orders Serve's start against Close
	ctx    context.Context
	cancel context.CancelFunc

	accepting sync.WaitGroup // Serve and the handshakes
	handlers  sync.WaitGroup

	acceptFailures, refusals, handshakeFailures Throttle
}

// Listen binds cfg.Addr. Connections wait in the backlog until Serve is called.
func Listen(cfg ListenConfig) (*Listener, error) {
	lc := keepAliveConfig()
	lc.SetMultipathTCP(false) // Go's default for listeners; it makes each accept dearer
	socket, err := lc.Listen(context.Background(), "tcp", cfg.Addr)
	if err != nil {
		return nil, err
	}
	cfg.HandshakeTimeout = cmp.Or(cfg.HandshakeTimeout, defaultHandshakeTimeout)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default()).With("listener", socket.Addr().String())
	if cfg.Limit == nil {
		cfg.Limit = NewConnLimit(0)
	}
	if cfg.ConnBytes = cmp.Or(cfg.ConnBytes, plainConnBytes); cfg.TLS != nil {
		cfg.ConnBytes += tlsConnBytes
	}
	l := &Listener{cfg: cfg, socket: socket}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l, nil
}

// Addr returns the address that was bound.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// Serve accepts connections until Close, and then returns nil. It outlasts
// passing failures, such as a lack of descriptors.
func (l *Listener) Serve(h Handler) error {
	l.mu.Lock()
	if l.ctx.Err() != nil {
		l.mu.Unlock()
		return nil
	}
	l.accepting.Add(1)
	l.mu.Unlock()
	defer l.accepting.Done()

	var pause time.Duration
	for {
		conn, err := l.socket.Accept()
		switch {
		case err == nil:
			pause = 0
			l.admit(conn.(*net.TCPConn), h)
		case l.ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			l.acceptFailures.Warn(l.cfg.Logger, "cannot accept connections; retrying", slog.Any("error", err))
			pause = min(max(2*pause, time.Millisecond), 250*time.Millisecond)
			select {
			case <-time.After(pause):
			case <-l.ctx.Done():
			}
		}
	}
}

// Close stops accepting, aborts the handshakes in progress and waits for both.
// Connections that were given to the Handler stay open, and a call to it may be
// only just starting; see Wait. Close is safe to call twice.
func (l *Listener) Close() error {
	var err error
	l.mu.Lock()
	if l.ctx.Err() == nil {
		l.cancel()
		err = l.socket.Close()
	}
	l.mu.Unlock()
	l.accepting.Wait()
	return err
}

// Wait waits for every call to the Handler to return. Call it after Close, once
// the Handler's connections have been told to end.
func (l *Listener) Wait() { l.handlers.Wait() }

func (l *Listener) admit(socket *net.TCPConn, h Handler) {
	peer := Peer{Remote: addrPort(socket.RemoteAddr()), Local: addrPort(socket.LocalAddr()), Transport: "tcp"}
	if err := l.cfg.Limit.admit(l.cfg.ConnBytes); err != nil {
		l.refusals.Warn(l.cfg.Logger, "connection refused: "+err.Error(),
			slog.Int("limit", l.cfg.Limit.Max()), slog.Int("open", l.cfg.Limit.Open()), slog.Any("remote", peer.Remote))
		_ = socket.Close()
		return
	}
	conn := &tcpConn{TCPConn: socket, limit: l.cfg.Limit, bytes: l.cfg.ConnBytes}
	proxied := trusts(l.cfg.TrustedProxies, peer.Remote.Addr())
	if !proxied && l.cfg.TLS == nil {
		l.handlers.Go(func() { h(conn, peer) })
		return
	}
	l.accepting.Go(func() {
		// A new goroutine leaves behind the deep stack that a handshake needs.
		if ready, peer, ok := l.prepare(conn, peer, proxied); ok {
			l.handlers.Go(func() { h(ready, peer) })
		}
	})
}

// prepare runs the handshakes until the timeout or Close, and closes conn if they fail.
func (l *Listener) prepare(conn *tcpConn, peer Peer, proxied bool) (net.Conn, Peer, bool) {
	ctx, cancel := context.WithTimeout(l.ctx, l.cfg.HandshakeTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	ready, err := l.handshake(conn, &peer, proxied)
	if !keep() {
		err = fmt.Errorf("not finished within %v", l.cfg.HandshakeTimeout)
	}
	if err == nil {
		return ready, peer, true
	}
	// Health checks connect and leave without a word.
	if l.ctx.Err() == nil && !errors.Is(err, io.EOF) {
		l.handshakeFailures.Warn(l.cfg.Logger, "handshake failed", slog.Any("remote", peer.Remote), slog.Any("error", err))
	}
	_ = conn.Close()
	return nil, peer, false
}

func (l *Listener) handshake(conn *tcpConn, peer *Peer, proxied bool) (net.Conn, error) {
	if proxied {
		var err error
		if conn.early, err = readProxyHeader(conn.TCPConn, peer); err != nil {
			return nil, fmt.Errorf("PROXY header: %w", err)
		}
	}
	if l.cfg.TLS == nil {
		return conn, nil
	}
	secure := tls.Server(conn, l.cfg.TLS)
	if err := secure.Handshake(); err != nil {
		return nil, err
	}
	peer.Transport = "tls"
	peer.identify(secure.ConnectionState())
	return secure, nil
}
