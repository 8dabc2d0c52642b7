// Package httpapi is the HTTP front end. It answers health checks.
package httpapi

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/warrenmq/warren/transports"
)

// Options configure a Server.
type Options struct {
	Logger *slog.Logger
	// Ready reports whether clients can be served.
	Ready func() bool
}

// Server serves the connections that it is handed.
type Server struct {
	http    http.Server
	intake  *intake
	running sync.WaitGroup
}

// NewServer returns a server that is ready for Serve.
func NewServer(o Options) *Server {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", check(func() bool { return true }))
	mux.Handle("GET /readyz", check(o.Ready))
	s := &Server{intake: newIntake(), http: http.Server{
		Handler:           mux,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(o.Logger.Handler(), slog.LevelDebug),
	}}
	s.running.Go(func() { _ = s.http.Serve(s.intake) }) // it fails only once it is closed
	return s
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
func (s *Server) Serve(conn net.Conn, _ transports.Peer) { s.intake.offer(conn) }

// Close ends all connections.
func (s *Server) Close() {
	_ = s.http.Close() // its only errors are the intake's, which has none
	s.running.Wait()
}
