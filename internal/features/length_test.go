package features

import "testing"

func TestLengthCountsReadyMessagesOnly(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(w.graveyard(table{"x-max-length": 2}))
		w.put("q", "a")
		held := w.Take("q")
		w.put("q", "b c d e")
		w.died("maxlen", "b c")
		w.check(held.Nack(false, true)) // it is the head again
		w.died("maxlen", "a")
		w.holds("q", "d e")
	})
}

func TestByteLimitCountsBodiesOnly(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(w.graveyard(table{"x-max-length-bytes": 6}))
		w.put("q", "aa bb cc", header("large", "a header that is longer than the limit"))
		w.counts("q", 3)
		w.put("q", "ddd")
		w.died("maxlen", "aa bb")
		w.put("q", "toolong")
		w.died("maxlen", "cc ddd toolong")
		w.counts("q", 0)
	})
}

func TestLengthZeroKeepsNothing(t *testing.T) {
	for _, limit := range []string{"x-max-length", "x-max-length-bytes"} {
		runNamed(t, limit, func(w *world) {
			w.Queue("q", w.graveyard(table{limit: 0}))
			w.put("q", "a")
			c := w.consume("q", 1, nil)
			w.put("q", "b c")
			c.gets("b")
			w.died("maxlen", "a c")
		})
	}
}

func TestOverflow(t *testing.T) {
	for mode, want := range map[string]struct {
		acked      bool
		kept, dead string
	}{
		"drop-head":          {true, "b c", "a"},
		"reject-publish":     {false, "a b", ""},
		"reject-publish-dlx": {false, "a b", "c"},
	} {
		for _, limit := range []string{"x-max-length", "x-max-length-bytes"} {
			t.Run(mode+" "+limit, func(t *testing.T) {
				onBothKinds(t, func(w *world, declare func(table)) {
					declare(w.graveyard(table{limit: 2, "x-overflow": mode}))
					w.put("q", "a b")
					equal(w, "acked", w.offer("", "q", "c"), want.acked)
					w.holds("q", want.kept)
					w.died("maxlen", want.dead)
					w.put("q", "d")
				})
			})
		}
	}
}

func rejectingAt(length int) table {
	return table{"x-max-length": length, "x-overflow": "reject-publish"}
}

func TestOneFullQueueNacksButTheOthersKeepTheirCopies(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("full", rejectingAt(1))
		w.Queue("roomy", nil)
		w.Bind("full", "amq.fanout", "", nil)
		w.Bind("roomy", "amq.fanout", "", nil)
		w.send("amq.fanout", "", "a")
		equal(w, "acked", w.offer("amq.fanout", "", "b"), false)
		w.holds("full", "a")
		w.holds("roomy", "a b")
	})
}

func TestRejectPublishNeverDropsARequeuedMessage(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(rejectingAt(1))
		w.put("q", "a")
		held := w.Take("q")
		w.put("q", "b")
		w.check(held.Nack(false, true))
		w.holds("q", "a* b")
	})
}

func TestTransactionThatMeetsAFullQueueIsRefusedWhole(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("full", rejectingAt(1))
		w.Queue("other", nil)
		w.put("other", "input")
		ch := w.channel()
		w.check(ch.Tx())
		w.check(ch.Take("other").Ack(false))
		ch.Send("", "other", "a")
		ch.Send("", "full", "b", "c")
		w.refused(ch.TxCommit(), 406, "'full'")
		w.holds("full", "")
		w.holds("other", "input*")
	})
}

func TestLengthLimitsSurvive(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("q", w.graveyard(table{"x-max-length-bytes": 2}))
		w.Queue("strict", rejectingAt(1))
		w.put("strict", "a")
		w.put("q", "a b c")
		down(0)
		w.nacked("strict", "b")
		w.put("q", "d")
		w.holds("q", "c d")
		w.died("maxlen", "a b")
	})
}
