// Package migrate copies a running RabbitMQ's definitions to warren, and moves its messages.
//
// A message is acked at the source only after warren has made it safe, so stopping at
// any moment loses nothing, and doubles at most one batch of each queue that was moving.
// Nothing is kept between runs: what is left to do is what the two brokers hold.
package migrate

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/warrenmq/warren/internal/client"
)

// Options say what to move, and where.
type Options struct {
	From         string // the source's management API, with a login
	FromAMQP     string // found through From if empty
	FromCA       []byte // PEM; the system's roots if nil
	FromIdentity []tls.Certificate
	To           *client.Client
	VHost        string // all if empty
	RetryFor     time.Duration

	Messages bool
	DryRun   bool
	Parallel int // queues at a time
	Batch    int // messages of one queue that are on their way
	// RiskDeliveryLimit also moves the queues whose delivery limit cannot be raised.
	RiskDeliveryLimit bool

	Progress io.Writer
}

type migration struct {
	Options
	source   *source
	progress *progress
	leftover map[place]bool // the source's policies by which earlier runs raised delivery limits
	changing sync.Mutex     // held while one of the source's policies changes

	mu     sync.Mutex
	report Report
	shut   map[string]error // the source's vhosts that refused the login
}

// Run migrates. The report holds what was done even if there is an error. Once ctx
// ends, the batches that are on their way are finished and no more are begun.
func Run(ctx context.Context, o Options) (Report, error) {
	m := &migration{Options: o, progress: &progress{out: o.Progress}, report: Report{DryRun: o.DryRun},
		leftover: map[place]bool{}, shut: map[string]error{}}
	err := m.run(ctx)
	m.progress.end()
	if ctx.Err() != nil {
		err = errors.New("interrupted: run the same command again to go on")
	}
	return m.report, err
}

func (m *migration) run(ctx context.Context) (err error) {
	if m.source, err = openSource(ctx, m.Options); err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	if err := m.copyDefinitions(ctx); err != nil {
		return err
	}
	queues, err := m.source.queues(ctx, m.VHost)
	if err != nil {
		return fmt.Errorf("listing the source's queues: %w", err)
	}
	if err := m.listUnsupported(ctx, queues); err != nil {
		return err
	}
	if !m.Messages {
		for _, q := range queues {
			m.report.Unasked += q.Ready + q.Unacked
		}
		return nil
	}
	return m.moveMessages(ctx, queues)
}

func (m *migration) moveMessages(ctx context.Context, all []*queue) error {
	if err := m.source.findAMQP(m.Options); err != nil {
		return err
	}
	var queues, loaded []*queue
	for _, q := range all {
		if !q.Exclusive {
			q.raised = m.leftover[q.limitPolicy()]
			queues = append(queues, q)
		}
	}
	defer m.listRaised(queues)
	// The management API's figures are seconds old, and AMQP's are not.
	if err := m.forEach(ctx, queues, (*worker).count); err != nil {
		return err
	}
	total := 0
	for _, q := range queues {
		if q.fault == nil && (q.Ready > 0 || q.isStream()) {
			if q.fault = m.fixedLimit(q); q.fault == nil {
				loaded, total = append(loaded, q), total+q.Ready
			}
		}
	}
	if m.DryRun {
		for _, q := range loaded {
			m.report.add(q, q.Ready)
		}
		m.listLeft(queues)
		return nil
	}
	m.progress.begin(total)
	started := time.Now()
	err := m.forEach(ctx, loaded, (*worker).move)
	m.report.Took = time.Since(started)
	m.progress.end()
	for _, q := range loaded {
		m.report.add(q, q.moved)
	}
	if err != nil {
		return err
	}
	if err := m.recount(ctx, queues); err != nil {
		return err
	}
	m.listLeft(queues)
	return m.restoreLimits(ctx, queues)
}

// fatal marks a failure that every other queue would meet too.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// forEach runs a job for each queue, several at a time. A job's failure becomes
// its queue's fault, unless it is fatal.
func (m *migration) forEach(ctx context.Context, queues []*queue, job func(*worker, context.Context, *queue) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	todo := make(chan *queue, len(queues))
	for _, q := range queues {
		todo <- q
	}
	close(todo)
	var workers sync.WaitGroup
	for range m.Parallel {
		workers.Go(func() {
			w := &worker{migration: m}
			defer w.hangUp()
			for q := range todo {
				if ctx.Err() != nil {
					return
				}
				err := w.connect(ctx, q.VHost)
				if err == nil {
					err = job(w, ctx, q)
				}
				if err == nil {
					continue
				}
				if _, is := errors.AsType[fatal](err); is {
					stop(err)
				}
				q.fault = cmp.Or(q.fault, err)
				w.hangUp() // which gives back whatever it holds
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}
