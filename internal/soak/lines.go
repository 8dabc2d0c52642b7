//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"
)

// line is a publisher and a consumer of persistent messages, with a queue between them.
type line struct {
	name    string // of the queue
	args    string // the queue's, as the members of a JSON object
	setUp   []string
	headers func(n int) map[string]string
	publish publisher
	consume consumer

	deadLetters bool // they are consumed, from the queue NAME-dead
	refuses     bool // the consumer gives some messages back first
	naps        bool // the consumer is away for half of the time
	rate        int
	ledger
}

func header(name string, value func(n int) int) func(int) map[string]string {
	return func(n int) map[string]string { return map[string]string{name: strconv.Itoa(value(n))} }
}

func newLines() []*line {
	const policy = `PUT /api/policies/%2F/soak {"pattern": "^policy$", "apply-to": "queues",
		"definition": {"message-ttl": 300, "dead-letter-exchange": "", "dead-letter-routing-key": "policy-dead"}}`
	return []*line{
		{name: "classic", publish: confirmed("amqp", ""), consume: subscribed("amqp", nil), rate: 500},
		{name: "backlog", publish: confirmed("amqp", ""), consume: subscribed("amqp", nil), rate: 2000, naps: true},
		{name: "quorum", args: `"x-queue-type": "quorum"`, publish: confirmed("quic", ""), consume: overSTOMP("stomp")},
		{name: "topic", publish: confirmed("amqps", "amq.topic"), consume: subscribed("quic", nil),
			setUp: []string{`POST /api/bindings/%2F/e/amq.topic/q/topic {"routing_key": "topic.#"}`}},
		{name: "headers", publish: confirmed("amqp", "amq.headers"), consume: subscribed("amqps", nil), headers: header("kind", func(int) int { return 1 }),
			setUp: []string{`POST /api/bindings/%2F/e/amq.headers/q/headers {"arguments": {"kind": "1"}}`}},
		{name: "priority", args: `"x-max-priority": 4`, publish: transacted, consume: fetched, naps: true},
		{name: "dedup", args: `"x-dedup-window": 5000`, publish: posted, consume: overSTOMP("ws")},
		{name: "delayed", publish: receipted("stomp"), consume: polled, headers: header("x-deliver-after", func(n int) int { return n % 2000 })},
		{name: "groups", publish: receipted("ws"), consume: subscribed("amqp", nil), headers: header("x-group-id", func(n int) int { return n % 50 }), refuses: true},
		{name: "retry", args: `"x-retry-delay": 50, "x-retry-max-delay": 500`, publish: posted, consume: subscribed("quic", nil), refuses: true},
		{name: "single", args: `"x-single-active-consumer": true, "x-consumer-timeout": 600000`, publish: receipted("stomp"), consume: subscribed("amqp", nil)},
		{name: "expiring", args: `"x-message-ttl": 200, "x-max-length": 10, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "expiring-dead"`,
			publish: confirmed("amqp", ""), consume: polled, deadLetters: true},
		{name: "policy", setUp: []string{policy}, publish: confirmed("quic", ""), consume: subscribed("amqp", nil), deadLetters: true},
		{name: "stream", args: `"x-queue-type": "stream"`, publish: confirmed("amqp", ""),
			consume: subscribed("amqp", map[string]string{"x-stream-group": "soak", "x-stream-offset": "first"})},
		{name: "webhook", publish: posted, consume: hooked(), rate: 20},
	}
}

// source is the queue to consume from.
func (l *line) source() string {
	if l.deadLetters {
		return l.name + "-dead"
	}
	return l.name
}

func (l *line) declare(ctx context.Context, b *broker) error {
	requests := []string{fmt.Sprintf(`PUT /v1/queues/%s {"arguments": {%s}}`, l.name, l.args)}
	if l.deadLetters {
		requests = append(requests, "PUT /v1/queues/"+l.source())
	}
	return b.script(ctx, append(requests, l.setUp...)...)
}

func (l *line) headersOf(n int) map[string]string {
	if l.headers == nil {
		return nil
	}
	return l.headers(n)
}

const batchesPerSecond = 5

func (l *line) runPublisher(ctx context.Context, b *broker) error {
	send, err := l.publish(ctx, b, l)
	for count := cmp.Or(l.rate, 100) / batchesPerSecond; err == nil && pause(ctx, time.Second/batchesPerSecond); {
		first := l.take(count)
		if err = send(first, count); err == nil {
			l.confirm(first, count)
		}
	}
	return err
}

// runConsumer drops its connection now and then, with whatever it has not acked.
func (l *line) runConsumer(ctx context.Context, b *broker, draining context.Context) error {
	const shift = 45 * time.Second
	for ctx.Err() == nil {
		if l.naps {
			pause(draining, shift)
		}
		awake, cancel := context.WithCancel(ctx)
		timer := time.AfterFunc(shift, cancel)
		err := l.consume(awake, b, l)
		if cancel(); timer.Stop() {
			return err
		}
	}
	return nil
}
