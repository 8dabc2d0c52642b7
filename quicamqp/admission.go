package quicamqp

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
)

const (
	// maxLoginBytes is far less than all the streams' windows, which nothing reads yet.
	maxLoginBytes    = 1 << 20
	loginCheckPeriod = 50 * time.Millisecond
)

// login is a connection's time before it has logged in.
type login struct {
	over chan struct{}
	end  func()
}

type loginKey struct{}

func loginOf(ctx context.Context) *login { return ctx.Value(loginKey{}).(*login) }

// underLoad has clients prove their addresses before forged ones can take all
// the places for logins.
func (l *Listener) underLoad(net.Addr) bool { return l.logins.Load() >= int64(l.cfg.MaxLogins/4) }

// admit counts a connection from its first packet until it ends, and also as a
// login until loggedIn.
func (l *Listener) admit(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
	over := make(chan struct{})
	endLogin := sync.OnceFunc(func() {
		l.logins.Add(-1)
		close(over)
	})
	refuse := func(reason string, limit int) (context.Context, error) {
		endLogin()
		l.refusals.Warn(l.cfg.Logger, "QUIC connection refused: "+reason, slog.Int("limit", limit), slog.Any("remote", client.RemoteAddr))
		return nil, errors.New(reason)
	}
	if l.logins.Add(1) > int64(l.cfg.MaxLogins) {
		return refuse("too many are logging in (--quic-max-logins)", l.cfg.MaxLogins)
	}
	leave, err := l.cfg.Limit.Admit(connectionCost)
	if err != nil {
		return refuse(err.Error(), l.cfg.Limit.Max())
	}
	account := l.cfg.Memory.open(client.RemoteAddr.String(), int64(l.cfg.MaxChannels)+1)
	context.AfterFunc(ctx, func() {
		account.close()
		endLogin()
		leave()
	})
	ctx = context.WithValue(ctx, accountKey{}, account)
	return context.WithValue(ctx, loginKey{}, &login{over, endLogin}), nil
}

// limitLogin ends a connection that sends too much before it has logged in.
func (s *session) limitLogin(conn *quic.Conn) {
	ticker := time.NewTicker(loginCheckPeriod)
	defer ticker.Stop()
	for conn.ConnectionStats().BytesReceived <= maxLoginBytes {
		select {
		case <-loginOf(conn.Context()).over:
			return
		case <-ticker.C:
		}
	}
	select {
	case <-loginOf(conn.Context()).over: // they may have come since
	default:
		s.fail(violation("more than %d bytes came before the login", maxLoginBytes))
	}
}
