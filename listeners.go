package warren

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"github.com/warrenmq/warren/transports"
)

// Endpoint is where one protocol is served.
type Endpoint struct {
	// Protocol is the name of its setting, such as "amqp".
	Protocol string
	Addr     string
}

type listener struct {
	*transports.Listener
	protocol string
	handler  transports.Handler
	early    bool // it serves before the broker is ready
}

func (s *Server) listen() (err error) {
	c := &s.config
	s.limit.Beside(s.broker, s.core.MemoryLimit, c.Logger)
	var secure, secureWeb *tls.Config
	if c.TLSCert != "" {
		if secure, err = transports.LoadTLS(c.TLSCert, c.TLSKey, c.TLSClientCA, c.Logger); err != nil {
			return err
		}
		// stomp.py reads and writes one OpenSSL connection from two threads, and can
		// lose its CONNECT if a session ticket arrives just then.
		secure.SessionTicketsDisabled = true
		// Loaded anew, as settings made on a clone would not all take effect.
		if secureWeb, err = transports.LoadTLS(c.TLSCert, c.TLSKey, c.TLSClientCA, c.Logger); err != nil {
			return err
		}
		secureWeb.NextProtos = []string{"h2", "http/1.1"}
	}
	s.certificate = secure
	serveAMQP := s.anywhere("amqp", func(e *engine) transports.Handler { return e.amqp.Serve })
	serveSTOMP := s.anywhere("stomp", func(e *engine) transports.Handler { return e.stomp.Serve })
	s.makeWebServers(serveSTOMP)
	for _, l := range []struct {
		listener
		addr string
		tls  *tls.Config
	}{
		{listener{protocol: "amqp", handler: serveAMQP}, cmp.Or(c.AMQP, "0"), nil},
		{listener{protocol: "amqps", handler: serveAMQP}, c.AMQPS, secure},
		{listener{protocol: "stomp", handler: serveSTOMP}, c.STOMP, nil},
		{listener{protocol: "stomps", handler: serveSTOMP}, c.STOMPS, secure},
		{listener{protocol: "web-stomp", handler: s.webSTOMP.Serve}, c.WebSTOMP, nil},
		{listener{protocol: "http", handler: s.http.Serve, early: true}, c.HTTP, nil},
		{listener{protocol: "https", handler: s.http.Serve, early: true}, c.HTTPS, secureWeb},
		{listener{protocol: "metrics", handler: s.scrapes.Serve, early: true}, c.Metrics, nil},
	} {
		if !isOn(l.addr) {
			continue
		}
		var connBytes int64
		if !strings.HasPrefix(l.protocol, "amqp") && !strings.HasPrefix(l.protocol, "stomp") {
			connBytes = transports.HTTPConnBytes
		}
		addr, err := c.Address(l.addr)
		if err == nil {
			l.Listener, err = transports.Listen(transports.ListenConfig{
				Addr: addr, TLS: l.tls, TrustedProxies: prefixes(c.TrustedProxy),
				HandshakeTimeout: c.LoginTimeout, Limit: s.limit, ConnBytes: connBytes, Logger: c.Logger,
			})
		}
		if err != nil {
			return fmt.Errorf("--%s: %w", l.protocol, err)
		}
		s.listeners = append(s.listeners, &l.listener)
	}
	if isOn(c.QUIC) {
		if err := s.listenQUIC(secure, serveAMQP); err != nil {
			return fmt.Errorf("--quic: %w", err)
		}
	}
	return nil
}

func (s *Server) serve(early bool) {
	for _, l := range s.listeners {
		if l.early != early {
			continue
		}
		s.running.Go(func() {
			if err := l.Serve(l.handler); err != nil {
				s.config.Logger.Error("a listener has stopped", "protocol", l.protocol, "error", err)
			}
		})
	}
}

// anywhere returns a handler that leads to a front end of the engine: this node's, or its leader's.
func (s *Server) anywhere(service string, frontEnd func(*engine) transports.Handler) transports.Handler {
	local := ofEngine(s, frontEnd)
	if s.member != nil {
		return s.member.proxy.Handler(service, local)
	}
	return func(conn net.Conn, peer transports.Peer) {
		if serve := local(); serve != nil {
			serve(conn, peer)
		} else {
			_ = conn.Close()
		}
	}
}

// Endpoints lists the listeners that are on, with the ports they were given.
func (s *Server) Endpoints() (list []Endpoint) {
	for _, l := range s.listeners {
		list = append(list, Endpoint{l.protocol, l.Addr().String()})
	}
	if s.quic != nil {
		list = append(list, Endpoint{"quic", s.quic.Addr().String()})
	}
	return list
}

// Addr returns the HOST:PORT of one protocol, or "" if its listener is off.
func (s *Server) Addr(protocol string) string {
	for _, e := range s.Endpoints() {
		if e.Protocol == protocol {
			return e.Addr
		}
	}
	return ""
}
