package quicamqp

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"

	"github.com/quic-go/quic-go"
)

type loginKey struct{}

// underLoad has clients prove their addresses before forged ones can take all
// the places for logins.
func (l *Listener) underLoad(net.Addr) bool { return l.logins.Load() >= int64(l.cfg.MaxLogins/4) }

// admit counts a connection from its first packet until it ends, and also as a
// login until loggedIn.
func (l *Listener) admit(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
	endLogin := sync.OnceFunc(func() { l.logins.Add(-1) })
	refuse := func(reason string, limit int) (context.Context, error) {
		endLogin()
		l.refusals.Warn(l.cfg.Logger, "QUIC connection refused: "+reason, slog.Int("limit", limit), slog.Any("remote", client.RemoteAddr))
		return nil, errors.New(reason)
	}
	if l.logins.Add(1) > int64(l.cfg.MaxLogins) {
		return refuse("too many are logging in (--quic-max-logins)", l.cfg.MaxLogins)
	}
	if !l.cfg.Limit.Acquire() {
		return refuse("the connection limit is reached", l.cfg.Limit.Max())
	}
	context.AfterFunc(ctx, func() {
		endLogin()
		l.cfg.Limit.Release()
	})
	return context.WithValue(ctx, loginKey{}, endLogin), nil
}

func loggedIn(conn *quic.Conn) { conn.Context().Value(loginKey{}).(func())() }
