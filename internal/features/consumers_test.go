package features

import (
	"testing"

	"github.com/warrenmq/warren/internal/brokertest"
)

func TestEqualConsumersTakeTurns(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(nil)
		one, two := w.consume("q", 0, nil), w.consume("q", 0, table{"x-priority": 0})
		w.put("q", "a b c d")
		one.gets("a c")
		two.gets("b d")
	})
}

func TestHigherConsumerGetsAllUntilItsPrefetchIsFull(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(nil)
		low, plain, high := w.consume("q", 0, table{"x-priority": int8(-1)}), w.consume("q", 1, nil), w.consume("q", 2, table{"x-priority": int64(5)})
		w.put("q", "a b c d")
		high.gets("a b")
		plain.gets("c")
		low.gets("d")
		high.ack("a")
		plain.ack("c")
		w.put("q", "e f")
		high.gets("e")
		plain.gets("f")
		low.gets("")
	})
}

func TestRequeueRegainsItsPosition(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(nil)
		w.put("q", "a b c d")
		c := w.consume("q", 3, nil)
		c.gets("a b c")
		c.cancel()
		w.counts("q", 1)
		c.nack("c a")
		c.leave()
		w.holds("q", "a* b* c* d")
	})
}

func TestResubscribingUnderTheSameTag(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(nil)
		w.put("q", "a b c")
		c := w.consume("q", 1, nil)
		c.gets("a")
		c.cancel()
		c.deliveries = c.Subscribe("q", "c", nil)
		c.gets("b")
		c.ack("a")
		c.gets("")
		c.ack("b")
		c.gets("c")
	})
}

var singleActive = table{"x-single-active-consumer": true}

func TestSingleActiveConsumer(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(singleActive)
		first, next, last := w.consume("q", 1, nil), w.consume("q", 1, nil), w.consume("q", 0, nil)
		equal(w, "consumers", w.Inspect("q").Consumers, 3)
		w.put("q", "a b c")
		first.gets("a")
		next.gets("")
		first.cancel()
		next.gets("b")
		next.leave()
		last.gets("b* c")
		_, err := w.channel().Consume("q", "", false, true, false, false, nil)
		w.refused(err, 403, "exclusive")
	})
}

func TestHigherConsumerTakesOverOnceTheActiveOneHoldsNothing(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(singleActive)
		low := w.consume("q", 0, nil)
		w.put("q", "a b")
		low.gets("a b")
		high := w.consume("q", 0, table{"x-priority": 1})
		w.put("q", "c")
		low.ack("a")
		low.gets("")
		high.gets("")
		low.nack("b")
		high.gets("b* c")
		high.ack("b c")
		high.leave()
		w.put("q", "d")
		low.gets("d")
	})
}

func TestActiveConsumerResumesIfItsChallengerLeaves(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", singleActive)
		low := w.consume("q", 0, nil)
		w.put("q", "a")
		high := w.consume("q", 0, table{"x-priority": 1})
		w.put("q", "b")
		low.gets("a")
		high.leave()
		low.gets("b")
	})
}

func TestConsumerTimeout(t *testing.T) {
	const name = "x-consumer-timeout"
	for _, c := range []struct {
		name            string
		queue, consumer table
	}{
		{"on the queue", table{name: 5000}, nil},
		{"on the consumer", nil, table{name: 5000}},
		{"as text", nil, table{name: "5000"}},
		{"shorter on the consumer", table{name: hour}, table{name: 5000}},
		{"longer on the consumer", table{name: 10}, table{name: 5000}},
	} {
		runNamed(t, c.name, func(w *world) {
			w.Queue("q", c.queue)
			slow := w.consume("q", 0, c.consumer)
			w.put("q", "a")
			w.sleep(3000)
			w.put("q", "b c")
			slow.gets("a b c")
			slow.ack("a") // each delivery has its own deadline
			w.consume("q", 0, table{name: 0}).getsIn(5000, "b* c*")
			slow.ExpectClose(406, name)
		})
	}
}

func TestNoTimeoutUnlessAskedFor(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(nil)
		w.Queue("strict", table{"x-consumer-timeout": 10})
		plain, exempt := w.consume("q", 0, nil), w.consume("strict", 0, table{"x-consumer-timeout": 0})
		w.put("q", "a")
		w.put("strict", "a")
		w.sleep(hour)
		for _, c := range []*consumer{plain, exempt} {
			c.gets("a")
			c.ack("a")
			c.Sync()
		}
	})
}

func TestConsumerTimeoutCoversGet(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", table{"x-consumer-timeout": 100})
		w.put("q", "a")
		ch := w.channel()
		ch.Take("q")
		w.consume("q", 0, nil).getsIn(100, "a*")
		ch.ExpectClose(406, "x-consumer-timeout")
	})
}

func TestDeletingAQueueCancelsItsConsumers(t *testing.T) {
	for _, kind := range []string{"classic", "quorum", "stream"} {
		runNamed(t, kind, func(w *world) {
			w.Queue("q", table{"x-queue-type": kind})
			c := w.consume("q", 1, nil)
			cancels := c.NotifyCancel(make(chan string, 1))
			w.put("q", "a b")
			c.gets("a")
			_, err := w.QueueDelete("q", false, false, false)
			w.check(err)
			equal(w, "cancelled", brokertest.Receive(w.t, cancels), "c")
			c.ack("a")
			c.Sync()
		})
	}
}

func TestTransientSharedQueuesAndGlobalQoSKeepWorking(t *testing.T) {
	run(t, func(w *world) {
		_, err := w.QueueDeclare("transient", false, false, false, false, nil)
		w.check(err)
		w.Queue("quorum", table{"x-queue-type": "quorum"})
		w.put("transient", "a")
		w.put("quorum", "b c d")
		c := w.consume("transient", 0, nil)
		c.gets("a")
		c.ack("a")
		w.check(c.Qos(1, 0, true))
		c.deliveries = c.Subscribe("quorum", "other", nil)
		c.gets("b")
		w.check(c.Qos(2, 0, true))
		c.gets("c")
	})
}

func TestMessagesRequeuedTogetherKeepTheirOrder(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", nil)
		w.Queue("other", nil)
		w.put("q", "a b")
		w.put("other", "x")
		ch := w.channel()
		a := ch.Take("q")
		ch.Take("q")
		ch.Take("other")
		w.check(a.Nack(false, true))
		ch.Take("q")
		c := w.consume("q", 0, nil)
		w.check(ch.Close())
		c.gets("a* b*")
	})
}
