package features

import "testing"

func TestTheLowerTTLWins(t *testing.T) {
	for _, c := range []struct {
		name       string
		queue      table
		expiration string
	}{
		{"queue", table{"x-message-ttl": 500}, ""},
		{"message", nil, "500"},
		{"queue lower", table{"x-message-ttl": 500}, "501000"},
		{"message lower", table{"x-message-ttl": hour}, "500"},
	} {
		t.Run(c.name, func(t *testing.T) {
			onBothKinds(t, func(w *world, declare func(table)) {
				declare(w.graveyard(c.queue))
				w.put("q", "a", expiration(c.expiration))
				w.consume("dead", 0, nil).getsIn(500, "a")
				w.counts("q", 0)
			})
		})
	}
}

func TestTTLZeroNeedsAReadyConsumer(t *testing.T) {
	story := func(queue table, options ...option) func(*world) {
		return func(w *world) {
			w.Queue("q", w.graveyard(queue))
			w.put("q", "nobody", options...)
			c := w.consume("q", 1, nil)
			w.put("q", "ready full", options...)
			c.gets("ready")
			c.nack("ready")
			c.gets("")
			w.died("expired", "nobody full ready")
		}
	}
	runNamed(t, "queue", story(table{"x-message-ttl": 0}))
	runNamed(t, "message", story(nil, expiration("0")))
}

func TestUnackedMessagesDoNotExpireButKeepTheirDeadline(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(w.graveyard(table{"x-message-ttl": 1000}))
		dead, start := w.consume("dead", 0, nil), now()
		w.put("q", "a b")
		a, b := w.Take("q"), w.Take("q")
		w.sleep(600)
		w.check(a.Nack(false, true))
		dead.getsAt(start+1000, "a")
		w.sleep(minute)
		dead.gets("")
		w.check(b.Nack(false, true))
		dead.gets("b")
	})
}

func TestExpiryHappensAtTheHead(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", w.graveyard(nil))
		w.put("q", "live")
		w.put("q", "short", expiration("10"))
		w.put("q", "long", expiration("1000"))
		w.sleep(500)
		w.counts("q", 3)
		w.counts("dead", 0)
		w.check(w.Take("q").Ack(false))
		dead := w.consume("dead", 0, nil)
		dead.gets("short")
		dead.getsIn(500, "long")
	})
}

func TestQueueExpiry(t *testing.T) {
	args := with(deadLetterTo("dead"), table{"x-expires": 1000})
	for name, c := range map[string]struct {
		use  func(w *world)
		left int64
	}{
		"publish":         {func(w *world) { w.put("q", "b") }, 400},
		"get":             {func(w *world) { w.Take("q") }, 1000},
		"redeclare":       {func(w *world) { w.Queue("q", args) }, 1000},
		"passive declare": {func(w *world) { w.Inspect("q") }, 1000},
		"consumer": {func(w *world) {
			c := w.consume("q", 0, nil)
			w.sleep(minute)
			c.leave()
		}, 1000},
	} {
		runNamed(t, name, func(w *world) {
			w.Queue("dead", nil)
			w.Queue("q", args)
			w.put("q", "a")
			w.sleep(600)
			c.use(w)
			w.sleep(c.left - 1)
			equal(w, "exists just before", w.exists("q"), true)
			w.sleep(2)
			equal(w, "exists just after", w.exists("q"), false)
			w.holds("dead", "")
		})
	}
}

func TestTTLRunsWhileTheBrokerIsDown(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("q", table{"x-message-ttl": minute, "x-dead-letter-exchange": "later"})
		w.Exchange("later", "fanout", nil)
		w.Queue("dead", nil)
		w.Bind("dead", "later", "", nil)
		start := now()
		w.put("q", "a", expiration("1000"))
		w.put("q", "b", expiration("30000"))
		w.put("q", "c")
		down(10 * second)
		dead := w.consume("dead", 0, nil)
		dead.gets("a")
		dead.getsAt(start+30*second, "b")
		dead.getsAt(start+minute, "c")
	})
}

func TestQueueExpiryStartsAnewAtRestart(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("q", table{"x-expires": 1000})
		down(hour)
		w.sleep(999)
		equal(w, "exists just before", w.exists("q"), true)
		w.sleep(2)
		down(0)
		equal(w, "exists after", w.exists("q"), false)
	})
}

func TestMassExpiryKeepsOrder(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", w.graveyard(table{"x-message-ttl": 100}))
		bodies := w.flood("q", 5000)
		w.sleep(200)
		equal(w, "dead letters", w.drainByConsumer("dead"), bodies)
	})
}

func TestGetCountsNoExpiredMessage(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", nil)
		w.put("q", "live")
		w.put("q", "expired", expiration("0"))
		equal(w, "messages left", w.Take("q").MessageCount, 0)
	})
}
