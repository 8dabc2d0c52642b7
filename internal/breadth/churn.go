package main

import (
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

// queueChurn declares a queue, binds it, sends it a message and deletes it. The
// count that the deletion returns shows that all four took effect.
type queueChurn struct {
	channels int
	durable  bool
	beside   int // other queues, each with a binding, that are there already
}

func (c queueChurn) load(t *trial) error {
	exchange, err := t.declareExchange(amqp.ExchangeDirect, c.durable)
	if err != nil {
		return err
	}
	others, err := t.declare(c.beside, c.durable, nil)
	for i := 0; i < len(others) && err == nil; i++ {
		err = t.admin.QueueBind(others[i], others[i], exchange, i < len(others)-1, nil)
	}
	if err != nil {
		return err
	}
	conn, err := t.connect("amqp")
	if err != nil {
		return err
	}
	var steps []step
	for i := range c.channels {
		ch, err := conn.Channel()
		if err != nil {
			return err
		}
		name := fmt.Sprint(t.prefix, "-churn-", i)
		t.queues = append(t.queues, name)
		steps = append(steps, func(int64) error { return c.cycle(t, ch, exchange, name) })
	}
	return t.measureSteps(steps...)
}

func (c queueChurn) cycle(t *trial, ch *amqp.Channel, exchange, queue string) error {
	if _, err := ch.QueueDeclare(queue, c.durable, false, false, false, nil); err != nil {
		return err
	}
	if err := ch.QueueBind(queue, queue, exchange, false, nil); err != nil {
		return err
	}
	if err := ch.PublishWithContext(t.ctx, exchange, queue, false, false, amqp.Publishing{}); err != nil {
		return err
	}
	messages, err := ch.QueueDelete(queue, false, false, false)
	if err == nil && messages != 1 {
		err = fmt.Errorf("a queue that was sent one message had %d", messages)
	}
	return err
}

// consumerChurn keeps this many consumers on a queue, and replaces the oldest over and over.
type consumerChurn struct {
	consumers   int
	queueArgs   amqp.Table
	consumerArg func(i int) amqp.Table
}

func (c consumerChurn) load(t *trial) error {
	queues, err := t.declare(1, false, c.queueArgs)
	if err != nil {
		return err
	}
	ch, err := t.channel("amqp")
	if err != nil {
		return err
	}
	consume := func(i int, noWait bool) error {
		var args amqp.Table
		if c.consumerArg != nil {
			args = c.consumerArg(i)
		}
		_, err := ch.Consume(queues[0], fmt.Sprint(i), true, false, false, noWait, args)
		return err
	}
	for i := range c.consumers {
		if err := consume(i, i < c.consumers-1); err != nil {
			return err
		}
	}
	err = t.measureSteps(func(n int64) error {
		oldest := int(n) % c.consumers
		if err := ch.Cancel(fmt.Sprint(oldest), false); err != nil {
			return err
		}
		return consume(oldest, false)
	})
	if err != nil {
		return err
	}
	q, err := ch.QueueDeclarePassive(queues[0], false, false, false, false, nil)
	if err == nil && q.Consumers != c.consumers {
		err = fmt.Errorf("the queue has %d consumers, not %d", q.Consumers, c.consumers)
	}
	return err
}
