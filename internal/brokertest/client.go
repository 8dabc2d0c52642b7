package brokertest

import (
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// Conn is a connection of amqp091-go.
type Conn struct {
	*amqp091.Connection
	t      testing.TB
	closed chan *amqp091.Error
}

// Dial connects as the default user.
func (b *Broker) Dial() *Conn {
	b.t.Helper()
	return Dial(b.t, b.AMQPURL(), amqp091.Config{})
}

// DialAs connects as another user or to another vhost.
func (b *Broker) DialAs(user, password, vhost string) *Conn {
	b.t.Helper()
	login := &amqp091.PlainAuth{Username: user, Password: password}
	return Dial(b.t, b.AMQPURL(), amqp091.Config{SASL: []amqp091.Authentication{login}, Vhost: vhost})
}

// Dial connects to any URL.
func Dial(t testing.TB, url string, config amqp091.Config) *Conn {
	t.Helper()
	conn, err := amqp091.DialConfig(url, config)
	Check(t, err)
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(Patience)) }) // the test may have ended it
	return &Conn{conn, t, conn.NotifyClose(make(chan *amqp091.Error, 1))}
}

// ExpectClose waits for the broker to close the connection; see Refused.
func (c *Conn) ExpectClose(code int, text string) {
	c.t.Helper()
	Refused(c.t, Receive(c.t, c.closed), code, text)
}

// Channel is a channel of amqp091-go, with short forms of the usual calls.
type Channel struct {
	*amqp091.Channel
	t      testing.TB
	closed chan *amqp091.Error
}

// Channel opens a channel on a new connection.
func (b *Broker) Channel() *Channel {
	b.t.Helper()
	return b.Dial().Channel()
}

// Channel opens a channel.
func (c *Conn) Channel() *Channel {
	c.t.Helper()
	ch, err := c.Connection.Channel()
	Check(c.t, err)
	return &Channel{ch, c.t, ch.NotifyClose(make(chan *amqp091.Error, 1))}
}

// ExpectClose waits for the broker to close the channel; see Refused.
func (c *Channel) ExpectClose(code int, text string) {
	c.t.Helper()
	Refused(c.t, Receive(c.t, c.closed), code, text)
}

// Queue declares a durable queue.
func (c *Channel) Queue(name string, args amqp091.Table) {
	c.t.Helper()
	_, err := c.QueueDeclare(name, true, false, false, false, args)
	Check(c.t, err)
}

// Exchange declares a durable exchange.
func (c *Channel) Exchange(name, kind string, args amqp091.Table) {
	c.t.Helper()
	Check(c.t, c.ExchangeDeclare(name, kind, true, false, false, false, args))
}

// Bind binds a queue to an exchange.
func (c *Channel) Bind(queue, exchange, key string, args amqp091.Table) {
	c.t.Helper()
	Check(c.t, c.QueueBind(queue, key, exchange, false, args))
}

// Send publishes a persistent message for each body.
func (c *Channel) Send(exchange, key string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.SendMessage(exchange, key, amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: []byte(body)})
	}
}

// SendMessage publishes one message.
func (c *Channel) SendMessage(exchange, key string, m amqp091.Publishing) {
	c.t.Helper()
	Check(c.t, c.Publish(exchange, key, false, false, m))
}

// Sync returns once the broker has handled all that the channel has sent.
func (c *Channel) Sync() {
	c.t.Helper()
	Check(c.t, c.ExchangeDeclarePassive("amq.direct", "direct", true, false, false, false, nil))
}

// Inspect returns a queue's counts of ready messages and of consumers.
func (c *Channel) Inspect(queue string) amqp091.Queue {
	c.t.Helper()
	q, err := c.QueueDeclarePassive(queue, false, false, false, false, nil)
	Check(c.t, err)
	return q
}

// Take gets a message that must be ready, and leaves it unacked.
func (c *Channel) Take(queue string) amqp091.Delivery {
	c.t.Helper()
	d, ok, err := c.Get(queue, false)
	if Check(c.t, err); !ok {
		c.t.Fatalf("queue %q is empty", queue)
	}
	return d
}

// Drain removes and returns the messages that are ready.
func (c *Channel) Drain(queue string) (all []amqp091.Delivery) {
	c.t.Helper()
	for {
		d, ok, err := c.Get(queue, true)
		if Check(c.t, err); !ok {
			return all
		}
		all = append(all, d)
	}
}

// Subscribe starts a consumer that has to ack.
func (c *Channel) Subscribe(queue, tag string, args amqp091.Table) <-chan amqp091.Delivery {
	c.t.Helper()
	deliveries, err := c.Consume(queue, tag, false, false, false, false, args)
	Check(c.t, err)
	return deliveries
}

// ReceiveN waits for n deliveries.
func ReceiveN(t testing.TB, from <-chan amqp091.Delivery, n int) (all []amqp091.Delivery) {
	t.Helper()
	for range n {
		all = append(all, Receive(t, from))
	}
	return all
}

// Bodies returns the bodies, each followed by "*" if it was redelivered.
func Bodies(deliveries []amqp091.Delivery) (bodies []string) {
	for _, d := range deliveries {
		body := string(d.Body)
		if d.Redelivered {
			body += "*"
		}
		bodies = append(bodies, body)
	}
	return bodies
}
