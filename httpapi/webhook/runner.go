// Package webhook carries out the broker's webhooks: it POSTs each message of a
// queue to a URL, signed as Standard Webhooks specifies, and acks it on a 2xx.
//
// It stores nothing. A message under way is a lease of the core's, and one that
// waits for its next attempt is in its queue's schedule.
package webhook

import (
	"cmp"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/core"
)

// The defaults, for a webhook that gives none, and the limits of its settings.
const (
	DefaultConcurrency = 10
	MaxConcurrency     = 1000
	DefaultTimeout     = 30 * time.Second
	MaxTimeout         = time.Hour
)

// Options configure a Runner. The zero value works.
type Options struct {
	Logger *slog.Logger
	// Allow lists networks that may be dialled though they are not public.
	Allow []netip.Prefix

	dial dialFunc // replaces the network and its guard, for tests in fake time
}

// Runner keeps a worker for each of a broker's webhooks. It is safe for concurrent use.
type Runner struct {
	broker *core.Broker
	logger *slog.Logger
	guard  guard
	dial   dialFunc

	mu      sync.Mutex
	workers map[hookKey]*worker
	closed  bool
}

type hookKey struct{ vhost, name string }

// Start runs the webhooks that the broker has. Close the runner before the broker.
func Start(broker *core.Broker, options Options) *Runner {
	r := &Runner{
		broker:  broker,
		logger:  cmp.Or(options.Logger, slog.Default()),
		guard:   slices.Clone(options.Allow),
		dial:    options.dial,
		workers: make(map[hookKey]*worker),
	}
	if r.dial == nil {
		r.dial = r.guard.dial
	}
	r.Sync()
	return r
}

// Sync makes the running set match the broker's webhooks. When it returns, one
// that was deleted or replaced has no request under way.
func (r *Runner) Sync() {
	r.mu.Lock()
	defer r.mu.Unlock()
	wanted := make(map[hookKey]core.Webhook)
	if !r.closed {
		for _, hook := range r.broker.Webhooks() {
			wanted[hookKey{hook.VHost, hook.Name}] = hook
		}
	}
	for key, w := range r.workers {
		if wanted[key] != w.hook {
			w.stop()
			delete(r.workers, key)
		}
	}
	for key, hook := range wanted {
		if r.workers[key] == nil {
			r.workers[key] = r.startWorker(hook)
		}
	}
}

// Check refuses a URL that could never be delivered to. A host name passes, as
// its addresses are judged each time one is dialled.
func (r *Runner) Check(url string) error { return r.guard.checkURL(url) }

// Status says how a webhook has fared since it was put or the broker started.
func (r *Runner) Status(vhost, name string) Status {
	r.mu.Lock()
	w := r.workers[hookKey{vhost, name}]
	r.mu.Unlock()
	if w == nil {
		return Status{Paused: "it has not been started", Failures: []Failure{}}
	}
	return w.history.status()
}

// Close cuts off the requests under way and returns their messages to their
// queues, with no attempt counted. It is safe to call twice.
func (r *Runner) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.Sync()
}
