// Package management serves RabbitMQ's management API under /api, warren's own
// routes under /api/warren, and /metrics and /debug/pprof behind a login.
//
// One table, in routes.go, says what there is and who may use it. A request logs
// in and passes that check before its body is read.
package management

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/internal/front"
	"github.com/warrenmq/warren/transports"
)

// Node is a member of the cluster, or the only one.
type Node struct {
	Name           string
	Running        bool
	Role           string // single, leader, follower, learner or candidate
	Addr, Version  string
	Lag            uint64 // batches behind the leader
	Uptime         time.Duration
	QuorumCritical bool // the cluster would stop without it

	MemUsed, MemLimit, DiskFree, DiskFreeLimit int64
	MemAlarm, DiskAlarm                        bool
	FDUsed, FDTotal, Processors                int
}

// Listener is an address that the node serves.
type Listener struct {
	Protocol string // the setting's name: amqp, amqps, stomp, stomps, http, https, web-stomp, quic or metrics
	Addr     string
}

// Options configure a Server. The zero value works.
type Options struct {
	Logger            *slog.Logger
	Version, NodeName string
	// ClusterID names a cluster until it is given a name, whichever node leads.
	ClusterID string
	Web       transports.WebRules
	// MaxNesting is the deepest that headers and arguments may be; 64 by default.
	MaxNesting int
	Listeners  []Listener
	// Nodes lists the cluster. Without it there is one node, which has only the core's figures.
	Nodes func(context.Context) []Node
	// Metrics serves /metrics and /metrics/per-object.
	Metrics http.Handler
	// Backup writes an archive.
	Backup func(io.Writer) error
	// Changed is called after a vhost or a user has gone, or permissions have changed.
	Changed func()
	// CertificateExpiry says when the TLS certificate expires. It is nil without one.
	CertificateExpiry func() time.Time
}

// Server is the http.Handler for /api/, /metrics and /debug/pprof/. It takes paths uncleaned.
type Server struct {
	broker   *core.Broker
	options  Options
	routes   []*route
	requests *front.Requests
	readings *readings
}

// New returns a server for one life of a broker.
func New(broker *core.Broker, o Options) *Server {
	o.Logger, o.MaxNesting, o.NodeName = cmp.Or(o.Logger, slog.Default()), cmp.Or(o.MaxNesting, 64), cmp.Or(o.NodeName, "warren")
	if o.Changed == nil {
		o.Changed = func() {}
	}
	if o.Nodes == nil {
		o.Nodes = func(context.Context) []Node {
			h := broker.Health()
			return []Node{{Name: o.NodeName, Running: true, Role: "single", Version: o.Version,
				MemUsed: h.MemoryCounted, MemLimit: h.MemoryLimit, MemAlarm: h.MemoryAlarm, DiskAlarm: h.DiskAlarm}}
		}
	}
	return &Server{broker: broker, options: o, routes: routes(), requests: front.NewRequests(), readings: &readings{byVHost: make(map[string][2]reading)}}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	if !front.Admit(s.options.Web, w, r, writeProblem) {
		return
	}
	c := &call{Server: s}
	if !s.requests.Enter(&c.Request, w, r) {
		writeProblem(w, front.ErrStopping)
		return
	}
	defer s.requests.Leave(&c.Request, c.finish)
	if err := c.serve(); err != nil {
		c.refuse(err)
	}
}

// Close ends streams, and returns once nothing uses the broker. Later requests get a 503.
func (s *Server) Close() { s.requests.Close() }
