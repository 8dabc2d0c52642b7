// Package stomp is the STOMP front end, with RabbitMQ's destinations and headers.
// It turns frames into calls on one core session per connection, and back.
//
// Every error is answered with an ERROR frame, and ends the connection.
package stomp

import (
	"cmp"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/stomp/wire"
	"github.com/warrenmq/warren/transports"
)

// Defaults for Options.
const (
	DefaultLoginTimeout       = 10 * time.Second
	DefaultMaxLoginFrameBytes = 64 << 10
	DefaultMaxHeaderBytes     = 64 << 10
)

// Options configure a Server. The zero value has the defaults.
type Options struct {
	Logger *slog.Logger
	// Version is warren's own, for the server header.
	Version string

	LoginTimeout       time.Duration
	MaxLoginFrameBytes int
	MaxHeaderBytes     int // of one frame's command and headers
}

// Server serves STOMP connections from one broker.
type Server struct {
	broker      *core.Broker
	options     Options
	hostname    string
	connections transports.Registry[*connection]
}

// NewServer returns a server that is ready for Serve.
func NewServer(broker *core.Broker, o Options) *Server {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.LoginTimeout = cmp.Or(o.LoginTimeout, DefaultLoginTimeout)
	o.MaxLoginFrameBytes = cmp.Or(o.MaxLoginFrameBytes, DefaultMaxLoginFrameBytes)
	o.MaxHeaderBytes = cmp.Or(o.MaxHeaderBytes, DefaultMaxHeaderBytes)
	hostname, _ := os.Hostname() // without one, fewer names select the default vhost
	return &Server{broker: broker, options: o, hostname: hostname}
}

// Serve is a transports.Handler. It returns after the login.
func (s *Server) Serve(conn net.Conn, peer transports.Peer) {
	c := newConnection(s, conn, peer)
	// Set before Close can find the connection, as Close cuts the deadline short.
	_ = conn.SetDeadline(time.Now().Add(s.options.LoginTimeout)) // a dead conn fails its first read
	if !s.connections.Add(c) {
		_ = conn.Close()
		return
	}
	if err := c.handshake(); err != nil {
		c.finish(err)
		return
	}
	go func() { c.finish(c.link.Run()) }()
}

// Close tells every client why its connection ends, and waits until all have.
func (s *Server) Close(reason string) {
	s.connections.Close(func(c *connection) { c.evict(reason) })
}

// WebSocket carries STOMP for clients and servers alike. Each frame that is
// written becomes one message, which is what simple pages expect.
var WebSocket = transports.WebSocket{Subprotocols: []string{"v12.stomp", "v11.stomp", "v10.stomp"}, Cut: wire.FirstSize}
