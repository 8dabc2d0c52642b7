package features

import "testing"

var (
	window     = table{"x-dedup-window": minute}
	onePending = table{"x-message-deduplication": true}
)

func TestDedupWindow(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(window)
		w.put("q", "a twin", id("1"))
		w.put("q", "b", id("2"))
		w.put("q", "no id")
		w.holds("q", "a b no id")
		w.sleep(minute - 1)
		w.put("q", "consumed", id("1")) // and it does not extend the window
		w.sleep(2)
		w.put("q", "c twin", id("1"))
		w.sleep(minute - 1)
		w.put("q", "twin", id("1"))
		w.holds("q", "c")
	})
}

func TestDedupIsPerQueueAndOffByDefault(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("seen", with(window, onePending))
		w.Queue("fresh", with(window, onePending))
		w.Queue("off", table{"x-dedup-window": 0, "x-message-deduplication": false})
		w.put("seen", "a", id("1"), pending("k"))
		for _, queue := range []string{"seen", "fresh", "off"} {
			w.Bind(queue, "amq.fanout", "", nil)
		}
		w.send("amq.fanout", "", "b c", id("1"), pending("k"))
		w.holds("seen", "a")
		w.holds("fresh", "b")
		w.holds("off", "b c")
	})
}

func TestOnePendingJobPerKey(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(onePending)
		w.put("q", "a twin", pending("7"))
		w.put("q", "number", header("x-deduplication-header", 7))
		w.put("q", "no key")
		running := w.Take("q")
		w.put("q", "b twin", pending("7"))
		w.check(running.Ack(false))
		w.put("q", "twin", pending("7"))
		w.holds("q", "no key b")
	})
}

func TestRemovalFreesAPendingKey(t *testing.T) {
	for name, remove := range map[string]func(w *world){
		"expiry": func(w *world) { w.sleep(101) },
		"limit":  func(w *world) { w.put("q", "pushes") },
		"get":    func(w *world) { w.Drain("q") },
		"purge": func(w *world) {
			_, err := w.QueuePurge("q", false)
			w.check(err)
		},
	} {
		runNamed(t, name, func(w *world) {
			w.Queue("q", w.graveyard(with(onePending, table{"x-message-ttl": 100, "x-max-length": 1})))
			w.put("q", "a", pending("k"))
			remove(w)
			w.put("q", "b", pending("k"))
			w.holds("q", "b")
		})
	}
}

func TestDelayedMessageHoldsItsKeys(t *testing.T) {
	bothDedups(t, func(w *world, dedup table, key option) {
		w.Queue("q", dedup)
		w.put("q", "a", key, after(100))
		w.put("q", "twin", key)
		w.consume("q", 0, nil).getsIn(100, "a")
	})
}

func bothDedups(t *testing.T, story func(w *world, dedup table, key option)) {
	runNamed(t, "window", func(w *world) { story(w, window, id("k")) })
	runNamed(t, "pending", func(w *world) { story(w, onePending, pending("k")) })
}

func TestDedupJudgesOnlyAClientsPublish(t *testing.T) {
	bothDedups(t, func(w *world, dedup table, key option) {
		w.Queue("q", dedup)
		w.Queue("source", deadLetterTo("q"))
		w.put("q", "a", key)
		w.check(w.Take("q").Nack(false, true))
		w.put("source", "b c", key)
		w.kill("source")
		w.kill("source")
		w.holds("q", "a* b c")
	})
}

func TestRefusedPublishRecordsNoKey(t *testing.T) {
	bothDedups(t, func(w *world, dedup table, key option) {
		w.Queue("q", with(dedup, rejectingAt(1)))
		w.put("q", "filler")
		w.nacked("q", "a", key)
		w.holds("q", "filler")
		w.put("q", "a", key)
		w.put("q", "twin", key) // acked although the queue is full
		w.holds("q", "a")
	})
}

func TestDedupInTransactions(t *testing.T) {
	bothDedups(t, func(w *world, dedup table, key option) {
		w.Queue("q", dedup)
		ch := w.channel()
		w.check(ch.Tx())
		ch.SendMessage("", "q", compose("undone", key))
		w.check(ch.TxRollback())
		ch.SendMessage("", "q", compose("a", key))
		ch.SendMessage("", "q", compose("twin", key))
		w.check(ch.TxCommit())
		w.holds("q", "a")
	})
}

// A publisher that repeats a transaction must hear that it is done, even if the
// first one filled the queue.
func TestRepeatedTransactionOnAFullQueue(t *testing.T) {
	bothDedups(t, func(w *world, dedup table, key option) {
		w.Queue("q", with(dedup, rejectingAt(1)))
		ch := w.channel()
		w.check(ch.Tx())
		for range 2 {
			ch.SendMessage("", "q", compose("a", key))
			w.check(ch.TxCommit())
		}
		w.holds("q", "a")
	})
}

func TestDedupWindowSurvives(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("q", window)
		w.put("q", "a", id("consumed"))
		w.holds("q", "a")
		w.put("q", "lost", id("transient"), transient)
		w.sleep(ackSync)
		down(minute - ackSync - 1)
		w.put("q", "twin", id("consumed"))
		w.put("q", "again", id("transient"))
		w.sleep(2)
		w.put("q", "b", id("consumed"))
		w.holds("q", "again b")
	})
}

func TestPendingKeysSurvive(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("q", onePending)
		w.put("q", "a", pending("k"))
		down(0)
		w.put("q", "twin", pending("k"))
		w.holds("q", "a")
		w.put("q", "b", pending("k"))
		w.holds("q", "b")
	})
}

func TestDeletingAQueueForgetsItsKeys(t *testing.T) {
	bothDedups(t, func(w *world, dedup table, key option) {
		w.Queue("q", dedup)
		w.put("q", "a", key)
		_, err := w.QueueDelete("q", false, false, false)
		w.check(err)
		w.Queue("q", dedup)
		w.restart(0)
		w.put("q", "b", key)
		w.holds("q", "b")
	})
}
