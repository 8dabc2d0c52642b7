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
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/httpapi"
	"github.com/warrenmq/warren/quicamqp"
	"github.com/warrenmq/warren/transports"
)

// Server is a running broker with its listeners.
type Server struct {
	config  Config
	core    core.Options
	started time.Time
	member  *member                // nil on a single node
	engine  atomic.Pointer[engine] // nil during recovery, and on a follower
	// loaded says that --definitions is in force and, in a cluster, that it has the QUIC key.
	loaded     atomic.Bool
	unimported atomic.Pointer[definitionsFile] // nil once it is in force

	limit       *transports.ConnLimit
	listeners   []*listener
	quic        *quicamqp.Listener // or nil
	certificate *tls.Config        // or nil
	http        *httpapi.Server
	webSTOMP    *httpapi.Server // only /ws and the health checks
	scrapes     *httpapi.Server // only metrics and the health checks
	metrics     http.Handler

	failed   chan error
	stop     chan struct{}
	running  sync.WaitGroup
	closing  sync.Once
	closeErr error
}

// Start opens the data directory and the listeners. When it returns, clients can
// connect; a node of a cluster holds or refuses them until there is a leader.
func Start(config Config) (*Server, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	s := &Server{
		config: config, core: config.coreOptions(), started: time.Now(), limit: transports.NewConnLimit(config.MaxConnections),
		failed: make(chan error, 1), stop: make(chan struct{}),
	}
	if config.MaxConnections == 0 {
		s.limit.Within(s.core.MemoryLimit)
	}
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) start() error {
	err := s.readDefinitions()
	if err != nil {
		return err
	}
	if s.config.Peers != "" {
		err = s.join()
	} else {
		err = s.config.checkSingle()
	}
	if err != nil {
		return err
	}
	if err := s.listen(); err != nil {
		return err
	}
	// Health checks are answered during recovery; other clients wait in the backlog.
	if s.serve(true); s.member != nil {
		s.takePart()
	} else {
		if err := s.startEngine(nil); err != nil {
			return err
		}
		if err := s.importHere(); err != nil {
			return err
		}
		s.loaded.Store(true)
		s.running.Go(s.supervise)
	}
	s.serve(false)
	if s.quic != nil {
		s.running.Go(s.serveQUIC)
	}
	return nil
}

// ready reports whether clients can be served.
func (s *Server) ready() bool {
	if s.member != nil {
		return s.loaded.Load() && s.member.node.Ready()
	}
	return s.loaded.Load() && s.engine.Load() != nil
}

// Failed says why the server cannot go on, if that ever is so: its cluster has
// refused or removed it, for one. It must still be closed.
func (s *Server) Failed() <-chan error { return s.failed }

func (s *Server) fail(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

// Close ends all connections, syncs the log and unlocks the data directory. A
// leader first hands over. It is safe to call twice.
func (s *Server) Close() error {
	s.closing.Do(func() {
		note := func(err error) { s.closeErr = errors.Join(s.closeErr, err) }
		close(s.stop)
		for _, l := range s.listeners {
			note(l.Close())
		}
		if s.quic != nil {
			note(s.quic.StopAccepting())
		}
		if s.member != nil {
			s.member.resign()
		}
		s.running.Wait()
		note(s.stopEngine("shutdown"))
		for _, web := range []*httpapi.Server{s.http, s.webSTOMP, s.scrapes} {
			if web != nil {
				web.Close()
			}
		}
		if s.quic != nil {
			note(s.quic.Close())
			s.quic.Wait()
		}
		for _, l := range s.listeners {
			l.Wait()
		}
		if s.member != nil {
			note(s.member.node.Close())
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
