package main

import (
	"cmp"
	"fmt"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"
)

// rpc is callers, each on a channel and with one request in flight, and one server that echoes.
type rpc struct {
	callers int
	direct  bool // by direct reply-to, not by a queue for each caller
}

func (p rpc) load(t *trial) error {
	requests, err := t.declare(1, false, nil)
	if err != nil {
		return err
	}
	if err := t.echo(requests[0]); err != nil {
		return err
	}
	conn, err := t.connect("amqp")
	if err != nil {
		return err
	}
	l := t.newLedger(256, 0)
	steps := make([]step, p.callers)
	for i := range steps {
		if steps[i], err = p.caller(l, conn, requests[0]); err != nil {
			return err
		}
	}
	return t.measureSteps(steps...)
}

func (t *trial) echo(queue string) error {
	ch, err := t.channel("amqp")
	if err != nil {
		return err
	}
	requests, err := ch.Consume(queue, "", true, false, false, false, nil)
	if err != nil {
		return err
	}
	t.spawn(func() error {
		for d := range requests {
			if err := ch.PublishWithContext(t.ctx, "", d.ReplyTo, false, false, amqp.Publishing{CorrelationId: d.CorrelationId, Body: d.Body}); err != nil {
				return err
			}
		}
		return errClosed
	})
	return nil
}

func (p rpc) caller(l *ledger, conn *amqp.Connection, requests string) (step, error) {
	ch, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	var own amqp.Queue
	if !p.direct {
		if own, err = ch.QueueDeclare("", false, true, true, false, nil); err != nil {
			return nil, err
		}
	}
	m := amqp.Publishing{ReplyTo: cmp.Or(own.Name, "amq.rabbitmq.reply-to")}
	replies, err := ch.Consume(m.ReplyTo, "", true, false, false, false, nil)
	return func(n int64) (err error) {
		if m.Body, err = l.body(m.Body, n, p.callers); err != nil {
			return err
		}
		m.CorrelationId = strconv.FormatInt(n, 10)
		if err := ch.PublishWithContext(l.t.ctx, "", requests, false, false, m); err != nil {
			return err
		}
		reply, err := receive(l.t, replies)
		if err != nil {
			return err
		}
		if reply.CorrelationId != m.CorrelationId {
			return fmt.Errorf("request %s got the reply to %q", m.CorrelationId, reply.CorrelationId)
		}
		return l.accept(reply.Body)
	}, err
}
