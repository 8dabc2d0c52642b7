//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// chore is something that clients do over and over beside the lines. Each time it has a
// fresh name for what it makes, and its connections are cut off afterwards.
type chore struct {
	name  string
	every time.Duration
	do    func(ctx context.Context, b *broker, name string) error
}

var chores = []chore{
	{"RPC over TCP", 50 * time.Millisecond, callSelf("amqp")},
	{"RPC over TLS", 500 * time.Millisecond, callSelf("amqps")},
	{"RPC over QUIC", 500 * time.Millisecond, callSelf("quic")},
	{"a topic over STOMP", 100 * time.Millisecond, hearSelf("stomp")},
	{"a topic over WebSocket", 200 * time.Millisecond, hearSelf("ws")},
	{"topology", 100 * time.Millisecond, churnTopology},
	{"half a login", 200 * time.Millisecond, abandonLogins},
	{"events", time.Second, hearEvents},
	{"a tenant", 500 * time.Millisecond, hostTenant},
	{"monitoring", time.Second, monitor},
	{"a transient backlog", 10 * time.Second, spill},
}

func (c chore) repeat(ctx context.Context, b *broker, busy context.Context) (err error) {
	for err == nil && pause(busy, c.every) {
		once, cancel := context.WithTimeout(ctx, patience)
		err = c.do(once, b, "chore-"+rand.Text())
		cancel()
	}
	return err
}

// callSelf sends a request to an exclusive queue, and answers it by a direct reply.
func callSelf(over string) func(context.Context, *broker, string) error {
	return func(ctx context.Context, b *broker, name string) error {
		conn, ch, err := b.channel(ctx, over)
		if err != nil {
			return err
		}
		const replyTo = "amq.rabbitmq.reply-to"
		_, err1 := ch.QueueDeclare(name, false, false, true, false, nil)
		requests, err2 := ch.Consume(name, "", false, false, false, false, nil)
		replies, err3 := ch.Consume(replyTo, "", true, false, false, false, nil)
		if err := errors.Join(err1, err2, err3, ch.Publish("", name, false, false, amqp091.Publishing{ReplyTo: replyTo})); err != nil {
			return err
		}
		if err := ch.Publish("", (<-requests).ReplyTo, false, false, amqp091.Publishing{Body: []byte(name)}); err != nil {
			return err
		}
		if reply := <-replies; string(reply.Body) != name {
			return fmt.Errorf("the reply is %q", reply.Body)
		}
		if name[len(name)-1]%2 == 0 {
			return nil // with no goodbye
		}
		return conn.Close()
	}
}

func hearSelf(over string) func(context.Context, *broker, string) error {
	return func(ctx context.Context, b *broker, name string) error {
		c, err := b.stomp(ctx, over)
		if err != nil {
			return err
		}
		return c.call(fmt.Sprintf("SUBSCRIBE\nid:1\nack:client\ndestination:/topic/%[1]s.*\n\n\x00"+
			"BEGIN\ntransaction:open\n\n\x00SEND\ndestination:/topic/%[1]s.b\ntransaction:open\n\nnever\x00"+
			"SEND\ndestination:/topic/%[1]s.a\nreply-to:/temp-queue/r\n\nhello\x00", name), "MESSAGE")
	}
}

func churnTopology(ctx context.Context, b *broker, name string) error {
	conn, ch, err := b.channel(ctx, "amqp")
	if err != nil {
		return err
	}
	kinds := []string{"direct", "fanout", "topic", "headers", "x-consistent-hash"}
	errs := []error{ch.ExchangeDeclare(name, kinds[int(name[len(name)-1])%len(kinds)], true, false, false, false, nil)}
	for i, args := range []amqp091.Table{nil, {"x-queue-type": "quorum"}, {"x-expires": 2000, "x-message-deduplication": true}} {
		queue := fmt.Sprint(name, "-", i)
		_, err := ch.QueueDeclare(queue, true, false, false, true, args)
		errs = append(errs, err, ch.QueueBind(queue, "1", name, true, nil))
	}
	errs = append(errs, ch.ExchangeBind(name, name+".#", "amq.topic", false, nil))
	for n := range 10 {
		m := amqp091.Publishing{DeliveryMode: uint8(1 + n%2), Headers: amqp091.Table{"x-deduplication-header": fmt.Sprint(n / 2)}, Body: []byte(name)}
		errs = append(errs, ch.Publish(name, "1", true, false, m))
	}
	_, err1 := ch.QueuePurge(name+"-0", false)
	_, err2 := ch.QueueDelete(name+"-0", false, false, false)
	_, err3 := ch.QueueDelete(name+"-1", false, false, false)
	return errors.Join(append(errs, err1, err2, err3, ch.ExchangeDelete(name, false, false), conn.Close())...)
}

func abandonLogins(ctx context.Context, b *broker, _ string) error {
	for over, start := range map[string]string{"amqp": "AMQP\x00\x00\x09\x01", "stomp": "CONNECT\n", "http": "GET / HT"} {
		conn, err := b.dial(ctx, over)
		if err == nil {
			_, err = io.WriteString(conn, start)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const allRights = ` {"configure": ".*", "write": ".*", "read": ".*"}`

// hearEvents has a vhost of its own, so that the clean-up need not wait for its last subscriptions to expire.
func hearEvents(ctx context.Context, b *broker, name string) error {
	if err := b.script(ctx, "PUT /api/vhosts/events", "PUT /api/permissions/events/guest"+allRights); err != nil {
		return err
	}
	events, err := b.open(ctx, "GET /v1/exchanges/amq.topic/events?vhost=events&key="+name, "")
	if err != nil {
		return err
	}
	defer func() { _ = events.Close() }()
	err = b.script(ctx, "POST /v1/exchanges/amq.topic/messages?vhost=events&key="+name+" hello")
	for in, text := bufio.NewReader(events), ""; err == nil && !strings.Contains(text, "hello"); {
		text, err = in.ReadString('\n')
	}
	return err
}

// hostTenant has a vhost of its own, since jobs and idempotency keys would outlast the run.
func hostTenant(ctx context.Context, b *broker, name string) error {
	in := "?vhost=" + name
	return b.script(ctx,
		"PUT /api/vhosts/"+name, "PUT /api/users/"+name+` {"password_hash": "", "tags": "management"}`,
		"PUT /api/permissions/"+name+"/guest"+allRights, "PUT /api/permissions/"+name+"/"+name+allRights,
		"PUT /v1/queues/work"+in, "PUT /api/policies/"+name+`/short {"pattern": ".", "definition": {"max-length": 2}}`,
		"POST /v1/queues/work/jobs"+in+" one", "POST /v1/queues/work/jobs"+in+" two",
		"POST /v1/publish"+in+` {"messages": [{"queue": "work", "body": "three", "idempotency_key": "3", "delay": "1h"}]}`,
		"POST /v1/queues/work/receive"+in, "POST /v1/tokens"+in+` {"publish": ["work"]}`,
		"DELETE /api/users/"+name, "DELETE /api/vhosts/"+name)
}

func monitor(ctx context.Context, b *broker, _ string) error {
	return b.script(ctx, "GET /api/overview", "GET /api/queues", "GET /api/connections", "GET /api/channels", "GET /api/consumers",
		"GET /api/bindings", "GET /api/definitions", "GET /metrics", "GET /metrics/per-object", "GET /v1/queues/backlog/messages", "GET /")
}

// spill queues more transient messages than stay in memory, reads half and deletes the rest.
func spill(ctx context.Context, b *broker, name string) error {
	const count, size = 2400, 32 << 10
	conn, ch, err := b.channel(ctx, "amqp")
	if err != nil {
		return err
	}
	_, err = ch.QueueDeclare(name, false, false, true, false, nil)
	m := amqp091.Publishing{Body: make([]byte, size)}
	for n := 0; n < count && err == nil; n++ {
		err = ch.Publish("", name, false, false, m)
	}
	for n := 0; n < count/2 && err == nil; n++ {
		var d amqp091.Delivery
		if d, _, err = ch.Get(name, true); err == nil && len(d.Body) != size {
			err = fmt.Errorf("message %d has %d bytes", n, len(d.Body))
		}
	}
	return errors.Join(err, conn.Close())
}
