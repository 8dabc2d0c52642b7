// Package warren runs a RabbitMQ-compatible message broker inside a Go program.
//
//	server, err := warren.Start(warren.Config{DataDir: dir})
//	if err != nil {
//		return err
//	}
//	defer server.Close()
//	conn, err := amqp091.Dial(server.AMQPURL())
package warren

import (
	"cmp"
	"errors"
	"log/slog"
	"net/url"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/httpapi"
	"github.com/warrenmq/warren/quicamqp"
	"github.com/warrenmq/warren/stomp"
)

// Server is a running broker with its listeners.
type Server struct {
	config    Config
	listeners []*listener
	quic      *quicamqp.Listener // or nil
	http      *httpapi.Server
	webSTOMP  *httpapi.Server        // only /ws and the health checks
	engine    atomic.Pointer[engine] // nil while the broker is not serving

	stop     chan struct{}
	running  sync.WaitGroup
	closing  sync.Once
	closeErr error
}

// Start opens the data directory and the listeners. When it returns, clients can connect.
func Start(config Config) (*Server, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	s := &Server{config: config, stop: make(chan struct{})}
	web := httpapi.Options{
		Logger:    config.Logger,
		Ready:     func() bool { return s.engine.Load() != nil },
		WebSocket: stomp.WebSocket.Handler(config.webRules(), s.serveSTOMP),
	}
	s.webSTOMP = httpapi.NewServer(web)
	web.Messaging = s.messaging
	s.http = httpapi.NewServer(web)
	err := s.listen()
	if err == nil {
		// Health checks are answered during recovery; other clients wait in the backlog.
		s.serve(true)
		err = s.startEngine()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.serve(false)
	if s.quic != nil {
		s.running.Go(s.serveQUIC)
	}
	s.running.Go(s.supervise)
	return s, nil
}

// Close ends all connections, syncs the log and unlocks the data directory. It
// is safe to call twice.
func (s *Server) Close() error {
	s.closing.Do(func() {
		close(s.stop)
		for _, l := range s.listeners {
			s.closeErr = errors.Join(s.closeErr, l.Close())
		}
		if s.quic != nil {
			s.closeErr = errors.Join(s.closeErr, s.quic.StopAccepting())
		}
		s.running.Wait()
		s.closeErr = errors.Join(s.closeErr, s.stopEngine("shutdown"))
		s.http.Close()
		s.webSTOMP.Close()
		if s.quic != nil {
			s.closeErr = errors.Join(s.closeErr, s.quic.Close())
			s.quic.Wait()
		}
		for _, l := range s.listeners {
			l.Wait()
		}
	})
	return s.closeErr
}

// AMQPURL returns the URL of the AMQP listener with the default user's name and
// password, or "" if that listener is off.
func (s *Server) AMQPURL() string {
	addr := s.Addr("amqp")
	if addr == "" {
		return ""
	}
	user := url.UserPassword(cmp.Or(s.config.DefaultUser, "guest"), cmp.Or(s.config.DefaultPass, "guest"))
	return (&url.URL{Scheme: "amqp", User: user, Host: addr, Path: "/"}).String()
}

// Permissions are regular expressions for the names that a user may configure,
// write to and read from. An empty one denies all.
type Permissions = auth.Permissions

// PutUser creates a user, or replaces its password and tags.
func (s *Server) PutUser(name, password string, tags ...string) error {
	return s.withEngine(func(e *engine) error { return e.broker.PutUser(name, password, tags...) })
}

// PutVHost creates a vhost if there is none of that name.
func (s *Server) PutVHost(name string) error {
	return s.withEngine(func(e *engine) error { return e.broker.PutVHost(name) })
}

// SetPermissions lets a user into a vhost. A change reaches open connections too.
func (s *Server) SetPermissions(user, vhost string, p Permissions) error {
	return s.withEngine(func(e *engine) error { return e.broker.SetPermissions(user, vhost, p) })
}

// version is set by the linker in a release.
var version string

// Version returns the version of the warren module in this program.
func Version() string {
	if version != "" {
		return version
	}
	const module = "github.com/warrenmq/warren"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
