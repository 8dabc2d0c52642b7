package features

import (
	"maps"
	"strconv"
	"strings"
	"testing/synctest"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/brokertest"
)

func with(tables ...table) table {
	all := table{}
	for _, t := range tables {
		maps.Copy(all, t)
	}
	return all
}

// option changes a message, which is persistent unless one says otherwise.
type option func(*amqp091.Publishing)

func header(name string, value any) option {
	return func(m *amqp091.Publishing) { m.Headers = with(m.Headers, table{name: value}) }
}

func after(ms int64) option       { return header("x-deliver-after", ms) }
func group(key string) option     { return header("x-group-id", key) }
func pending(key string) option   { return header("x-deduplication-header", key) }
func id(text string) option       { return func(m *amqp091.Publishing) { m.MessageId = text } }
func expiration(ms string) option { return func(m *amqp091.Publishing) { m.Expiration = ms } }
func priority(p uint8) option     { return func(m *amqp091.Publishing) { m.Priority = p } }

func transient(m *amqp091.Publishing) { m.DeliveryMode = amqp091.Transient }

func compose(body string, options ...option) amqp091.Publishing {
	m := amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: []byte(body)}
	for _, change := range options {
		change(&m)
	}
	return m
}

// offer publishes one message and reports whether it was acked.
func (w *world) offer(exchange, key, body string, options ...option) bool {
	w.t.Helper()
	confirm, err := w.PublishWithDeferredConfirm(exchange, key, false, false, compose(body, options...))
	w.check(err)
	acked := confirm.Wait()
	synctest.Wait()
	return acked
}

// send publishes a message for each word of bodies, and expects acks.
func (w *world) send(exchange, key, bodies string, options ...option) {
	w.t.Helper()
	for body := range strings.FieldsSeq(bodies) {
		if !w.offer(exchange, key, body, options...) {
			w.t.Fatalf("%q was not acked", body)
		}
	}
}

func (w *world) put(queue, bodies string, options ...option) {
	w.t.Helper()
	w.send("", queue, bodies, options...)
}

func (w *world) nacked(queue, body string, options ...option) {
	w.t.Helper()
	if w.offer("", queue, body, options...) || w.IsClosed() {
		w.t.Fatalf("%q was not nacked", body)
	}
}

// kill gets a queue's next message and rejects it for good.
func (w *world) kill(queue string) {
	w.t.Helper()
	w.check(w.Take(queue).Reject(false))
	synctest.Wait()
}

// consumer has a connection of its own, and settles deliveries by their bodies.
type consumer struct {
	*brokertest.Channel
	w          *world
	deliveries <-chan amqp091.Delivery
	held       map[string]amqp091.Delivery
}

func (w *world) consume(queue string, prefetch int, args table) *consumer {
	w.t.Helper()
	ch := w.channel()
	w.check(ch.Qos(prefetch, 0, false))
	return &consumer{ch, w, ch.Subscribe(queue, "c", args), make(map[string]amqp091.Delivery)}
}

// arrived returns the deliveries since the last look.
func (c *consumer) arrived() (all []amqp091.Delivery) {
	for {
		synctest.Wait()
		select {
		case d, open := <-c.deliveries:
			if !open {
				return all
			}
			c.held[string(d.Body)] = d
			all = append(all, d)
		default:
			return all
		}
	}
}

func (c *consumer) gets(bodies string) []amqp091.Delivery {
	c.w.t.Helper()
	all := c.arrived()
	equal(c.w, "deliveries", spell(all), bodies)
	return all
}

// getsAt expects deliveries at a Unix millisecond or in the next, and none before.
func (c *consumer) getsAt(due int64, bodies string) []amqp091.Delivery {
	c.w.t.Helper()
	c.w.sleep(due - 1 - now())
	if early := c.arrived(); len(early) > 0 {
		c.w.t.Fatalf("%q came early", spell(early))
	}
	c.w.sleep(2)
	return c.gets(bodies)
}

func (c *consumer) getsIn(ms int64, bodies string) []amqp091.Delivery {
	c.w.t.Helper()
	return c.getsAt(now()+ms, bodies)
}

func (c *consumer) settle(bodies string, how func(amqp091.Delivery) error) {
	c.w.t.Helper()
	for body := range strings.FieldsSeq(bodies) {
		d, ok := c.held[body]
		if !ok {
			c.w.t.Fatalf("the consumer does not hold %q", body)
		}
		delete(c.held, body)
		c.w.check(how(d))
		synctest.Wait()
	}
}

func (c *consumer) ack(bodies string) {
	c.w.t.Helper()
	c.settle(bodies, func(d amqp091.Delivery) error { return d.Ack(false) })
}

// nack and reject requeue; discard does not.
func (c *consumer) nack(bodies string) {
	c.w.t.Helper()
	c.settle(bodies, func(d amqp091.Delivery) error { return d.Nack(false, true) })
}

func (c *consumer) reject(bodies string) {
	c.w.t.Helper()
	c.settle(bodies, func(d amqp091.Delivery) error { return d.Reject(true) })
}

func (c *consumer) discard(bodies string) {
	c.w.t.Helper()
	c.settle(bodies, func(d amqp091.Delivery) error { return d.Reject(false) })
}

// works acks whatever comes until nothing more does, and returns the bodies.
func (c *consumer) works() string {
	var all []amqp091.Delivery
	for batch := c.arrived(); len(batch) > 0; batch = c.arrived() {
		all = append(all, batch...)
		c.w.check(batch[len(batch)-1].Ack(true))
	}
	return spell(all)
}

func (c *consumer) cancel() { c.w.check(c.Cancel("c", false)) }
func (c *consumer) leave()  { c.w.check(c.Close()) }

// flood publishes many numbered messages at once, and returns their bodies.
func (w *world) flood(queue string, n int, options ...option) string {
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = strconv.Itoa(i)
		w.SendMessage("", queue, compose(bodies[i], options...))
	}
	w.Sync()
	return strings.Join(bodies, " ")
}

func (w *world) drainByConsumer(queue string) string {
	c := w.consume(queue, 0, nil)
	defer c.leave()
	return c.works()
}

func (c *consumer) recoverAll() {
	c.w.check(c.Recover(true)) //nolint:staticcheck // deprecated in the client, but part of the protocol
}
