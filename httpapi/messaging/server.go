// Package messaging serves /v1, the HTTP API for producers and consumers.
//
// Each request logs in and drives a core session of its own, on the request's
// goroutine. Leases, jobs and idempotency keys are the core's, so nothing here
// outlives a request but a subscription that waits for its reader to come back.
package messaging

import (
	"cmp"
	"log/slog"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/webhook"
	"github.com/warrenmq/warren/transports"
)

// Options configure a Server. The zero value works.
type Options struct {
	Logger  *slog.Logger
	Version string // for the OpenAPI document
	Web     transports.WebRules
	// MaxNesting is the deepest that headers and arguments may be; 64 by default.
	MaxNesting int
	// WebhookAllow lists networks that webhooks may post to though they are not public.
	WebhookAllow []netip.Prefix
}

// Server is the http.Handler for /v1/.
type Server struct {
	broker  *core.Broker
	options Options
	routes  []*route
	mux     *http.ServeMux

	webhooks      *webhook.Runner
	subscriptions subscriptions
	closing       chan struct{}
	running       sync.WaitGroup

	mu    sync.Mutex
	calls map[*call]struct{}
}

// New returns a server for one life of a broker, and starts its webhooks.
func New(broker *core.Broker, o Options) *Server {
	o.Logger, o.MaxNesting = cmp.Or(o.Logger, slog.Default()), cmp.Or(o.MaxNesting, 64)
	s := &Server{
		broker: broker, options: o, routes: routes(), mux: http.NewServeMux(),
		webhooks: webhook.Start(broker, webhook.Options{Logger: o.Logger, Allow: o.WebhookAllow}),
		closing:  make(chan struct{}), calls: make(map[*call]struct{}),
	}
	paths := make(map[string]methods)
	for _, r := range s.routes {
		if paths[r.path] == nil {
			paths[r.path] = make(methods)
			s.mux.Handle(r.path, s.dispatch(paths[r.path]))
		}
		paths[r.path][r.method] = r
	}
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeProblem(w, problem(http.StatusNotFound, "there is no route %.200q: GET /v1/openapi.json lists them", r.URL.Path))
	})
	return s
}

type methods map[string]*route

func (s *Server) dispatch(offered methods) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if route := offered[r.Method]; route != nil {
			s.serve(w, r, route)
			return
		}
		allowed := strings.Join(slices.Sorted(maps.Keys(offered)), ", ")
		w.Header().Set("Allow", allowed)
		writeProblem(w, problem(http.StatusMethodNotAllowed, "this route does not take %.20s: use %s", r.Method, allowed))
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.admit(w, r) {
		s.mux.ServeHTTP(w, r)
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, route *route) {
	c := &call{server: s, route: route, w: w, r: r, control: *http.NewResponseController(w)}
	if !s.enter(c) {
		writeProblem(w, errStopping)
		return
	}
	defer s.leave(c)
	if err := route.serve(c); err != nil {
		c.refuse(err)
	}
}

func (s *Server) enter(c *call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.closing:
		return false
	default:
	}
	s.calls[c] = struct{}{}
	s.running.Add(1)
	return true
}

func (s *Server) leave(c *call) {
	defer s.running.Done()
	s.mu.Lock()
	delete(s.calls, c)
	s.mu.Unlock()
	c.finish()
}

// closeGrace is how long requests that are under way get to finish.
const closeGrace = time.Second

// Close ends waiting polls, streams and webhooks, and returns once nothing uses the
// broker. Later requests get a 503.
func (s *Server) Close() {
	s.mu.Lock()
	select {
	case <-s.closing:
	default:
		close(s.closing)
	}
	s.mu.Unlock()
	late := time.AfterFunc(closeGrace, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for c := range s.calls {
			c.abort()
		}
	})
	s.running.Wait()
	late.Stop()
	s.subscriptions.close()
	s.webhooks.Close()
}
