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
		if l.cfg.Fallback != nil {
			l.cfg.Fallback(conn, peer)
		} else if server := current(); server != nil {
			server.Serve(conn, peer)
		} else {
			_ = conn.Close()
		}
	}
	return l.serve(overTLS, func(s *session, peer transports.Peer) {
		peer.MaxChannels = l.cfg.MaxChannels
		var pipe net.Conn
		var err error
		if l.cfg.Forward != nil {
			pipe, err = l.cfg.Forward(s.conn.Context(), peer)
		}
		switch {
		case err != nil:
			s.fail(&failure{codeUnavailable, notReady + ": " + err.Error()})
		case pipe != nil:
			s.relayTo(pipe)
		default:
			s.serve(current(), peer)
		}
	})
}

const notReady = "the broker is not ready"

func (s *session) serve(server *amqp.Server, peer transports.Peer) {
	if server == nil {
		s.fail(&failure{codeUnavailable, notReady})
		return
	}
	connection := server.Open(s.control, peer)
	if connection == nil {
		return
	}
	s.conn.loggedIn()
	// A blocked publisher's reader would not notice the end by itself.
	connection.Abort(s.acceptLanes(func(lane *lane) { connection.Attach(&channelConn{lane: lane}) }))
}

// ServeMerged gives h each connection as one ordinary AMQP byte stream, whether it
// came over QUIC (Peer.Transport is "quic") or fell back to TLS ("tls"). Over QUIC it
// lowers the limits of the connection.tune that h writes to what it can carry. It
// returns nil after StopAccepting or Close.
func (l *Listener) ServeMerged(h transports.Handler) error {
	return l.serve(h, func(s *session, peer transports.Peer) { h(newFarEnd(s, &l.cfg), peer) })
}

func (l *Listener) serve(overTLS transports.Handler, overQUIC func(*session, transports.Peer)) error {
	l.overQUIC = overQUIC
	close(l.serving)
	var err error
	if l.fallback != nil {
		if err = l.fallback.Serve(overTLS); err != nil {
			err = errors.Join(err, l.StopAccepting())
		}
	}
	return errors.Join(err, <-l.accepted)
}

func (l *Listener) accept() error {
	for {
		conn, err := l.quic.Accept(context.Background())
		if errors.Is(err, quic.ErrServerClosed) {
			return nil
		} else if err != nil {
			return errors.Join(err, l.StopAccepting())
		}
		shutDown := func() { quicCarrier{conn}.abort(&failure{codeUnavailable, "the server is shutting down"}) }
		if !l.conns.Add(conn) {
			shutDown()
			continue
		}
		handle, abort := l.handleAMQP, quicCarrier{conn}.abort
		if conn.ConnectionState().TLS.NegotiatedProtocol == http3ALPN {
			handle, abort = l.handleHTTP3, func(f *failure) { refuseHTTP3(conn, f.text) }
		}
		l.handlers.Go(func() {
			select {
			case <-l.serving:
				handle(conn)
			case <-conn.Context().Done():
			}
		})
		keep, spare := context.AfterFunc(l.ending, shutDown), accountOf(conn.Context()).onEviction(abort)
		context.AfterFunc(conn.Context(), func() {
			_, _ = keep(), spare()
			l.conns.Remove(conn)
		})
	}
}

// Each request logs in for itself, so a connection of HTTP/3 never proves anything.
// They get a cap of their own, or they could keep AMQP clients from logging in.
func (l *Listener) handleHTTP3(conn *quic.Conn) {
	loginOf(conn.Context()).end()
	defer l.http3Conns.Add(-1)
	if l.http3Conns.Add(1) > int64(l.cfg.MaxLogins) {
		refuseHTTP3(conn, "too many HTTP/3 connections (--quic-max-logins)")
		return
	}
	accountOf(conn.Context()).serveHTTP3()
	l.cfg.HTTP3(conn)
}

func refuseHTTP3(conn *quic.Conn, reason string) {
	const excessiveLoad = 0x107 // RFC 9114, 8.1
	quicCarrier{conn}.abort(&failure{excessiveLoad, reason})
}

func (l *Listener) handleAMQP(conn *quic.Conn) {
	ctx, cancel := context.WithTimeout(conn.Context(), l.cfg.LoginTimeout)
	first, err := conn.AcceptStream(ctx)
	if cancel(); err != nil {
		quicCarrier{conn}.abort(l.cfg.slowLogin())
		return
	}
	s := newQUICSession(conn, first)
	s.streams = l.cfg.Limit.NewStreams(s.remote, func() { s.fail(&failure{codeUnavailable, transports.StreamsExhausted}) })
	context.AfterFunc(conn.Context(), s.streams.Close)
	go s.limitLogin(conn)
	l.overQUIC(s, transports.QUICPeer(conn))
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
