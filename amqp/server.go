// Package amqp is the AMQP 0-9-1 front end, as RabbitMQ speaks it. It turns
// frames into calls on core sessions and back, and decides nothing else.
//
// A connection has one byte stream over TCP, and may have more where the
// transport offers them. Each stream has one reading goroutine, which alone
// touches its channels; other goroutines only leave it a flag and interrupt its read.
package amqp

import (
	"cmp"
	"log/slog"
	"net"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/transports"
)

// Defaults for Options.
const (
	DefaultLoginTimeout       = 10 * time.Second
	DefaultMaxLoginFrameBytes = 64 << 10
	DefaultMaxNesting         = 64
	DefaultMaxChannels        = 2047
	DefaultHeartbeat          = 60 * time.Second
)

const frameMax = 128 << 10

// Options configure a Server. The zero value has the defaults.
type Options struct {
	Logger *slog.Logger
	// Version is warren's own, for the server properties.
	Version string

	LoginTimeout       time.Duration
	MaxLoginFrameBytes int
	MaxNesting         int // of field tables
	MaxChannels        uint16
	Heartbeat          time.Duration // proposed; the client decides
}

// Server serves AMQP connections from one broker.
type Server struct {
	broker  *core.Broker
	options Options
	// connection.start, without and with the EXTERNAL mechanism.
	start, startExternal []byte

	connections transports.Registry[*Connection]
}

// NewServer returns a server that is ready for Serve.
func NewServer(broker *core.Broker, o Options) *Server {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.LoginTimeout = cmp.Or(o.LoginTimeout, DefaultLoginTimeout)
	o.MaxLoginFrameBytes = cmp.Or(o.MaxLoginFrameBytes, DefaultMaxLoginFrameBytes)
	o.MaxNesting = cmp.Or(o.MaxNesting, DefaultMaxNesting)
	o.MaxChannels = cmp.Or(o.MaxChannels, DefaultMaxChannels)
	o.Heartbeat = cmp.Or(o.Heartbeat, DefaultHeartbeat)
	return &Server{
		broker:        broker,
		options:       o,
		start:         startFrame(o.Version, passwordMechanisms),
		startExternal: startFrame(o.Version, passwordMechanisms+" EXTERNAL"),
	}
}

// Serve is a transports.Handler. It returns after the handshake.
func (s *Server) Serve(conn net.Conn, peer transports.Peer) { s.Open(conn, peer) }

// Open takes over conn and runs the handshake. If that succeeds it returns the
// connection, which goes on by itself; otherwise it returns nil.
func (s *Server) Open(conn net.Conn, peer transports.Peer) *Connection {
	c := newConnection(s, conn, peer)
	// Set before Close can find the connection, as Close cuts the deadline short.
	_ = conn.SetDeadline(time.Now().Add(s.options.LoginTimeout)) // a dead conn fails its first read
	if !s.connections.Add(c) {
		_ = conn.Close()
		return nil
	}
	if err := c.handshake(); err != nil {
		c.Abort(err)
		c.finish()
		return nil
	}
	// A fresh goroutine leaves behind the stack that the handshake grew, which
	// an idle connection would otherwise keep.
	go c.run()
	return c
}

// Close tells every client why its connection ends, and waits until all have.
func (s *Server) Close(reason string) {
	err := wire.Errorf(wire.ConnectionForced, "broker forced connection closure with reason '%s'", reason)
	s.connections.Close(func(c *Connection) { c.Abort(err) })
}
