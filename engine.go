package warren

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/httpapi/management"
	"github.com/warrenmq/warren/httpapi/messaging"
	"github.com/warrenmq/warren/stomp"
)

// engine is one life of the core, with the front ends that are bound to it. The
// listeners outlive it.
type engine struct {
	broker     *core.Broker
	amqp       *amqp.Server
	stomp      *stomp.Server
	messaging  *messaging.Server
	management *management.Server
}

func (e *engine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/v1/") {
		e.messaging.ServeHTTP(w, r)
	} else {
		e.management.ServeHTTP(w, r)
	}
}

var errNotServing = errors.New("the broker is not running")

func (s *Server) withEngine(use func(*engine) error) error {
	if e := s.engine.Load(); e != nil {
		return use(e)
	}
	return errNotServing
}

// ofEngine returns a function for a part of the current engine, which is nil while there is none.
func ofEngine[T any](s *Server, part func(*engine) T) func() T {
	return func() (none T) {
		if e := s.engine.Load(); e != nil {
			return part(e)
		}
		return none
	}
}

func (s *Server) broker() *core.Broker {
	return ofEngine(s, func(e *engine) *core.Broker { return e.broker })()
}

// startEngine takes a leader's log, or nil to open the data directory.
func (s *Server) startEngine(log *journal.Log) error {
	broker, err := s.openCore(log)
	if err != nil {
		return err
	}
	c := &s.config
	e := &engine{
		broker: broker,
		amqp: amqp.NewServer(broker, amqp.Options{
			Logger:             c.Logger,
			Version:            Version(),
			LoginTimeout:       c.LoginTimeout,
			MaxLoginFrameBytes: int(c.MaxLoginFrameSize),
			MaxNesting:         c.MaxNesting,
			MaxChannels:        c.MaxChannels,
			Heartbeat:          c.Heartbeat,
		}),
		stomp: stomp.NewServer(broker, stomp.Options{
			Logger:             c.Logger,
			Version:            Version(),
			LoginTimeout:       c.LoginTimeout,
			MaxLoginFrameBytes: int(c.MaxLoginFrameSize),
			MaxHeaderBytes:     int(c.MaxSTOMPHeaderSize),
		}),
		messaging: messaging.New(broker, messaging.Options{
			Logger:       c.Logger,
			Version:      Version(),
			Web:          c.webRules(),
			MaxNesting:   c.MaxNesting,
			WebhookAllow: prefixes(c.WebhookAllow),
		}),
	}
	e.management = management.New(broker, s.managementOptions(e))
	s.engine.Store(e)
	return nil
}

func (s *Server) stopEngine(reason string) error {
	e := s.engine.Swap(nil)
	if e == nil {
		return nil
	}
	e.broker.BeginShutdown()
	// Each may wait a while for clients that do not answer.
	var closing sync.WaitGroup
	closing.Go(func() { e.amqp.Close(reason) })
	closing.Go(func() { e.stomp.Close(reason) })
	closing.Go(e.messaging.Close)
	closing.Go(e.management.Close)
	closing.Wait()
	return e.broker.Close()
}

const (
	firstRebuildWait   = 50 * time.Millisecond
	longestRebuildWait = 5 * time.Second
)

// supervise replaces a core whose log has failed. What it holds in memory may be
// ahead of the disk, so it is thrown away and rebuilt from what was synced.
func (s *Server) supervise() {
	for {
		broker := s.engine.Load().broker
		select {
		case <-s.stop:
			return
		case <-broker.Failed():
		}
		s.config.Logger.Error("the log failed; restarting from what was synced", "error", broker.Err())
		_ = s.stopEngine("storage failure") // it repeats the error just logged
		if !s.rebuild() {
			return
		}
	}
}

func (s *Server) rebuild() bool {
	for wait := firstRebuildWait; ; wait = min(2*wait, longestRebuildWait) {
		select {
		case <-s.stop:
			return false
		case <-time.After(wait):
		}
		err := s.startEngine(nil)
		if err == nil {
			s.config.Logger.Info("serving again")
			return true
		}
		s.config.Logger.Error("cannot reopen the data directory; will try again", "error", err)
	}
}
