// Package tunnel carries AMQP over QUIC for programs that only speak TCP.
//
// The near end stands beside clients: it takes plain AMQP and dials QUIC. The far
// end stands beside a broker that has no QUIC of its own, and does the reverse.
// Each client gets its own connection, and nothing is stored: when one side of a
// connection ends, so does the other.
package tunnel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/quicamqp"
	"github.com/warrenmq/warren/transports"
)

const brokerDialTimeout = 5 * time.Second

var errNowhere = errors.New("a tunnel needs an address to lead to")

// NearConfig describes the end that stands beside clients.
type NearConfig struct {
	// Listen is the HOST:PORT for plain AMQP.
	Listen string
	// To are HOST:PORT addresses of QUIC servers, tried in turn from the last that answered.
	To     []string
	Dialer *quicamqp.Dialer
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// listener is a transports.Listener or a quicamqp.Listener.
type listener interface {
	Addr() net.Addr
	Close() error
	Wait()
}

// Tunnel is one running end.
type Tunnel struct {
	to        []string
	dial      func(ctx context.Context, addr string) (net.Conn, error)
	preferred atomic.Int64 // index in to
	log       *slog.Logger

	listener listener

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	clients transports.Registry[net.Conn]
	serving sync.WaitGroup
}

// Near starts the end that takes plain AMQP and dials QUIC.
func Near(config NearConfig) (*Tunnel, error) {
	if len(config.To) == 0 {
		return nil, errNowhere
	}
	l, err := transports.Listen(transports.ListenConfig{Addr: config.Listen, Logger: config.Logger})
	if err != nil {
		return nil, err
	}
	t := &Tunnel{to: config.To, dial: cmp.Or(config.Dialer, new(quicamqp.Dialer)).DialContext, log: config.Logger, listener: l}
	t.start(l.Serve)
	return t, nil
}

// Far starts the end that takes QUIC, or TLS where UDP is blocked, and dials plain AMQP.
// It tries the HOST:PORT addresses in turn, from the last that answered.
func Far(config quicamqp.ListenConfig, to []string) (*Tunnel, error) {
	if len(to) == 0 {
		return nil, errNowhere
	}
	l, err := quicamqp.Listen(config)
	if err != nil {
		return nil, err
	}
	t := &Tunnel{to: to, dial: dialBroker, log: config.Logger, listener: l}
	t.start(l.ServeMerged)
	return t, nil
}

func dialBroker(ctx context.Context, addr string) (net.Conn, error) {
	return (&net.Dialer{Timeout: brokerDialTimeout}).DialContext(ctx, "tcp", addr)
}

func (t *Tunnel) start(accept func(transports.Handler) error) {
	t.log = cmp.Or(t.log, slog.Default())
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.serving.Go(func() {
		if err := accept(t.serve); err != nil {
			t.log.Error("the listener has stopped", "error", err)
		}
	})
}

// Addr returns the HOST:PORT that the tunnel listens on.
func (t *Tunnel) Addr() string { return t.listener.Addr().String() }

// Close ends all connections. It is safe to call twice.
func (t *Tunnel) Close() error {
	t.cancel()
	t.clients.Close(func(net.Conn) {}) // the context ends them
	err := t.listener.Close()
	t.serving.Wait()
	t.listener.Wait()
	return err
}

func (t *Tunnel) serve(client net.Conn, peer transports.Peer) {
	if !t.clients.Add(client) {
		_ = client.Close()
		return
	}
	defer t.clients.Remove(client)
	defer t.own(client)()
	// Health checks connect and leave without a word.
	if err := t.carry(client, peer); err != nil && !errors.Is(err, io.EOF) && t.ctx.Err() == nil {
		t.log.Warn("a connection has failed", "peer", peer.Remote, "error", err)
	}
}

// own closes conn when the tunnel closes or release is called.
func (t *Tunnel) own(conn net.Conn) (release func()) {
	detach := context.AfterFunc(t.ctx, func() { _ = conn.Close() })
	return func() {
		detach()
		_ = conn.Close()
	}
}

// connect returns a connection to the first broker that answers, and that broker's greeting.
func (t *Tunnel) connect() (net.Conn, wire.Method, error) {
	var failures []error
	first := int(t.preferred.Load())
	for i := range t.to {
		next := (first + i) % len(t.to)
		conn, greeting, err := t.greet(t.to[next])
		if err != nil {
			failures = append(failures, err)
			continue
		}
		if i > 0 {
			t.preferred.Store(int64(next))
			t.log.Warn("failed over", "to", t.to[next], "error", errors.Join(failures...))
		}
		return conn, greeting, nil
	}
	return nil, nil, errors.Join(failures...)
}

// greet goes as far as connection.start, since a server that will not serve may still let a dial succeed.
func (t *Tunnel) greet(addr string) (_ net.Conn, greeting wire.Method, err error) {
	conn, err := t.dial(t.ctx, addr)
	if err != nil {
		return nil, nil, err
	}
	defer context.AfterFunc(t.ctx, func() { _ = conn.Close() })()
	if err = conn.SetDeadline(time.Now().Add(loginTimeout)); err == nil {
		_, err = io.WriteString(conn, wire.ProtocolHeader)
	}
	if err == nil {
		greeting, err = readMethod(conn)
	}
	if refusal, ok := greeting.(*wire.ConnectionClose); ok && err == nil {
		err = fmt.Errorf("%q", refusal.ReplyText)
	}
	if err != nil {
		_ = conn.Close()
		return nil, nil, fmt.Errorf("no AMQP greeting from %s: %v", addr, err)
	}
	return conn, greeting, nil
}
