package features

import "testing"

func TestPriorities(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(table{"x-max-priority": 5})
		w.put("q", "none")
		w.put("q", "five", priority(5))
		w.put("q", "one uno", priority(1))
		w.put("q", "nine", priority(9))
		w.put("q", "cinco", priority(5))
		all := w.holds("q", "five nine cinco one uno none")
		equal(w, "priority above the maximum", all[1].Priority, 9)
	})
}

func TestPriorityRange(t *testing.T) {
	for name, c := range map[string]struct {
		args table
		want string
	}{
		"absent": {nil, "a b c"},
		"0":      {table{"x-max-priority": 0}, "a b c"},
		"255":    {table{"x-max-priority": 255}, "c b a"},
	} {
		runNamed(t, name, func(w *world) {
			w.Queue("q", c.args)
			w.put("q", "a")
			w.put("q", "b", priority(254))
			w.put("q", "c", priority(255))
			w.holds("q", c.want)
		})
	}
}

func TestQuorumQueueSendsTwoHighForEachNormal(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", table{"x-queue-type": "quorum"})
		w.put("q", "a")
		w.put("q", "b c", priority(4))
		w.put("q", "A B C", priority(5))
		w.put("q", "D E", priority(9))
		w.holds("q", "A B a C D b E c")
	})
}

func TestRequeueKeepsItsPriority(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", table{"x-max-priority": 2})
		w.put("q", "a b", priority(1))
		held := w.Take("q")
		w.put("q", "high", priority(2))
		w.put("q", "low")
		w.check(held.Nack(false, true))
		w.holds("q", "high a* b low")
	})
}

func TestExpiredMessageIsNeverDeliveredWhateverItsPriority(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", w.graveyard(table{"x-max-priority": 2}))
		w.put("q", "live", priority(1))
		w.put("q", "high", priority(2), expiration("10"))
		w.put("q", "low", expiration("20"))
		w.sleep(21)
		w.died("expired", "high low")
		w.holds("q", "live")
	})
}

// As in RabbitMQ, the head is the message that would be delivered next.
func TestDropHeadOfAPriorityQueue(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", table{"x-max-priority": 2, "x-max-length": 2})
		w.put("q", "a")
		w.put("q", "high", priority(2))
		w.put("q", "b")
		w.holds("q", "a b")
	})
}

func TestPrioritiesSurvive(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("q", table{"x-max-priority": 9})
		w.put("q", "a")
		w.put("q", "b", priority(9))
		w.put("q", "c", priority(3))
		down(0)
		w.put("q", "d", priority(3))
		w.holds("q", "b c d a")
	})
}
