package features

import "testing"

func linear(when string, step int) table {
	return table{"x-delayed-retry-type": when, "x-delayed-retry-min": step}
}

func TestRetrySchedules(t *testing.T) {
	for name, c := range map[string]struct {
		args  table
		waits []int64
	}{
		"doubles":         {table{"x-retry-delay": 100}, []int64{100, 200, 400, 800}},
		"up to an hour":   {table{"x-retry-delay": 40 * minute}, []int64{40 * minute, hour}},
		"capped":          {table{"x-retry-delay": 100, "x-retry-multiplier": 3, "x-retry-max-delay": 500}, []int64{100, 300, 500, 500}},
		"constant":        {table{"x-retry-delay": 100, "x-retry-multiplier": 1}, []int64{100, 100, 100}},
		"fraction":        {table{"x-retry-delay": 100, "x-retry-multiplier": 1.5}, []int64{100, 150, 225}},
		"as text":         {table{"x-retry-delay": "100", "x-retry-multiplier": "1.5", "x-retry-max-delay": "200"}, []int64{100, 150, 200}},
		"huge multiplier": {table{"x-retry-delay": 10, "x-retry-multiplier": 1e300, "x-retry-max-delay": 50}, []int64{10, 50, 50, 50}},
		"linear":          {with(linear("all", 100), table{"x-delayed-retry-max": 350}), []int64{100, 200, 300, 350}},
	} {
		runNamed(t, name, func(w *world) {
			w.Queue("q", c.args)
			w.put("q", "a")
			worker := w.consume("q", 0, nil)
			worker.gets("a")
			for i, wait := range c.waits {
				worker.nack("a")
				equal(w, "headers", worker.getsIn(wait, "a*")[0].Headers, table{"x-delivery-count": int64(i + 1)})
			}
		})
	}
}

func TestWhichReturnsWait(t *testing.T) {
	for name, c := range map[string]struct {
		args          table
		atOnce, later string
	}{
		"x-retry-delay": {table{"x-retry-delay": 100}, "left*", "nacked* rejected*"},
		"zero delay":    {table{"x-retry-delay": 0}, "nacked* rejected* left*", ""},
		"all":           {linear("all", 100), "", "nacked* rejected* left*"},
		"returned":      {linear("returned", 100), "rejected* left*", "nacked*"},
		"failed":        {linear("failed", 100), "nacked*", "rejected* left*"},
		"disabled":      {linear("disabled", 100), "nacked* rejected* left*", ""},
	} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(w *world, declare func(table)) {
				declare(c.args)
				w.put("q", "nacked rejected left")
				first := w.consume("q", 0, nil)
				first.gets("nacked rejected left")
				first.cancel()
				first.nack("nacked")
				first.reject("rejected")
				first.leave()
				next := w.consume("q", 0, nil)
				next.gets(c.atOnce)
				next.getsIn(100, c.later)
			})
		})
	}
}

func TestRetryHoldsUpNoOtherAndRegainsItsPlace(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", table{"x-retry-delay": 100})
		w.put("q", "a b c d")
		c := w.consume("q", 1, nil)
		c.gets("a")
		c.reject("a")
		c.gets("b")
		w.counts("q", 2)
		w.sleep(101)
		w.holds("q", "a* c d")
	})
}

func TestRetryEndsAtTheDeliveryLimit(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(w.graveyard(table{"x-retry-delay": 100, "x-delivery-limit": 1}))
		w.put("q", "a b")
		c := w.consume("q", 0, nil)
		c.gets("a b")
		c.discard("b")
		w.died("rejected", "b")
		c.nack("a")
		c.getsIn(100, "a*")
		c.nack("a")
		w.died("delivery_limit", "a")
	})
}

func TestTTLRunsOnDuringARetry(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", w.graveyard(table{"x-retry-delay": 1000, "x-message-ttl": 500}))
		c := w.consume("q", 0, nil)
		w.put("q", "a")
		c.gets("a")
		c.nack("a")
		c.getsIn(1000, "")
		w.died("expired", "a")
	})
}

func TestRetryInATransactionStartsAtCommit(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", table{"x-retry-delay": 100})
		w.put("q", "a")
		c := w.consume("q", 0, nil)
		w.check(c.Tx())
		c.gets("a")
		c.nack("a")
		w.sleep(500)
		w.check(c.TxCommit())
		c.getsIn(100, "a*")
	})
}

func TestRetrySurvives(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("q", table{"x-retry-delay": 10 * second})
		w.put("q", "a")
		w.check(w.Take("q").Nack(false, true))
		due := now() + 10*second
		w.sleep(ackSync)
		down(second)
		c := w.consume("q", 0, nil)
		c.getsAt(due, "a*")
		c.nack("a")
		equal(w, "headers", c.getsIn(20*second, "a*")[0].Headers, table{"x-delivery-count": int64(2)})
	})
}
