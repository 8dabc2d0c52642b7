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

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/internal/front"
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
	openAPI func() ([]byte, error) // made once, as anyone may ask and never read

	webhooks      *webhook.Runner
	subscriptions subscriptions
	replays       replayMemory
	requests      *front.Requests
}

// New returns a server for one life of a broker, and starts its webhooks.
func New(broker *core.Broker, o Options) *Server {
	o.Logger, o.MaxNesting = cmp.Or(o.Logger, slog.Default()), cmp.Or(o.MaxNesting, 64)
	s := &Server{
		broker: broker, options: o, routes: routes(), mux: http.NewServeMux(),
		webhooks: webhook.Start(broker, webhook.Options{Logger: o.Logger, Allow: o.WebhookAllow}),
		replays:  replayMemory{broker: broker},
		requests: front.NewRequests(),
	}
	s.openAPI = sync.OnceValues(s.makeOpenAPI)
	paths := make(map[string]methods)
	for _, r := range s.routes {
		if paths[r.path] == nil {
			paths[r.path] = make(methods)
			s.mux.Handle(r.path, s.dispatch(paths[r.path]))
		}
		paths[r.path][r.method] = r
	}
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeProblem(w, front.Problem(http.StatusNotFound, "there is no route %.200q: GET /v1/openapi.json lists them", r.URL.Path))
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
		writeProblem(w, front.Problem(http.StatusMethodNotAllowed, "this route does not take %.20s: use %s", r.Method, allowed))
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if front.Admit(s.options.Web, w, r, writeProblem) {
		s.mux.ServeHTTP(w, r)
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, route *route) {
	c := &call{server: s, route: route}
	if !s.requests.Enter(&c.Request, w, r) {
		writeProblem(w, front.ErrStopping)
		return
	}
	defer s.requests.Leave(&c.Request, c.finish)
	if err := route.serve(c); err != nil {
		c.refuse(err)
	}
}

// Close ends waiting polls, streams and webhooks, and returns once nothing uses the
// broker. Later requests get a 503.
func (s *Server) Close() {
	s.requests.Close()
	s.subscriptions.close()
	s.webhooks.Close()
}
