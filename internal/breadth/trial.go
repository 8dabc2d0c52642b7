package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/bench"
)

// load sets up what it needs, and then calls trial.measure once.
type load func(*trial) error

// trial is one load on one broker. Its first failure ends its context, which closes its connections.
type trial struct {
	broker *broker
	load   load

	*options
	ctx     context.Context
	fail    context.CancelCauseFunc
	workers sync.WaitGroup
	over    atomic.Bool // the duration has passed
	result  result

	admin     *amqp.Channel // outlives ctx, to clean up
	prefix    string
	queues    []string
	exchanges []string
}

// patience is how much longer than its duration a trial may take, setting up included.
const patience = 2 * time.Minute

var (
	errDone   = errors.New("the trial is over")
	errClosed = errors.New("the broker closed a channel or cancelled a consumer")
)

func (t *trial) run(ctx context.Context, o *options) (result, error) {
	conn, err := t.broker.dial("amqp", o.tls)
	if err != nil {
		return result{}, err
	}
	if t.admin, err = conn.Channel(); err != nil {
		return result{}, errors.Join(err, conn.Close())
	}
	ctx, cancel := context.WithTimeoutCause(ctx, o.duration+patience, errors.New("it did not finish: the broker lost a message, or holds publishers"))
	defer cancel()
	t.options, t.prefix = o, "breadth-"+rand.Text()[:6]
	t.ctx, t.fail = context.WithCancelCause(ctx)

	t.fail(cmp.Or(t.load(t), errDone))
	t.workers.Wait()
	if err = context.Cause(t.ctx); errors.Is(err, errDone) {
		err = nil
	}
	return t.result, cmp.Or(err, t.cleanUp(conn), conn.Close())
}

// cleanUp takes a channel of its own, since an error may have closed the other.
func (t *trial) cleanUp(conn *amqp.Connection) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	for _, name := range t.exchanges {
		err = cmp.Or(err, ch.ExchangeDelete(name, false, false))
	}
	for i, name := range t.queues {
		_, deleteErr := ch.QueueDelete(name, false, false, i < len(t.queues)-1)
		err = cmp.Or(err, deleteErr)
	}
	return err
}

// own closes c when the trial ends.
func (t *trial) own(c io.Closer) {
	t.workers.Go(func() {
		<-t.ctx.Done()
		_ = c.Close() // all that it carried has been checked
	})
}

// spawn runs work until it fails or the trial ends.
func (t *trial) spawn(work func() error) {
	t.workers.Go(func() {
		if err := work(); err != nil {
			t.fail(err)
		}
	})
}

func (t *trial) connect(scheme string) (*amqp.Connection, error) {
	conn, err := t.broker.dial(scheme, t.tls)
	if err == nil {
		t.own(conn)
	}
	return conn, err
}

// channel opens one on a connection of its own.
func (t *trial) channel(scheme string) (*amqp.Channel, error) {
	conn, err := t.connect(scheme)
	if err != nil {
		return nil, err
	}
	return conn.Channel()
}

// declare returns the names of n new queues.
func (t *trial) declare(n int, durable bool, args amqp.Table) ([]string, error) {
	from := len(t.queues)
	for i := range n {
		name := fmt.Sprint(t.prefix, "-", len(t.queues))
		t.queues = append(t.queues, name)
		if _, err := t.admin.QueueDeclare(name, durable, false, false, i < n-1, args); err != nil {
			return nil, err
		}
	}
	return t.queues[from:], nil
}

func (t *trial) declareExchange(kind string, durable bool) (string, error) {
	t.exchanges = append(t.exchanges, t.prefix)
	return t.prefix, t.admin.ExchangeDeclare(t.prefix, kind, durable, false, false, false, nil)
}

// measure times work, which returns how many operations it made and checked.
func (t *trial) measure(work func() (int64, error)) error {
	own := bench.OwnClock()
	brokerBefore, err1 := t.broker.clock()
	loadBefore, err2 := own()
	start := time.Now()
	defer time.AfterFunc(t.duration, func() { t.over.Store(true) }).Stop()
	operations, err := work()
	elapsed := time.Since(start)
	brokerAfter, err3 := t.broker.clock()
	loadAfter, err4 := own()
	t.result = result{operations, elapsed, brokerAfter - brokerBefore, loadAfter - loadBefore}
	return cmp.Or(err, err1, err2, err3, err4)
}

// step is one operation. Its number is unique within the trial.
type step func(n int64) error

// repeat runs each step on a goroutine of its own, over and over for the
// duration, and returns how often that was in all.
func (t *trial) repeat(steps ...step) (int64, error) {
	var next atomic.Int64
	var running sync.WaitGroup
	for _, step := range steps {
		running.Go(func() {
			for again := true; again; again = !t.over.Load() {
				if err := step(next.Add(1) - 1); err != nil {
					t.fail(err)
					return
				}
			}
		})
	}
	running.Wait()
	return next.Load(), context.Cause(t.ctx)
}

func (t *trial) measureSteps(steps ...step) error {
	return t.measure(func() (int64, error) { return t.repeat(steps...) })
}

// receive waits for the next value, unless the trial ends first.
func receive[T any](t *trial, from <-chan T) (v T, err error) {
	select {
	case v, open := <-from:
		if !open {
			err = errClosed
		}
		return v, err
	case <-t.ctx.Done():
		return v, context.Cause(t.ctx)
	}
}
