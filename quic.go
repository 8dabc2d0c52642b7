package warren

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/quicamqp"
	"github.com/warrenmq/warren/transports"
)

// listenQUIC comes after the other listeners. secure is nil without --tls-cert.
func (s *Server) listenQUIC(secure *tls.Config, fallback transports.Handler) error {
	c := &s.config
	addr, err := c.Address(c.QUIC)
	if err != nil {
		return err
	}
	identity, err := quicamqp.LoadIdentity(c.dataDir())
	if err != nil {
		return err
	}
	config := quicamqp.ListenConfig{
		Addr: addr, TLS: secure, Identity: identity, Logger: c.Logger, NoSpareCopies: c.QUICNoSpareCopies,
		NoFallback:     collides(s.Addr("amqps"), addr) || strings.EqualFold(c.AMQPS, Off),
		TrustedProxies: prefixes(c.TrustedProxy), Limit: s.limit, Fallback: fallback,
		Memory:      quicamqp.NewMemory(s.core.MemoryLimit, s.broker, c.Logger),
		MaxChannels: c.QUICMaxChannels, MaxLogins: c.QUICMaxLogins,
		LoginTimeout: c.LoginTimeout, IdleTimeout: 3 * c.Heartbeat,
	}
	if reaches(s.Addr("http"), addr) || reaches(s.Addr("https"), addr) {
		config.HTTP3 = s.http.ServeHTTP3
	}
	if s.member != nil {
		s.relayQUIC(&config)
	}
	if s.quic, err = quicamqp.Listen(config); err != nil {
		return fmt.Errorf("%w (it takes this port for UDP and, for clients that cannot use UDP, for TCP; give another, or off)", err)
	}
	if config.HTTP3 != nil {
		s.http.AdvertiseHTTP3(port(s.quic.Addr().String()))
	}
	return nil
}

// relayQUIC has followers pass their QUIC connections on, and the leader take them.
func (s *Server) relayQUIC(config *quicamqp.ListenConfig) {
	const service = "quic"
	p, memory := s.member.proxy, config.Memory
	config.Forward = func(ctx context.Context, peer transports.Peer) (net.Conn, error) { return p.Pipe(ctx, service, peer) }
	p.Handler(service, ofEngine(s, func(e *engine) transports.Handler {
		return func(pipe net.Conn, peer transports.Peer) { quicamqp.ServeRelayed(pipe, peer, e.amqp, memory) }
	}))
}

// quicKeyPair returns the self-signed key that clients pin, as PEM, or nil if QUIC is off.
func (s *Server) quicKeyPair() []byte {
	if s.quic == nil {
		return nil
	}
	return slices.Clone(s.quic.Identity())
}

// collides reports whether a listener keeps the other address from being bound for TCP.
func collides(listener, other string) bool {
	bound, err := netip.ParseAddrPort(listener)
	if err != nil {
		return false // it is off
	}
	wanted, err := net.ResolveUDPAddr("udp", other)
	if err != nil || wanted.Port != int(bound.Port()) {
		return false
	}
	return wanted.IP == nil || wanted.IP.IsUnspecified() || bound.Addr().IsUnspecified() || bound.Addr() == wanted.AddrPort().Addr().Unmap()
}

// reaches reports whether a listener is open to all who can reach the other
// address, so that HTTP/3 there exposes nothing that the operator has kept closed.
func reaches(listener, other string) bool {
	bound, err := netip.ParseAddrPort(listener)
	if err != nil {
		return false // it is off
	}
	wanted, err := net.ResolveUDPAddr("udp", other)
	return err == nil && (bound.Addr().IsUnspecified() || wanted.IP.IsLoopback() || bound.Addr() == wanted.AddrPort().Addr().Unmap())
}

func port(addr string) string {
	_, port, _ := net.SplitHostPort(addr) // "" for a listener that is off
	return port
}

func (s *Server) serveQUIC() {
	err := s.quic.Serve(ofEngine(s, func(e *engine) *amqp.Server { return e.amqp }))
	if err != nil {
		s.config.Logger.Error("a listener has stopped", "protocol", "quic", "error", err)
	}
}
