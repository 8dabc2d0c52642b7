package warren

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/quicamqp"
	"github.com/warrenmq/warren/transports"
)

// listenQUIC comes after the other listeners. secure is nil without --tls-cert.
func (s *Server) listenQUIC(secure *tls.Config, limit *transports.ConnLimit) error {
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
		TrustedProxies: prefixes(c.TrustedProxy), Limit: limit, Memory: s.newQUICMemory(),
		MaxChannels: c.QUICMaxChannels, MaxLogins: c.QUICMaxLogins,
		LoginTimeout: c.LoginTimeout, IdleTimeout: 3 * c.Heartbeat,
	}
	if reaches(s.Addr("http"), addr) || reaches(s.Addr("https"), addr) {
		config.HTTP3 = s.http.ServeHTTP3
	}
	if s.quic, err = quicamqp.Listen(config); err != nil {
		return fmt.Errorf("%w (it takes this port for UDP and, for clients that cannot use UDP, for TCP; give another, or off)", err)
	}
	if config.HTTP3 != nil {
		s.http.AdvertiseHTTP3(port(s.quic.Addr().String()))
	}
	return nil
}

func (s *Server) newQUICMemory() *quicamqp.Memory {
	return quicamqp.NewMemory(s.config.coreOptions().MemoryLimit, func() *core.Broker {
		if e := s.engine.Load(); e != nil {
			return e.broker
		}
		return nil
	}, s.config.Logger)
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
	err := s.quic.Serve(func() *amqp.Server {
		if e := s.engine.Load(); e != nil {
			return e.amqp
		}
		return nil
	})
	if err != nil {
		s.config.Logger.Error("a listener has stopped", "protocol", "quic", "error", err)
	}
}
