// Package httpapi is the HTTP front end. It answers health checks, and passes
// other requests, with their connection's Peer, to the handlers it is given.
package httpapi

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/ui"
	"github.com/warrenmq/warren/transports"
)

// Options configure a Server.
type Options struct {
	Logger *slog.Logger
	// Ready reports whether clients can be served.
	Ready func() bool
	// WebSocket, if set, serves /ws.
	WebSocket http.Handler
	// APIs, if set, serves the paths that need the broker.
	APIs http.Handler
	// Pages, if set, serves all other paths.
	Pages http.Handler
}

// maxStreams lets one HTTP/2 connection carry over a thousand waiting requests.
const maxStreams = 2048

// Server serves the connections that it is handed.
type Server struct {
	http    http.Server
	http3   http3.Server
	altSvc  string // set before any request
	intake  *intake
	running sync.WaitGroup
}

// NewServer returns a server that is ready for Serve.
func NewServer(o Options) *Server {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", check(func() bool { return true }))
	mux.Handle("GET /readyz", check(o.Ready))
	if o.WebSocket != nil {
		mux.Handle("/ws", WhenReady(func() http.Handler {
			if o.Ready() {
				return o.WebSocket
			}
			return nil
		}))
	}
	if o.Pages != nil {
		mux.Handle("/", o.Pages)
	}
	// The APIs come before the mux, which would redirect a path with an empty name in it.
	routed := ui.DotNames(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if o.APIs != nil && needsBroker(req.URL.Path) {
			o.APIs.ServeHTTP(w, req)
		} else {
			mux.ServeHTTP(w, req)
		}
	}))
	all := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		completeEscapes(req.URL)
		routed.ServeHTTP(w, req)
	})
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	in := newIntake()
	s := &Server{intake: in, http: http.Server{
		Protocols:         &protocols,
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: maxStreams},
		ConnContext:       func(ctx context.Context, _ net.Conn) context.Context { return transports.WithPeer(ctx, in.accepted) },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(o.Logger.Handler(), slog.LevelDebug),
	}}
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.TLS != nil && s.altSvc != "" {
			w.Header().Set("Alt-Svc", s.altSvc)
		}
		all.ServeHTTP(w, req)
	})
	transports.BoundHTTP2(&s.http)
	s.http3 = http3.Server{
		Handler: all,
		ConnContext: func(ctx context.Context, conn *quic.Conn) context.Context {
			return transports.WithPeer(ctx, transports.QUICPeer(conn))
		},
		ReadHeaderTimeout: s.http.ReadHeaderTimeout,
		IdleTimeout:       s.http.IdleTimeout,
		MaxHeaderBytes:    s.http.MaxHeaderBytes,
		Logger:            o.Logger,
	}
	s.running.Go(func() { _ = s.http.Serve(s.intake) }) // it fails only once it is closed
	return s
}

func needsBroker(path string) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return first == "v1" || first == "api" || first == "metrics" || first == "debug"
}

// WhenReady serves with what current returns, and answers 503 while that is nil.
func WhenReady(current func() http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if h := current(); h != nil {
			h.ServeHTTP(w, req)
			return
		}
		const status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", "1")
		w.Header().Set("Content-Type", api.ProblemType)
		w.WriteHeader(status)
		problem := api.Problem{Title: http.StatusText(status), Status: status, Detail: "the broker is not ready: try again shortly"}
		_ = json.NewEncoder(w).Encode(problem) // nothing to do for a client that has gone
	}
}

func check(passes func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !passes() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // nothing to do for a client that has gone
	}
}

// Serve is a transports.Handler.
func (s *Server) Serve(conn net.Conn, peer transports.Peer) { s.intake.offer(conn, peer) }

// ServeHTTP3 serves a connection until it ends.
func (s *Server) ServeHTTP3(conn *quic.Conn) {
	_ = s.http3.ServeQUICConn(conn)                                              // only how the client left
	_ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "") // it reports nothing of use
}

// AdvertiseHTTP3 tells clients over TLS of a UDP port. Call it before Serve.
func (s *Server) AdvertiseHTTP3(port string) { s.altSvc = `h3=":` + port + `"` }

// Close ends all connections.
func (s *Server) Close() {
	_ = s.http.Close()  // its only errors are the intake's, which has none
	_ = s.http3.Close() // likewise, as it has no listener
	s.running.Wait()
}
