package quicamqp

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/quic-go/quic-go"
)

const (
	defaultDialTimeout = 10 * time.Second
	// A client must send for the server to learn of a new address.
	clientKeepAlive = 5 * time.Second
	// The lower of the two ends' idle timeouts counts, so this leaves it to the server.
	clientIdleTimeout = time.Hour
	// familyHeadStart is how long a host's first address is tried alone.
	familyHeadStart = 250 * time.Millisecond
)

// Dialer connects to a server of AMQP over QUIC. It always verifies the server's
// certificate: the zero value does so against the system's roots.
type Dialer struct {
	// Pins are the keys to accept, as Pin gives them, whatever their certificates say.
	// With any, the system's roots are not used.
	Pins []string
	// RootCAs are accepted in place of the system's roots, and besides Pins.
	RootCAs *x509.CertPool
	// Certificates are the client's own.
	Certificates []tls.Certificate
	// Timeout covers a whole dial. The default is 10 s. After a third of it with no
	// answer over UDP, the dial falls back.
	Timeout time.Duration
	// Patience is how long the server may be silent, and so what blackout is survived
	// whatever heartbeat the client has chosen: up to about two thirds of this. It is also
	// how long it takes to notice a dead server. The default is DefaultPatience. It
	// does nothing for a client with no heartbeat or a longer one, nor after a fallback.
	Patience time.Duration
	// Logger hears of a fallback and of a change of path. The default is slog.Default().
	Logger *slog.Logger
	// NoSpareCopies keeps both ends from repeating small writes on a lossy link.
	NoSpareCopies bool
	// NoFallback fails a dial that would otherwise use TLS over TCP.
	NoFallback bool

	network network // nil but in tests
}

// Dial is for amqp091.Config.Dial, with an amqp:// URL, since the connection is
// encrypted already. It ignores network. It leaves a deadline for the login, which
// amqp091 clears; other callers want DialContext.
func (d *Dialer) Dial(_, addr string) (net.Conn, error) {
	conn, err := d.DialContext(context.Background(), addr)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(3 * d.timeout())) // a dead conn fails its first use
	if m, overQUIC := conn.(*merged); overQUIC {
		return watched{m}, nil
	}
	return conn, nil
}

// DialContext connects to HOST:PORT. The connection takes and gives plain AMQP,
// and carries each channel on a stream of its own. After a fallback it is a *tls.Conn.
func (d *Dialer) DialContext(ctx context.Context, addr string) (net.Conn, error) {
	for _, pin := range d.Pins {
		if err := CheckPin(pin); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, d.timeout())
	defer cancel()
	host, servers, err := resolve(ctx, addr)
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", addr, err)
	}
	conn, err := d.race(ctx, host, servers)
	switch {
	case err == nil:
		return conn, nil
	case answered(err):
		return nil, fmt.Errorf("dial %s over QUIC: %w", addr, err)
	case d.NoFallback || ctx.Err() != nil:
		return nil, fmt.Errorf("dial %s: no answer over QUIC (UDP): %w", addr, err)
	}
	conn, tcpErr := (&tls.Dialer{Config: d.tlsConfig(host)}).DialContext(ctx, "tcp", addr)
	if tcpErr != nil {
		return nil, fmt.Errorf("dial %s: no answer over QUIC (UDP): %v; and with TLS over TCP: %w", addr, err, tcpErr)
	}
	d.logger().Warn("no answer over QUIC (UDP); falling back to TLS over TCP, where a lost packet delays every channel", "server", addr, "error", err)
	return conn, nil
}

func (d *Dialer) timeout() time.Duration { return cmp.Or(d.Timeout, defaultDialTimeout) }

func (d *Dialer) logger() *slog.Logger { return cmp.Or(d.Logger, slog.Default()) }

// answered reports whether UDP got through, so that TCP would fare no better.
func answered(err error) bool {
	_, refused := errors.AsType[*quic.TransportError](err)
	_, closed := errors.AsType[*quic.ApplicationError](err)
	return refused || closed
}

// resolve returns the host's best address of each family.
func resolve(ctx context.Context, addr string) (host string, servers []*net.UDPAddr, err error) {
	host, service, err := net.SplitHostPort(addr)
	if err != nil {
		return "", nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "udp", service)
	if err != nil {
		return "", nil, err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, ip := range ips {
		ip = ip.Unmap()
		if !slices.ContainsFunc(servers, func(s *net.UDPAddr) bool { return s.AddrPort().Addr().Is4() == ip.Is4() }) {
			servers = append(servers, net.UDPAddrFromAddrPort(netip.AddrPortFrom(ip, uint16(port))))
		}
	}
	return host, servers, err
}

// race returns the first connection to succeed, or else the most telling error.
func (d *Dialer) race(ctx context.Context, host string, servers []*net.UDPAddr) (conn net.Conn, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		conn net.Conn
		err  error
	}
	results := make(chan result)
	for i, server := range servers {
		go func() {
			select {
			case <-time.After(time.Duration(i) * familyHeadStart):
				conn, err := d.dialQUIC(ctx, host, server)
				results <- result{conn, err}
			case <-ctx.Done():
				results <- result{nil, ctx.Err()}
			}
		}()
	}
	for range servers {
		r := <-results
		switch {
		case r.err == nil && conn == nil:
			conn = r.conn
		case r.err == nil:
			_ = r.conn.Close() // nothing was said on it
		case !answered(err):
			err = r.err
		}
		if conn != nil || answered(err) {
			cancel()
		}
	}
	if conn != nil {
		return conn, nil
	}
	return nil, err
}

func (d *Dialer) dialQUIC(ctx context.Context, host string, server *net.UDPAddr) (net.Conn, error) {
	config := quicConfig(1<<16, clientStreamWindow)
	config.MaxIncomingStreams, config.MaxIncomingUniStreams = -1, -1
	config.KeepAlivePeriod, config.MaxIdleTimeout = clientKeepAlive, clientIdleTimeout
	config.EnableDatagrams = !d.NoSpareCopies
	if config.HandshakeIdleTimeout = d.timeout(); !d.NoFallback {
		config.HandshakeIdleTimeout /= 3
	}
	paths := &paths{network: cmp.Or[network](d.network, hostNetwork{}), server: server, logger: d.logger()}
	conn, err := paths.dial(ctx, d.tlsConfig(host, ALPN), config)
	if err != nil {
		return nil, err
	}
	first, err := conn.OpenStream()
	if err != nil {
		_ = conn.CloseWithError(codeViolation, "no stream is allowed") // it reports nothing of use
		return nil, err
	}
	return newClient(conn, first, cmp.Or(d.Patience, DefaultPatience)), nil
}
