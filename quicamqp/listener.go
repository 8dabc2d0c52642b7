package quicamqp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/qlogwriter"

	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/transports"
)

const (
	// DefaultMaxLogins is how many connections may be in their handshake or login.
	DefaultMaxLogins = 256
	// LeastIdleTimeout is longer than the default heartbeat takes to give up.
	LeastIdleTimeout = 3 * amqp.DefaultHeartbeat

	serverKeepAlive = 30 * time.Second
	// closeGrace is how long Close lets connections deliver their last words.
	closeGrace = time.Second
	http3ALPN  = "h3"
)

// ListenConfig describes a Listener. It needs Addr, and TLS or Identity.
type ListenConfig struct {
	Addr string
	// TLS, if set, is used in place of the Identity's certificate.
	TLS *tls.Config
	// Identity also lets clients learn at once that a restart has ended their connections.
	Identity *Identity
	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// NoSpareCopies keeps both ends from repeating small writes on a lossy link.
	NoSpareCopies bool
	// NoFallback leaves the TCP port alone. Otherwise the Listener takes AMQP over
	// TLS there, with the same certificate, for clients whose UDP is blocked.
	NoFallback bool
	// TrustedProxies may send a PROXY header to the TCP port.
	TrustedProxies []netip.Prefix
	// HTTP3, if set, serves the connections that ask for HTTP/3, until they end.
	HTTP3 func(*quic.Conn)
	// Forward, if set, is asked by Serve for each QUIC connection. If it gives a
	// stream, the connection is relayed over that to ServeRelayed at its other end.
	// With nil and no error it is served here.
	Forward func(context.Context, transports.Peer) (net.Conn, error)
	// Fallback, if set, takes from Serve the connections that come over TLS.
	Fallback transports.Handler
	// Memory defaults to the share of core.DefaultMemoryLimit, charged to no broker.
	Memory *Memory

	MaxChannels  uint16                // the default is DefaultMaxChannels
	MaxLogins    int                   // the default is DefaultMaxLogins
	LoginTimeout time.Duration         // the default is amqp.DefaultLoginTimeout
	IdleTimeout  time.Duration         // at least LeastIdleTimeout
	Limit        *transports.ConnLimit // the default is transports.NewConnLimit(0)
}

// Listener accepts AMQP over QUIC on a UDP port, and over TLS on the TCP port of
// the same number.
type Listener struct {
	cfg       ListenConfig
	transport *quic.Transport
	quic      *quic.Listener
	fallback  *transports.Listener // or nil
	identity  atomic.Pointer[Identity]

	serving  chan struct{} // closed once overQUIC is set
	overQUIC func(*session, transports.Peer)
	accepted chan error // why no more are

	logins     atomic.Int64
	http3Conns atomic.Int64
	refusals   transports.Throttle

	handlers sync.WaitGroup
	conns    transports.Registry[*quic.Conn]
	ending   context.Context // done when connections get no more time
	end      context.CancelFunc
	closing  sync.Once
}

// Listen binds cfg.Addr. Connections wait until Serve or ServeMerged is called.
func Listen(cfg ListenConfig) (*Listener, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	addr, err := net.ResolveUDPAddr("udp", cfg.Addr)
	if err != nil {
		return nil, err
	}
	// A port that is free for UDP may be taken for TCP.
	for tries := 1; ; tries++ {
		socket, err := net.ListenUDP("udp", addr)
		if err != nil {
			return nil, err
		}
		l, err := listenOn(wrapSocket(socket, 8), cfg)
		if err == nil {
			return l, nil
		}
		if _ = socket.Close(); addr.Port != 0 || tries == 10 {
			return nil, err
		}
	}
}

func (cfg *ListenConfig) complete() error {
	if cfg.TLS == nil && cfg.Identity == nil {
		return errors.New("a QUIC listener needs a TLS configuration or an Identity")
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	cfg.Memory = cmp.Or(cfg.Memory, NewMemory(core.DefaultMemoryLimit, nil, cfg.Logger))
	cfg.MaxChannels = cmp.Or(cfg.MaxChannels, DefaultMaxChannels)
	cfg.MaxLogins = cmp.Or(cfg.MaxLogins, DefaultMaxLogins)
	cfg.LoginTimeout = cmp.Or(cfg.LoginTimeout, amqp.DefaultLoginTimeout)
	cfg.IdleTimeout = max(cfg.IdleTimeout, LeastIdleTimeout)
	cfg.Limit = cmp.Or(cfg.Limit, transports.NewConnLimit(0))
	return nil
}

func listenOn(socket net.PacketConn, cfg ListenConfig) (l *Listener, err error) {
	l = &Listener{cfg: cfg, serving: make(chan struct{}), accepted: make(chan error, 1)}
	if l.identity.Store(cfg.Identity); cfg.TLS == nil {
		cfg.TLS = &tls.Config{
			GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &l.identity.Load().Certificate, nil },
			SessionTicketsDisabled: true, // as on the broker's other TLS ports
		}
	}
	if !cfg.NoFallback {
		l.fallback, err = transports.Listen(transports.ListenConfig{
			Addr: socket.LocalAddr().String(), TLS: cfg.TLS, TrustedProxies: cfg.TrustedProxies,
			HandshakeTimeout: cfg.LoginTimeout, Limit: cfg.Limit, Logger: cfg.Logger,
		})
		if err != nil {
			return nil, err
		}
	}
	l.transport = &quic.Transport{Conn: socket, ConnContext: l.admit, VerifySourceAddress: l.underLoad}
	if cfg.Identity != nil {
		l.transport.StatelessResetKey = &cfg.Identity.resetKey
	}
	streams := int(cfg.MaxChannels) + 1
	config := quicConfig(streams, serverStreamWindow)
	config.MaxIncomingStreams, config.MaxIncomingUniStreams = int64(streams), -1
	config.KeepAlivePeriod, config.MaxIdleTimeout = serverKeepAlive, cfg.IdleTimeout
	config.HandshakeIdleTimeout = cfg.LoginTimeout / 2 // the whole handshake gets twice this
	config.EnableDatagrams = !cfg.NoSpareCopies
	config.Tracer = func(ctx context.Context, _ bool, _ quic.ConnectionID) qlogwriter.Trace {
		return trace{accountOf(ctx)}
	}
	config.GetConfigForClient = func(*quic.ClientInfo) (*quic.Config, error) {
		own := config.Clone()
		own.MaxStreamReceiveWindow = uint64(cfg.Memory.streamWindow())
		return own, nil
	}
	protocols := []string{ALPN}
	if cfg.HTTP3 != nil {
		protocols, config.MaxIncomingUniStreams = append(protocols, http3ALPN), 8
	}
	if l.quic, err = l.transport.Listen(offering(cfg.TLS, protocols), config); err != nil {
		if l.fallback != nil {
			err = errors.Join(err, l.fallback.Close())
		}
		return nil, err
	}
	l.ending, l.end = context.WithCancel(context.Background())
	// Until a connection is accepted nothing can end it, whatever it holds.
	l.handlers.Go(func() { l.accepted <- l.accept() })
	return l, nil
}

// offering returns base with other application protocols.
func offering(base *tls.Config, protocols []string) *tls.Config {
	config := base.Clone()
	config.NextProtos = protocols
	if base.GetConfigForClient != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := base.GetConfigForClient(hello)
			if chosen != nil {
				chosen = offering(chosen, protocols)
			}
			return chosen, err
		}
	}
	return config
}

// Addr returns the UDP address that was bound.
func (l *Listener) Addr() net.Addr { return l.quic.Addr() }

// StopAccepting makes Serve return, and leaves connections open.
func (l *Listener) StopAccepting() error {
	err := l.quic.Close()
	if l.fallback != nil {
		err = errors.Join(err, l.fallback.Close())
	}
	return err
}

// Close stops accepting, gives QUIC connections a second to end by themselves,
// ends the rest and frees the port. It does not end connections over TCP, nor wait
// for a transports.Handler; see Wait. It is safe to call twice.
func (l *Listener) Close() (err error) {
	l.closing.Do(func() {
		err = l.StopAccepting()
		grace := time.AfterFunc(closeGrace, l.end)
		defer grace.Stop()
		defer l.end()
		l.conns.Close(func(*quic.Conn) {})
		err = errors.Join(err, l.transport.Close(), l.transport.Conn.Close())
	})
	return err
}

// Wait waits for every call to a handler to return. Call it after Close, once the
// handlers' connections have been told to end.
func (l *Listener) Wait() {
	if l.handlers.Wait(); l.fallback != nil {
		l.fallback.Wait()
	}
}
