package main

import (
	"errors"
	"fmt"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"
)

// overAMQP is amqp091-go on the URL of this scheme.
type overAMQP string

var plainAMQP, secureAMQP protocol = overAMQP("amqp"), overAMQP("amqps")

func (scheme overAMQP) senders(r *route) ([]sender, error) {
	ch, err := r.channel(string(scheme))
	if err != nil {
		return nil, err
	}
	m := amqp.Publishing{DeliveryMode: amqp.Transient}
	if r.persistent {
		m.DeliveryMode = amqp.Persistent
	}
	if r.headers > 0 {
		m.Headers = amqp.Table{}
	}
	for i := range r.headers {
		m.Headers[fmt.Sprint("header-", i)] = fmt.Sprint("value-", i)
	}
	publish := func(n int64, body []byte) error {
		key := r.queues[n%int64(len(r.queues))]
		if r.routing != nil {
			key, m.Headers = r.routing.address(int(n % int64(r.routing.bindings)))
		}
		m.Body, m.Priority = body, uint8(n%int64(max(r.priorities, 1)))
		return ch.PublishWithContext(r.ctx, r.exchange, key, false, false, m)
	}
	switch {
	case r.commitEach > 0:
		return []sender{r.inTransactions(ch, publish)}, ch.Tx()
	case r.persistent:
		return []sender{r.withConfirms(ch, publish)}, ch.Confirm(false)
	}
	return []sender{{send: publish}}, nil
}

func (r *route) inTransactions(ch *amqp.Channel, publish func(int64, []byte) error) sender {
	return sender{finish: ch.TxCommit, send: func(n int64, body []byte) error {
		if err := publish(n, body); err != nil || (n+1)%int64(r.commitEach) != 0 {
			return err
		}
		return ch.TxCommit()
	}}
}

func (r *route) withConfirms(ch *amqp.Channel, publish func(int64, []byte) error) sender {
	const window = 500
	confirms, unconfirmed := ch.NotifyPublish(make(chan amqp.Confirmation, window)), 0
	await := func(most int) error {
		for ; unconfirmed > most; unconfirmed-- {
			if c, err := receive(r.trial, confirms); err != nil {
				return err
			} else if !c.Ack {
				return errors.New("the broker refused a publish")
			}
		}
		return nil
	}
	return sender{finish: func() error { return await(0) }, send: func(n int64, body []byte) error {
		if err := publish(n, body); err != nil {
			return err
		}
		unconfirmed++
		return await(window - 1)
	}}
}

func (scheme overAMQP) consume(r *route) error {
	ch, err := r.channel(string(scheme))
	if err != nil {
		return err
	}
	if err := ch.Qos(r.prefetch, 0, r.global); err != nil {
		return err
	}
	if r.get {
		r.spawn(func() error { return r.getLoop(ch) })
		return nil
	}
	for _, queue := range r.queues {
		for i := range max(r.consumers, 1) {
			var args amqp.Table
			if r.consumerArg != nil {
				args = r.consumerArg(i)
			}
			deliveries, err := ch.Consume(queue, "", r.prefetch == 0, false, false, false, args)
			if err != nil {
				return err
			}
			r.spawn(func() error { return r.consumeLoop(deliveries) })
		}
	}
	return nil
}

func (r *route) getLoop(ch *amqp.Channel) error {
	for {
		d, found, err := ch.Get(r.queues[0], r.prefetch == 0)
		if found {
			err = r.take(&d)
		}
		if err != nil {
			return err
		}
	}
}

func (r *route) consumeLoop(deliveries <-chan amqp.Delivery) error {
	returns := map[string]int{}
	for d := range deliveries {
		if r.requeues > 0 {
			id := string(d.Body)
			if d.Redelivered != (returns[id] > 0) {
				return fmt.Errorf("a message that was requeued %d times has redelivered=%v", returns[id], d.Redelivered)
			}
			if returns[id]++; returns[id] <= r.requeues {
				if err := d.Nack(false, true); err != nil {
					return err
				}
				continue
			}
			delete(returns, id)
		}
		if err := r.take(&d); err != nil {
			return err
		}
	}
	return errClosed
}

func (r *route) take(d *amqp.Delivery) error {
	if len(d.Headers) < r.headers {
		return fmt.Errorf("%d of %d headers arrived", len(d.Headers), r.headers)
	}
	if r.prefetch > 0 {
		if err := d.Ack(false); err != nil {
			return err
		}
	}
	return r.accept(d.Body)
}

// routing is an exchange with many bindings to one queue. A message matches one of them.
type routing struct {
	kind     string
	bindings int
}

// address returns the key and the headers that match binding i.
func (x *routing) address(i int) (string, amqp.Table) {
	key := "orders." + strconv.Itoa(i) + ".new"
	if x.kind == amqp.ExchangeHeaders {
		// The key is ignored, but RabbitMQ takes minutes to add this many bindings under one.
		return key, amqp.Table{"region": strconv.Itoa(i % 100), "customer": strconv.Itoa(i / 100)}
	}
	return key, nil
}

func (x *routing) declare(t *trial, queue string) (string, error) {
	exchange, err := t.declareExchange(x.kind, false)
	for i := 0; i < x.bindings && err == nil; i++ {
		key, args := x.address(i)
		if x.kind == amqp.ExchangeTopic {
			key = "*." + strconv.Itoa(i) + ".#"
		}
		err = t.admin.QueueBind(queue, key, exchange, i < x.bindings-1, args)
	}
	return exchange, err
}
