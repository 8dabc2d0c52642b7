package main

import amqp "github.com/rabbitmq/amqp091-go"

const kib, mib = 1 << 10, 1 << 20

var (
	stream       = amqp.Table{"x-queue-type": "stream"}
	singleActive = amqp.Table{"x-single-active-consumer": true}
)

func fromFirst(int) amqp.Table     { return amqp.Table{"x-stream-offset": "first"} }
func ownPriority(i int) amqp.Table { return amqp.Table{"x-priority": int32(i)} }

// comparison is a case that runs on every broker.
type comparison struct {
	name string
	load load
}

func (o *options) comparisons() []comparison {
	list := []comparison{
		{"transient", flow{size: kib}.load},
		{"acked", flow{size: kib, prefetch: 500}.load},
		{"persistent", flow{size: kib, prefetch: 500, persistent: true}.load},
		{"tls", flow{size: kib, from: secureAMQP, to: secureAMQP}.load},
		{"tls-1MiB", flow{size: mib, from: secureAMQP, to: secureAMQP}.load},
		{"get", flow{size: kib, get: true}.load},
		{"get-persistent", flow{size: kib, get: true, prefetch: 1, persistent: true}.load},
		{"tx-1", flow{size: kib, prefetch: 500, persistent: true, commitEach: 1}.load},
		{"tx-100", flow{size: kib, prefetch: 500, persistent: true, commitEach: 100}.load},
		{"prefetch-1", flow{size: kib, prefetch: 1}.load},
		{"prefetch-1-persistent", flow{size: kib, prefetch: 1, persistent: true}.load},
		{"headers-50", flow{size: kib, headers: 50}.load},
		{"headers-exchange", flow{size: kib, routing: &routing{amqp.ExchangeHeaders, 10_000 / o.shrink}}.load},
		{"priorities", flow{size: kib, prefetch: 500, priorities: 10, queueArgs: amqp.Table{"x-max-priority": int32(9)}}.load},
		{"requeue", flow{size: 256, prefetch: 500, requeues: 10, unordered: true}.load},
		{"rpc-direct", rpc{callers: 1, direct: true}.load},
		{"rpc-queue", rpc{callers: 1}.load},
		{"rpc-direct-50", rpc{callers: 50, direct: true}.load},
		{"rpc-queue-50", rpc{callers: 50}.load},
		{"consumers-1000", flow{size: kib, prefetch: 10, consumers: 1000 / o.shrink, unordered: true}.load},
		{"declare", queueChurn{channels: 1}.load},
		{"declare-50", queueChurn{channels: 50}.load},
		{"declare-durable", queueChurn{channels: 1, durable: true}.load},
		{"declare-durable-50", queueChurn{channels: 50, durable: true}.load},
		{"stream", flow{size: kib, prefetch: 500, persistent: true, queueArgs: stream, consumerArg: fromFirst}.load},
		{"stream-replay", flow{size: kib, prefetch: 500, persistent: true, queueArgs: stream, consumerArg: fromFirst, backlog: 50_000 / o.shrink}.load},
	}
	for _, s := range []struct {
		name  string
		bytes int
	}{{"0B", 0}, {"64KiB", 64 * kib}, {"1MiB", mib}, {"16MiB", 16 * mib}} {
		list = append(list,
			comparison{"size-" + s.name, flow{size: s.bytes}.load},
			comparison{"size-" + s.name + "-persistent", flow{size: s.bytes, prefetch: 500, persistent: true}.load})
	}
	protocols := []struct {
		name string
		protocol
	}{{"amqp", plainAMQP}, {"stomp", plainSTOMP}, {"ws", webSTOMP}, {"http", overHTTP{}}}
	for _, from := range protocols {
		for _, to := range protocols {
			if from.protocol != plainAMQP || to.protocol != plainAMQP {
				list = append(list, comparison{from.name + "-to-" + to.name, flow{size: kib, from: from.protocol, to: to.protocol}.load})
			}
		}
	}
	return list
}

// scalings run on the first broker alone: with base of something, and with ten times as many.
var scalings = []struct {
	name string
	base int
	load func(n int) load
}{
	{"queues", 1000, func(n int) load { return flow{size: 16, queues: n}.load }},
	{"direct", 10_000, bindings(amqp.ExchangeDirect)},
	{"topic", 10_000, bindings(amqp.ExchangeTopic)},
	{"headers", 10_000, bindings(amqp.ExchangeHeaders)},
	{"consumers", 1000, consumers(flow{prefetch: 1})},
	{"prioritised", 1000, consumers(flow{prefetch: 1, consumerArg: ownPriority})},
	{"single-active", 1000, consumers(flow{prefetch: 1, queueArgs: singleActive})},
	{"global-prefetch", 1000, consumers(flow{prefetch: 10, global: true})},
	{"cancel", 5000, func(n int) load { return consumerChurn{consumers: n}.load }},
	{"cancel-prioritised", 5000, func(n int) load { return consumerChurn{consumers: n, consumerArg: ownPriority}.load }},
	{"cancel-single", 5000, func(n int) load { return consumerChurn{consumers: n, queueArgs: singleActive}.load }},
	{"declare", 10_000, func(n int) load { return queueChurn{channels: 50, durable: true, beside: n}.load }},
	{"backlog", 100_000, func(n int) load { return flow{size: 256, prefetch: 500, persistent: true, backlog: n}.load }},
}

func bindings(kind string) func(int) load {
	return func(n int) load { return flow{size: 16, routing: &routing{kind, n}}.load }
}

func consumers(f flow) func(int) load {
	return func(n int) load {
		f.size, f.consumers, f.unordered = 16, n, true
		return f.load
	}
}
