package features

import (
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/brokertest"
)

var (
	notCounts = []any{"10", 1.5, -2, true, nil}
	notTimes  = []any{"soon", "", "1.5", 1.5, true, nil, table{}, []any{1}}
	notWaits  = append([]any{-1, "-1"}, notTimes...)
	notNames  = []any{1, true, strings.Repeat("n", 256)}
)

// badValues are refused with an error that has the name and the accepted values.
type badValues struct {
	name, accepted string
	values         []any
}

func TestBadQueueArguments(t *testing.T) {
	for _, c := range []badValues{
		{"x-queue-type", "'classic' or 'quorum' or 'stream'", []any{"lazy", "", 1}},
		{"x-message-ttl", "an integer, 0 or more", notCounts},
		{"x-expires", "an integer, 1 or more", append([]any{0}, notCounts...)},
		{"x-max-length", "an integer, 0 or more", notCounts},
		{"x-max-length-bytes", "an integer, 0 or more", notCounts},
		{"x-overflow", "'drop-head' or 'reject-publish' or 'reject-publish-dlx'", []any{"drop-tail", 1, strings.Repeat("é", 200)}},
		{"x-max-priority", "from 0 to 255", append([]any{256, 2_000_000_000}, notCounts...)},
		{"x-max-age", "Y, M, D, h, m, s", []any{"7", "D", "7d", "-1D", "1.5h", 7}},
		{"x-dead-letter-exchange", "a string of at most 255 bytes", notNames},
		{"x-dead-letter-routing-key", "a string of at most 255 bytes", notNames},
		{"x-dead-letter-strategy", "'at-most-once' or 'at-least-once'", []any{"exactly-once", true}},
		{"x-single-active-consumer", "a boolean", []any{"yes", 1}},
		{"x-message-deduplication", "a boolean", []any{"yes", 1}},
		{"x-delivery-limit", "an integer, -1 or more", notCounts},
		{"x-consumer-timeout", "milliseconds", notWaits},
		{"x-retry-delay", "milliseconds", notWaits},
		{"x-retry-max-delay", "milliseconds", notWaits},
		{"x-retry-multiplier", "a number, 1 or more", []any{0.5, 0, -2, "twice", "NaN", "Inf", true}},
		{"x-delayed-retry-type", "'disabled' or 'all' or 'failed' or 'returned'", []any{"some", true}},
		{"x-delayed-retry-min", "milliseconds", notWaits},
		{"x-delayed-retry-max", "milliseconds", notWaits},
		{"x-dedup-window", "milliseconds", notWaits},
		{"x-quorum-initial-group-size", "an integer, 1 or more", []any{0, "3"}},
		{"x-initial-cluster-size", "an integer, 1 or more", []any{0, "3"}},
		{"x-stream-max-segment-size-bytes", "an integer, 0 or more", notCounts},
	} {
		runNamed(t, c.name, func(w *world) {
			for _, value := range c.values {
				w.refused(w.declare("q", table{c.name: value}), 406, "'"+c.name+"'", c.accepted)
			}
			equal(w, "exists", w.exists("q"), false)
		})
	}
}

// A reply text has at most 255 bytes, and a long queue name must not crowd out the cause.
func TestRefusalWithALongQueueName(t *testing.T) {
	run(t, func(w *world) {
		name := strings.Repeat("n", 200)
		w.refused(w.declare(name, table{"x-overflow": "no"}), 406, "'x-overflow'", "'reject-publish-dlx'")
	})
}

func TestArgumentsThatDoNotGoTogether(t *testing.T) {
	run(t, func(w *world) {
		for _, c := range []struct {
			args       table
			name, hint string
		}{
			{table{"x-dead-letter-routing-key": "k"}, "x-dead-letter-routing-key", "x-dead-letter-exchange"},
			{table{"x-retry-multiplier": 2}, "x-retry-multiplier", "x-retry-delay"},
			{table{"x-retry-max-delay": 2}, "x-retry-max-delay", "x-retry-delay"},
			{table{"x-delayed-retry-type": "all"}, "x-delayed-retry-type", "x-delayed-retry-min"},
			{with(linear("all", 1), table{"x-retry-delay": 1}), "x-delayed-retry-type", "x-retry-delay"},
			{table{"x-max-age": "1h"}, "x-max-age", "classic"},
			{with(quorum, table{"x-stream-max-segment-size-bytes": 1}), "x-stream-max-segment-size-bytes", "quorum"},
			{with(stream, table{"x-message-ttl": 1}), "x-message-ttl", "stream"},
			{with(stream, table{"x-expires": 1}), "x-expires", "stream"},
			{with(stream, table{"x-max-length": 1}), "x-max-length", "stream"},
			{with(stream, table{"x-overflow": "drop-head"}), "x-overflow", "stream"},
			{with(stream, table{"x-max-priority": 1}), "x-max-priority", "stream"},
			{with(stream, onePending), "x-message-deduplication", "stream"},
		} {
			w.refused(w.declare("q", c.args), 406, "'"+c.name+"'", c.hint)
		}
	})
}

func TestBadHeaders(t *testing.T) {
	for _, c := range []badValues{
		{"x-deliver-after", "milliseconds", notTimes},
		{"x-deliver-at", "milliseconds", notTimes},
		{"x-delay", "milliseconds", []any{"soon", true, table{}}},
		{"x-group-id", "a string or an integer", []any{1.5, true, table{}}},
		{"x-deduplication-header", "a string or an integer", []any{1.5, true, table{}}},
		{"CC", "an array", []any{"key"}},
		{"BCC", "an array", []any{"key"}},
	} {
		runNamed(t, c.name, func(w *world) {
			w.delayedExchange()
			for _, value := range c.values {
				w.refused(w.publishError(header(c.name, value)), 406, "'"+c.name+"'", c.accepted)
			}
			w.holds("q", "")
		})
	}
}

func (w *world) publishError(bad option) error {
	ch := w.channel()
	closed := ch.NotifyClose(make(chan *amqp091.Error, 1))
	ch.SendMessage("x", "a.b", compose("bad", bad))
	return brokertest.Receive(w.t, closed)
}

func TestBadExpiration(t *testing.T) {
	run(t, func(w *world) {
		w.delayedExchange()
		for _, text := range []string{"-1", "1.5", "soon", " 1", strings.Repeat("9", 250)} {
			w.refused(w.publishError(expiration(text)), 406, "expiration", "milliseconds")
		}
	})
}

func TestBadConsumerArguments(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("s", stream)
		w.Queue("q", nil)
		consume := func(queue string, args table) error {
			_, err := w.channel().Consume(queue, "", false, false, false, false, args)
			return err
		}
		for _, c := range []badValues{
			{"x-priority", "an integer", []any{"1", 1.5}},
			{"x-consumer-timeout", "milliseconds", notWaits},
			{"x-stream-offset", "'first', 'last', 'next'", []any{"oldest", "", -1, 1.5, "1w", true}},
			{"x-stream-group", "a name of 1 to 255 bytes", append([]any{""}, notNames...)},
		} {
			for _, value := range c.values {
				w.refused(consume("s", table{c.name: value}), 406, "'"+c.name+"'", c.accepted)
			}
		}
		w.refused(consume("q", from("first")), 406, "'x-stream-offset'", "stream")
		w.refused(consume("q", table{"x-stream-group": "g"}), 406, "'x-stream-group'", "stream")
		equal(w, "consumers", w.Inspect("s").Consumers, 0)
	})
}

func TestBadExchangeArguments(t *testing.T) {
	run(t, func(w *world) {
		for _, c := range []struct {
			kind           string
			args           table
			name, accepted string
		}{
			{"direct", table{"alternate-exchange": 1}, "alternate-exchange", "a string"},
			{"x-delayed-message", nil, "x-delayed-type", "direct, fanout, topic, headers"},
			{"x-delayed-message", table{"x-delayed-type": "x-delayed-message"}, "x-delayed-type", "direct, fanout, topic, headers"},
			{"x-consistent-hash", table{"hash-property": "colour"}, "hash-property", "message_id"},
			{"x-consistent-hash", table{"hash-header": 1}, "hash-header", "string"},
			{"x-consistent-hash", table{"hash-header": "h", "hash-property": "message_id"}, "hash-header", "hash-property"},
		} {
			w.refused(w.channel().ExchangeDeclare("x", c.kind, true, false, false, false, c.args), 406, c.name, c.accepted)
		}
	})
}

func TestRedeclareComparesByValueAfterDefaults(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		base := table{"x-message-ttl": 100, "x-retry-delay": 100}
		w.Queue("q", base)
		w.Queue("quorum", quorum)
		down(0)
		for _, same := range []table{
			{"x-message-ttl": int8(100)}, {"x-message-ttl": uint8(100)}, {"x-message-ttl": int16(100)}, {"x-message-ttl": int64(100)},
			{"x-retry-delay": "100"}, {"x-queue-type": "classic"}, {"x-single-active-consumer": false}, {"x-message-deduplication": false},
			{"x-queue-mode": "lazy", "x-queue-version": 2, "x-queue-master-locator": "min-masters", "x-ha-policy": "all", "unknown": 1.5},
		} {
			w.Queue("q", with(base, same))
		}
		for name, value := range with(singleActive, window, quorum, table{"x-message-ttl": 101, "x-dead-letter-exchange": ""}) {
			w.refused(w.declare("q", with(base, table{name: value})), 406, "inequivalent arg '"+name+"'")
		}
		w.refused(w.declare("q", nil), 406, "inequivalent arg")
		w.refused(w.declare("quorum", nil), 406, "inequivalent arg 'x-queue-type'")
	})
}
