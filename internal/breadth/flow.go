package main

import (
	"cmp"

	amqp "github.com/rabbitmq/amqp091-go"
)

// flow is a load of messages from senders to consumers. The zero value sends
// empty transient messages over AMQP to one auto-acking consumer of one queue.
type flow struct {
	from, to   protocol
	size       int
	persistent bool // and confirmed
	unordered  bool
	queues     int
	queueArgs  amqp.Table
	// backlog, if set, is sent beforehand, and only its draining is timed.
	backlog int

	// The rest is for AMQP.
	headers    int
	priorities int
	routing    *routing // nil for the default exchange
	commitEach int      // publish in transactions of this size

	consumers   int // of each queue, all on one channel
	consumerArg func(i int) amqp.Table
	prefetch    int // 0 for auto-ack
	global      bool
	get         bool
	requeues    int // how often each message is handed back before it is acked
}

// protocol is one way into and out of a flow's queues.
type protocol interface {
	// senders returns those that are to run side by side.
	senders(*route) ([]sender, error)
	// consume starts to pass what arrives to the ledger.
	consume(*route) error
}

type sender struct {
	send func(n int64, body []byte) error
	// finish, if not nil, returns once all that was sent is accepted.
	finish func() error
}

// route is a flow in progress.
type route struct {
	flow
	*trial
	*ledger
	queues   []string
	exchange string
}

func (f flow) load(t *trial) (err error) {
	f.from, f.to = cmp.Or(f.from, plainAMQP), cmp.Or(f.to, plainAMQP)
	r := &route{flow: f, trial: t}
	if r.queues, err = t.declare(max(f.queues, 1), f.persistent, f.queueArgs); err != nil {
		return err
	}
	if f.routing != nil {
		if r.exchange, err = f.routing.declare(t, r.queues[0]); err != nil {
			return err
		}
	}
	senders, err := f.from.senders(r)
	if err != nil {
		return err
	}
	strands := max(f.priorities, len(r.queues))
	if f.unordered || len(senders) > 1 {
		strands = 0
	}
	if r.ledger = t.newLedger(f.size, strands); f.backlog > 0 {
		return r.drain(senders[0])
	}
	if err := f.to.consume(r); err != nil {
		return err
	}
	const aheadMessages, aheadBytes = 2000, 32 << 20
	var steps []step
	for _, s := range senders {
		steps = append(steps, r.step(s, min(aheadMessages, aheadBytes/max(f.size, 1))))
	}
	return t.measure(func() (int64, error) {
		if _, err := t.repeat(steps...); err != nil {
			return 0, err
		}
		if err := finish(senders...); err != nil {
			return 0, err
		}
		arrived, err := r.awaitAll()
		return arrived * int64(1+f.requeues), err
	})
}

func (r *route) step(s sender, ahead int) step {
	var body []byte
	return func(n int64) (err error) {
		if body, err = r.body(body, n, ahead); err != nil {
			return err
		}
		return s.send(n, body)
	}
}

func (r *route) drain(s sender) error {
	send := r.step(s, unbounded)
	for n := range int64(r.backlog) {
		if err := send(n); err != nil {
			return err
		}
	}
	if err := finish(s); err != nil {
		return err
	}
	return r.measure(func() (int64, error) {
		if err := r.to.consume(r); err != nil {
			return 0, err
		}
		return r.awaitAll()
	})
}

func finish(senders ...sender) (err error) {
	for _, s := range senders {
		if s.finish != nil {
			err = cmp.Or(err, s.finish())
		}
	}
	return err
}
