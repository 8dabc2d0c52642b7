package warren

import (
	"crypto/tls"
	"net"

	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/quicamqp"
	"github.com/warrenmq/warren/transports"
)

// listenQUIC comes after the other listeners. secure is nil without --tls-cert.
func (s *Server) listenQUIC(secure *tls.Config, limit *transports.ConnLimit) error {
	c := &s.config
	addr, err := c.address(c.QUIC)
	if err != nil {
		return err
	}
	identity, err := quicamqp.LoadIdentity(c.dataDir())
	if err != nil {
		return err
	}
	s.quic, err = quicamqp.Listen(quicamqp.ListenConfig{
		Addr: addr, TLS: secure, Identity: identity, Logger: c.Logger, HTTP3: s.http.ServeHTTP3,
		NoSpareCopies: c.QUICNoSpareCopies, NoFallback: port(addr) == port(s.Addr("amqps")),
		TrustedProxies: prefixes(c.TrustedProxy), Limit: limit,
		MaxChannels: c.QUICMaxChannels, MaxLogins: c.QUICMaxLogins,
		LoginTimeout: c.LoginTimeout, IdleTimeout: 3 * c.Heartbeat,
	})
	if err == nil {
		s.http.AdvertiseHTTP3(port(s.quic.Addr().String()))
	}
	return err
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
