package features

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

func death(queue, reason, exchange string, count, at int64, keys ...any) table {
	return table{"queue": queue, "reason": reason, "exchange": exchange, "count": count, "time": time.Unix(at/1000, 0), "routing-keys": keys}
}

// deathHeaders are those of a message with these deaths, newest first.
func deathHeaders(first table, deaths ...any) table {
	headers := table{"x-death": deaths}
	for _, field := range []string{"queue", "reason", "exchange"} {
		headers["x-first-death-"+field] = first[field]
		headers["x-last-death-"+field] = deaths[0].(table)[field]
	}
	return headers
}

func TestDeadLetterHeaders(t *testing.T) {
	for reason, c := range map[string]struct {
		args table
		kill func(w *world)
	}{
		"rejected":       {nil, func(w *world) { w.kill("q") }},
		"expired":        {nil, func(w *world) { w.sleep(2500) }},
		"maxlen":         {table{"x-max-length": 1}, func(w *world) { w.put("q", "b") }},
		"delivery_limit": {table{"x-delivery-limit": 0}, func(w *world) { w.check(w.Take("q").Nack(false, true)) }},
	} {
		t.Run(reason, func(t *testing.T) {
			onBothKinds(t, func(w *world, declare func(table)) {
				declare(with(c.args, table{"x-dead-letter-exchange": "amq.topic"}))
				w.Bind("q", "amq.direct", "key", nil)
				w.Queue("dead", nil)
				w.Bind("dead", "amq.topic", "copy", nil)
				w.send("amq.direct", "key", "a", id("7"), priority(3), expiration("2100"), header("CC", []any{"copy"}), header("mine", int16(1)))
				c.kill(w)

				d := w.holds("dead", "a")[0]
				entry := with(death("q", reason, "amq.direct", 1, now(), "key", "copy"), table{"original-expiration": "2100"})
				equal(w, "headers", d.Headers, with(deathHeaders(entry, entry), table{"CC": []any{"copy"}, "mine": int16(1)}))
				equal(w, "exchange, key, expiration, id, priority and mode",
					[]any{d.Exchange, d.RoutingKey, d.Expiration, d.MessageId, d.Priority, d.DeliveryMode},
					[]any{"amq.topic", "key", "", "7", uint8(3), amqp091.Persistent})
			})
		})
	}
}

func TestDeadLetterKeyReplacesAllTheOriginalOnes(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", w.graveyard(nil))
		w.Queue("copy", nil)
		w.put("q", "a", header("CC", []any{"copy"}))
		w.kill("q")
		w.holds("copy", "a")
		d := w.holds("dead", "a")[0]
		entry := death("q", "rejected", "", 1, now(), "q", "copy")
		equal(w, "key", d.RoutingKey, "dead")
		equal(w, "headers", d.Headers, deathHeaders(entry, entry))
	})
}

func TestBCCKeysAreNotKeptForDeadLettering(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", table{"x-dead-letter-exchange": "amq.direct"})
		w.Queue("dead", nil)
		w.Bind("dead", "amq.direct", "secret", nil)
		w.put("q", "a", header("BCC", []any{"secret"}))
		w.kill("q")
		w.holds("dead", "")
	})
}

func TestDeadLettersKeepOrderAndAreNotRedelivered(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(w.graveyard(nil))
		w.put("q", "a b c")
		c := w.consume("q", 0, nil)
		c.gets("a b c")
		c.recoverAll()
		c.gets("a* b* c*")
		w.check(c.Nack(0, true, false))
		w.died("rejected", "a b c")
	})
}

func TestPurgeAndDeleteDoNotDeadLetter(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", w.graveyard(nil))
		w.put("q", "a b")
		purged, err := w.QueuePurge("q", false)
		w.check(err)
		w.put("q", "c")
		deleted, err := w.QueueDelete("q", false, false, false)
		w.check(err)
		equal(w, "purged and deleted", []int{purged, deleted}, []int{2, 1})
		w.holds("dead", "")
	})
}

func TestMissingDeadLetterExchangeDropsSilently(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", table{"x-dead-letter-exchange": "late"})
		w.put("q", "a b")
		w.kill("q")
		w.Exchange("late", "fanout", nil)
		w.Queue("dead", nil)
		w.Bind("dead", "late", "", nil)
		w.kill("q")
		w.sleep(minute)
		w.holds("dead", "b")
	})
}

func TestRetryRingCountsDeaths(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("q", deadLetterTo("wait"))
		w.Queue("wait", with(deadLetterTo("q"), table{"x-message-ttl": 5000}))
		w.put("q", "a", header("mine", "kept"))
		start := now()
		for range 3 {
			w.kill("q")
			w.sleep(ackSync)
			down(5001)
		}
		rejected := death("q", "rejected", "", 3, start, "q")
		expired := death("wait", "expired", "", 3, start+ackSync+5001, "wait")
		equal(w, "headers", w.Take("q").Headers, with(deathHeaders(rejected, expired, rejected), table{"mine": "kept"}))
	})
}

func TestAClientsOwnDeathHeaderIsReplaced(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", w.graveyard(nil))
		for _, forged := range []any{
			[]any{death("q", "rejected", "", 41, 0, "q"), death("dead", "expired", "", 1, 0)},
			[]any{"text", int32(1), table{"count": "many"}}, "text", nil,
		} {
			w.put("q", "a", header("x-death", forged))
			w.kill("q")
			entry := death("q", "rejected", "", 1, now(), "q")
			equal(w, "headers", w.holds("dead", "a")[0].Headers, deathHeaders(entry, entry))
		}
	})
}

func TestRingWithoutRejectionIsDroppedForThatQueueAlone(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("one", with(deadLetterTo("two"), table{"x-message-ttl": 100}))
		w.Queue("two", table{"x-max-length": 0, "x-dead-letter-exchange": "amq.fanout"})
		w.Queue("dead", nil)
		w.Bind("one", "amq.fanout", "", nil)
		w.Bind("dead", "amq.fanout", "", nil)
		w.put("one", "a")
		w.sleep(101)
		w.holds("one", "")
		w.died("maxlen", "a")
	})
}

func TestDeadLetteringToItself(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", table{"x-dead-letter-exchange": "", "x-max-length": 2})
		w.put("q", "a b c")
		w.kill("q")
		w.holds("q", "c b")
	})
}

func TestLongDeadLetterChain(t *testing.T) {
	run(t, func(w *world) {
		const links = 200
		for i := range links {
			w.Queue(fmt.Sprint(i), with(deadLetterTo(fmt.Sprint(i+1)), table{"x-message-ttl": 0}))
		}
		w.Queue(fmt.Sprint(links), nil)
		w.put("0", "a")
		w.sleep(second)
		equal(w, "deaths", len(w.Take(fmt.Sprint(links)).Headers["x-death"].([]any)), links)
	})
}

func TestDeadLetterStartsANewAge(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", deadLetterTo("next"))
		w.Queue("next", w.graveyard(table{"x-message-ttl": 500}))
		w.put("q", "a", expiration("100"))
		w.sleep(101)
		w.consume("dead", 0, nil).getsIn(500, "a")
	})
}

var atLeastOnce = table{"x-dead-letter-strategy": "at-least-once"}

func TestAtLeastOnceKeepsAnUnroutableDeadLetter(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("q", with(deadLetterTo("dead"), atLeastOnce, table{"x-message-ttl": 10}))
		w.put("q", "a b")
		w.sleep(minute)
		down(0)
		w.counts("q", 0)
		w.Queue("dead", nil)
		w.sleep(2 * second)
		w.died("expired", "a b")
	})
}

func TestAtLeastOnceKeepsARejectedMessage(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("q", with(deadLetterTo("dead"), atLeastOnce))
		w.put("q", "a")
		w.kill("q")
		w.sleep(minute)
		down(0)
		w.holds("q", "")
		w.Queue("dead", nil)
		w.sleep(2 * second)
		w.died("rejected", "a")
	})
}

func TestFullDeadLetterQueue(t *testing.T) {
	for strategy, later := range map[string]string{"at-least-once": "b", "at-most-once": ""} {
		t.Run(strategy, func(t *testing.T) {
			onBothKinds(t, func(w *world, declare func(table)) {
				w.Queue("dead", rejectingAt(1))
				declare(with(deadLetterTo("dead"), table{"x-dead-letter-strategy": strategy}))
				w.put("q", "a b")
				w.kill("q")
				w.kill("q")
				w.sleep(minute)
				w.died("rejected", "a")
				w.sleep(minute)
				w.died("rejected", later)
				w.holds("q", "")
			})
		})
	}
}

func TestCrashWhileDeadLetteringNeitherLosesNorDoubles(t *testing.T) {
	for op := 1; op <= 8; op++ {
		runNamed(t, fmt.Sprint("at operation ", op), func(w *world) {
			w.Queue("q", w.graveyard(table{"x-message-ttl": 100}))
			for _, body := range []string{"a", "b", "c", "d"} {
				w.put("q", body)
				w.sleep(10)
			}
			w.crashes = uint64(op)
			w.disk.CrashAt(op)
			w.sleep(200)
			w.crash(0)
			w.died("expired", "a b c d")
			w.holds("q", "")
		})
	}
}

// Celery delays a task by writing the seconds in binary, a digit to a word of the
// routing key. Each 1 sends it through a queue whose TTL is that digit's worth.
func TestCeleryDelayTopology(t *testing.T) {
	const levels = 28
	name := func(level int) string {
		if level < 0 {
			return "celery_delayed_delivery"
		}
		return fmt.Sprint("celery_delayed_", level)
	}
	key := func(seconds int) string {
		return strings.Join(strings.Split(fmt.Sprintf("%028b", seconds), ""), ".") + ".celery"
	}
	acrossRestarts(t, func(w *world, down func(int64)) {
		for level := -1; level < levels; level++ {
			w.Exchange(name(level), "topic", nil)
		}
		for level := range levels {
			higher := strings.Repeat("*.", levels-1-level)
			w.Queue(name(level), with(atLeastOnce, table{
				"x-queue-type": "quorum", "x-overflow": "reject-publish",
				"x-message-ttl": second << level, "x-dead-letter-exchange": name(level - 1),
			}))
			w.Bind(name(level), name(level), higher+"1.#", nil)
			w.check(w.ExchangeBind(name(level-1), higher+"0.#", name(level), false, nil))
		}
		w.Queue("celery", table{"x-queue-type": "quorum"})
		w.Bind("celery", name(-1), "#.celery", nil)

		start := now()
		w.send(name(levels-1), key(1<<27), "years")
		w.send(name(levels-1), key(0b101101), "45s")
		w.send(name(levels-1), key(2), "2s")
		w.send(name(levels-1), key(0), "now")
		w.holds("celery", "now")
		w.sleep(2001)
		w.holds("celery", "2s")
		w.sleep(ackSync)
		down(10 * second)
		w.sleep(start + 45*second - 1 - now())
		w.holds("celery", "")
		w.sleep(5) // each of its four queues may add a millisecond
		w.holds("celery", "45s")
		w.sleep(ackSync)
		down(start + second<<27 - second - now())
		w.consume("celery", 0, nil).getsIn(second, "years")
	})
}
