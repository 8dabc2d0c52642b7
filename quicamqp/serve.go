package quicamqp

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/quic-go/quic-go"

	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/transports"
)

// Serve gives connections to the server that current returns, each channel's
// stream as a byte stream of its own. While that is nil they are refused. It
// returns nil after StopAccepting or Close.
func (l *Listener) Serve(current func() *amqp.Server) error {
	overTLS := func(conn net.Conn, peer transports.Peer) {
		if server := current(); server != nil {
			server.Serve(conn, peer)
		} else {
			_ = conn.Close()
		}
	}
	return l.serve(overTLS, func(s *session, peer transports.Peer) {
		server := current()
		if server == nil {
			s.fail(&failure{codeUnavailable, "the broker is not ready"})
			return
		}
		peer.MaxChannels = l.cfg.MaxChannels
		connection := server.Open(s.control, peer)
		if connection == nil {
			return
		}
		loggedIn(s.conn)
		// A blocked publisher's reader would not notice the end by itself.
		connection.Abort(s.acceptLanes(func(lane *lane) { connection.Attach(&channelConn{lane: lane}) }))
	})
}

// ServeMerged gives h each connection as one ordinary AMQP byte stream, whether it
// came over QUIC (Peer.Transport is "quic") or fell back to TLS ("tls"). Over QUIC it
// lowers the limits of the connection.tune that h writes to what it can carry. It
// returns nil after StopAccepting or Close.
func (l *Listener) ServeMerged(h transports.Handler) error {
	return l.serve(h, func(s *session, peer transports.Peer) { h(newFarEnd(s, &l.cfg), peer) })
}

func (l *Listener) serve(overTLS transports.Handler, overQUIC func(*session, transports.Peer)) error {
	fallbackErr := make(chan error, 1)
	if l.fallback == nil {
		fallbackErr <- nil
	} else {
		go func() { fallbackErr <- l.fallback.Serve(overTLS) }()
	}
	for {
		conn, err := l.quic.Accept(context.Background())
		if errors.Is(err, quic.ErrServerClosed) {
			return <-fallbackErr
		} else if err != nil {
			return errors.Join(err, l.StopAccepting(), <-fallbackErr)
		}
		shutDown := func() { _ = conn.CloseWithError(codeUnavailable, "the server is shutting down") } // it reports nothing of use
		if !l.conns.Add(conn) {
			shutDown()
			continue
		}
		l.handlers.Go(func() { l.handle(conn, overQUIC) })
		keep := context.AfterFunc(l.ending, shutDown)
		context.AfterFunc(conn.Context(), func() {
			keep()
			l.conns.Remove(conn)
		})
	}
}

func (l *Listener) handle(conn *quic.Conn, overQUIC func(*session, transports.Peer)) {
	if conn.ConnectionState().TLS.NegotiatedProtocol == http3ALPN {
		// Each request logs in for itself, so such a connection never proves anything.
		// They get a cap of their own, or they could keep AMQP clients from logging in.
		loggedIn(conn)
		defer l.http3Conns.Add(-1)
		if l.http3Conns.Add(1) > int64(l.cfg.MaxLogins) {
			_ = conn.CloseWithError(codeUnavailable, "too many HTTP/3 connections (--quic-max-logins)") // it reports nothing of use
			return
		}
		l.cfg.HTTP3(conn)
		return
	}
	ctx, cancel := context.WithTimeout(conn.Context(), l.cfg.LoginTimeout)
	first, err := conn.AcceptStream(ctx)
	if cancel(); err != nil {
		_ = conn.CloseWithError(codeTimeout, l.cfg.slowLogin().text) // it reports nothing of use
		return
	}
	s := newSession(conn, first)
	go s.limitLogin()
	overQUIC(s, transports.QUICPeer(conn))
}

func (cfg *ListenConfig) slowLogin() *failure {
	return &failure{codeTimeout, fmt.Sprintf("login took longer than %s", cfg.LoginTimeout)}
}

// channelConn is a channel's stream as the broker's front end uses it.
type channelConn struct {
	*lane
	written scanner
}

func (c *channelConn) Write(p []byte) (int, error) {
	n, err := c.lane.Write(p)
	frames, _ := c.written.scan(p[:n]) // the broker answers on the channel that asked
	c.session.countSent(frames)
	return n, err
}

// Close means that the connection is ending, and that nothing more is handled.
func (c *channelConn) Close() error {
	c.session.abandoned.Store(true)
	c.session.nudge()
	c.discard()
	return nil
}

// CloseWrite sends nothing: a channel's stream lasts as long as the connection.
func (c *channelConn) CloseWrite() error { return c.Close() }
