package features

import (
	"strconv"
	"testing"
)

func TestScheduledDelivery(t *testing.T) {
	for name, when := range map[string]func() option{
		"after":          func() option { return after(1500) },
		"after as int16": func() option { return header("x-deliver-after", int16(1500)) },
		"after as text":  func() option { return header("x-deliver-after", "1500") },
		"at":             func() option { return header("x-deliver-at", now()+1500) },
		"at as text":     func() option { return header("x-deliver-at", strconv.FormatInt(now()+1500, 10)) },
	} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(w *world, declare func(table)) {
				declare(nil)
				w.Bind("q", "amq.topic", "#", nil)
				w.send("amq.topic", "k", "a", when())
				w.counts("q", 0)
				w.holds("q", "")
				w.consume("q", 0, nil).getsIn(1500, "a")
			})
		})
	}
}

func TestATimeInThePastMeansNow(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", nil)
		w.put("q", "a", after(0))
		w.put("q", "b", after(-5))
		w.put("q", "c", header("x-deliver-at", now()-hour))
		w.put("q", "d", header("x-deliver-at", -1))
		w.put("q", "e", header("x-deliver-at", now()))
		w.holds("q", "a b c d e")
	})
}

func TestEachDelayEndsAtItsOwnTime(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", nil)
		c, start := w.consume("q", 0, nil), now()
		w.put("q", "never", after(1<<63-1))
		w.put("q", "long", after(10*minute))
		w.put("q", "later-wins", after(10), header("x-deliver-at", start+minute))
		w.put("q", "short twin", after(100), transient)
		w.put("q", "plain")
		c.gets("plain")
		c.getsAt(start+100, "short twin")
		c.getsAt(start+minute, "later-wins")
		c.getsAt(start+10*minute, "long")
	})
}

func TestScheduledMessageIsRoutedNow(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("early", nil)
		w.Queue("late", nil)
		w.check(w.Publish("amq.direct", "k", true, false, compose("lost", after(100))))
		equal(w, "returned", w.returned(), true)
		w.Bind("early", "amq.direct", "k", nil)
		w.check(w.Publish("amq.direct", "k", true, false, compose("a", after(100))))
		equal(w, "returned", w.returned(), false)
		w.check(w.QueueUnbind("early", "k", "amq.direct", nil))
		w.Bind("late", "amq.direct", "k", nil)
		w.sleep(101)
		w.holds("early", "a")
		w.holds("late", "")
	})
}

func TestDelayAppliesOnceAndTTLStartsWhenDue(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", w.graveyard(nil))
		w.put("q", "a", after(1000), expiration("300"))
		w.sleep(1001)
		w.check(w.Take("q").Nack(false, true))
		w.counts("q", 1)
		w.consume("dead", 0, nil).getsIn(300, "a")
	})
}

func TestDueMessageJoinsTheBackOfItsPriority(t *testing.T) {
	story := func(w *world, down func(int64)) {
		w.Queue("q", table{"x-max-priority": 1})
		w.put("q", "due", after(100))
		w.put("q", "urgent", after(100), priority(1))
		w.put("q", "before")
		w.sleep(200)
		w.put("q", "behind")
		down(0)
		w.holds("q", "urgent before due behind")
	}
	runNamed(t, "running", func(w *world) { story(w, w.sleep) })
	acrossRestarts(t, story)
}

func TestDelayWithTTLZero(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", w.graveyard(table{"x-message-ttl": 0}))
		w.put("q", "a b", after(100))
		w.consume("q", 1, nil).getsIn(100, "a")
		w.died("expired", "b")
	})
}

func TestDelayedMessagesCountTowardsALimitOnceDue(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", w.graveyard(table{"x-max-length": 1}))
		w.Queue("strict", rejectingAt(1))
		for _, queue := range []string{"q", "strict"} {
			w.put(queue, "b c", after(100))
			w.put(queue, "a")
		}
		w.nacked("strict", "d", after(100))
		w.counts("dead", 0)
		w.sleep(101)
		w.died("maxlen", "a b")
		w.holds("q", "c")
		w.holds("strict", "a b c") // they were confirmed, so they stay
	})
}

func TestDelayedMessagesArePurgedAndKeepAQueueFromBeingEmpty(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("q", nil)
		w.put("q", "a", after(100))
		_, err := w.channel().QueueDelete("q", false, true, false)
		w.refused(err, 406, "not empty")
		ready, err := w.QueuePurge("q", false)
		w.check(err)
		equal(w, "ready when purged", ready, 0)
		down(200)
		w.holds("q", "")
	})
}

func TestDelaysSurviveForYears(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("q", nil)
		due := now() + 3650*day
		w.put("q", "decade", after(3650*day))
		w.put("q", "second", after(2*day))
		w.put("q", "first", after(day))
		down(due - 5*minute - now())
		c := w.consume("q", 0, nil)
		c.gets("first second")
		c.getsAt(due, "decade")
	})
}

func TestManyDelayedMessagesComeDueInOrder(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", nil)
		bodies := w.flood("q", 5000, after(100))
		w.consume("q", 0, nil).getsIn(100, bodies)
	})
}

func (w *world) delayedExchange() {
	w.Exchange("x", "x-delayed-message", table{"x-delayed-type": "topic"})
	w.Queue("q", nil)
	w.Bind("q", "x", "a.*", nil)
}

func TestDelayedExchange(t *testing.T) {
	for name, delay := range map[string]any{"int16": int16(700), "int64": int64(700), "text": "700", "float": 700.0} {
		runNamed(t, name, func(w *world) {
			w.delayedExchange()
			c := w.consume("q", 0, nil)
			w.send("x", "a.b", "a", header("x-delay", delay))
			w.send("x", "other", "unroutable", header("x-delay", delay))
			d := c.getsIn(700, "a")[0]
			equal(w, "headers", d.Headers, table{"x-delay": int32(-700)})
			equal(w, "exchange and key", d.Exchange+" "+d.RoutingKey, "x a.b")
		})
	}
}

func TestDelayedExchangeRoutesAtOnceWithoutADelay(t *testing.T) {
	run(t, func(w *world) {
		w.delayedExchange()
		w.send("x", "a.b", "a")
		w.send("x", "a.b", "b", header("x-delay", 0))
		w.send("x", "a.b", "c", header("x-delay", -100))
		w.put("q", "d", header("x-delay", 100)) // it means nothing to other exchanges
		w.holds("q", "a b c d")
	})
}

func TestDelayedExchangeRoutesWhenDue(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.delayedExchange()
		due := now() + 30*day
		w.send("x", "b", "a", header("x-delay", 30*day), header("CC", []any{"a.copy"}))
		down(30*day - second)
		w.Queue("late", nil)
		w.Bind("late", "x", "b", nil)
		d := w.consume("late", 0, nil).getsAt(due, "a")[0]
		equal[any](w, "x-delay beyond 32 bits", d.Headers["x-delay"], -30*day)
		w.holds("q", "a")
		w.sleep(ackSync)
		down(0)
		w.holds("q", "")
	})
}

func TestDeletingADelayedExchangeDropsItsMessages(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.delayedExchange()
		w.send("x", "a.b", "a", header("x-delay", 100))
		w.check(w.ExchangeDelete("x", false, false))
		w.delayedExchange()
		down(200)
		w.holds("q", "")
	})
}

func TestDelayedExchangeKeepsWhatElseAMessageAsksFor(t *testing.T) {
	run(t, func(w *world) {
		w.Exchange("x", "x-delayed-message", table{"x-delayed-type": "fanout"})
		w.Queue("q", w.graveyard(table{"x-dedup-window": minute}))
		w.Bind("q", "x", "", nil)
		delay := header("x-delay", 100)
		w.send("x", "", "a twin", delay, id("1"), group("g"))
		w.send("x", "", "b", delay, group("g"), expiration("500"))
		w.consume("q", 0, nil).getsIn(100, "a")
		w.consume("dead", 0, nil).getsIn(500, "b")
	})
}
