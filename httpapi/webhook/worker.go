package webhook

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

const (
	// resumeInterval is how often a paused webhook looks whether it may go on.
	resumeInterval = time.Second
	// leaseMargin keeps a lease from running out before its request has timed out.
	leaseMargin = time.Minute
)

// worker runs one webhook.
type worker struct {
	broker      *core.Broker
	hook        core.Webhook
	concurrency int
	timeout     time.Duration
	client      *http.Client
	logger      *slog.Logger
	history     history

	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (r *Runner) startWorker(hook core.Webhook) *worker {
	w := &worker{
		broker:      r.broker,
		hook:        hook,
		concurrency: min(cmp.Or(max(hook.Concurrency, 0), DefaultConcurrency), MaxConcurrency),
		timeout:     min(cmp.Or(max(hook.Timeout, 0), DefaultTimeout), MaxTimeout),
		logger:      r.logger.With("vhost", hook.VHost, "webhook", hook.Name),
	}
	w.client = newClient(r.dial, w.concurrency, w.timeout)
	var ctx context.Context
	ctx, w.cancel = context.WithCancel(context.Background())
	w.running.Go(func() { w.runLoop(ctx) })
	return w
}

func (w *worker) stop() {
	w.cancel()
	w.running.Wait()
	w.client.CloseIdleConnections()
}

func (w *worker) runLoop(ctx context.Context) {
	for {
		err := w.consume(ctx)
		if ctx.Err() != nil {
			return
		}
		if w.history.setPaused(err.Error()) {
			w.logger.Warn("webhook paused", "reason", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(resumeInterval):
		}
	}
}

// consume delivers messages for as long as it may, and says why it stopped. The
// prefetch is what bounds the requests under way.
func (w *worker) consume(ctx context.Context) error {
	key, err := parseSecret(w.hook.Secret)
	if err != nil {
		return err
	}
	conn, err := w.broker.ConnectWebhook(w.hook)
	if err != nil {
		return err
	}
	defer conn.Close()

	var requests sync.WaitGroup
	defer requests.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	in := &inbox{wake: make(chan struct{}, 1), end: end, start: func(a attempt) {
		requests.Go(func() { w.deliver(ctx, key, a) })
	}}
	out := w.broker.NewOutput(in)
	session := conn.NewSession(out, in)
	defer context.AfterFunc(ctx, out.Interrupt)()
	defer out.Flush()
	defer session.Close()

	session.SetPrefetch(w.concurrency, false)
	// As a poll, so that replacing the webhook does not take an auto-delete queue with it.
	err = session.Consume(core.ConsumerSpec{Queue: w.hook.Queue, Tag: "webhook " + w.hook.Name, Lease: w.timeout + leaseMargin, KeepQueue: true})
	if err != nil {
		return err
	}
	out.Flush()
	if w.history.setPaused("") {
		w.logger.Info("webhook resumed")
	}
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-in.wake:
			for ctx.Err() == nil && out.Pull() {
			}
		}
	}
}

// inbox is the core.Writer and the core.Sink of a webhook's session.
type inbox struct {
	wake  chan struct{}
	start func(attempt)
	end   func(reason error)
}

func (in *inbox) Wake() {
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

func (in *inbox) Flush() { in.Wake() }

func (in *inbox) Deliver(c *core.Consumer, batch []core.Delivery) {
	for _, d := range batch {
		if push, held := c.Push(d.Lease.Lease); held {
			in.start(attempt{push, d.Message, d.Lease.Attempt})
		}
	}
}

func (in *inbox) Cancelled(*core.Consumer) { in.end(errors.New("its queue was deleted")) }
func (in *inbox) Failed(err error)         { in.end(err) }

func (*inbox) Reply([]byte)                {}
func (*inbox) Got(core.Delivery, int)      {}
func (*inbox) Confirm(_, _ uint64, _ bool) {}
func (*inbox) Returned(message.Message)    {}
