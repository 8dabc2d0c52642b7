package features

import "testing"

func TestOneMessageOfAGroupIsOutAtATime(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(nil)
		w.put("q", "a1 a2 a3", group("a"))
		w.put("q", "b1 b2", group("b"))
		w.put("q", "x y")
		w.counts("q", 7)
		c := w.consume("q", 0, nil)
		c.gets("a1 b1 x y")
		c.ack("b1")
		c.gets("b2")
		c.nack("a1")
		c.gets("a1*")
		c.discard("a1")
		c.gets("a2")
		c.leave()
		equal(w, "the rest", w.drainByConsumer("q"), "a2* b2* x* y* a3")
	})
}

func TestGroupsSpreadOverConsumers(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", nil)
		one, two, three := w.consume("q", 1, nil), w.consume("q", 1, nil), w.consume("q", 1, nil)
		w.put("q", "a1 a2", group("a"))
		w.put("q", "b1", group("b"))
		one.gets("a1")
		two.gets("b1")
		three.gets("")
		one.cancel()
		three.gets("") // a1 is still unacked
		one.ack("a1")
		three.gets("a2")
	})
}

func TestGetObeysGroups(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", nil)
		w.put("q", "a1", group("1"))
		w.put("q", "a2 a3", header("x-group-id", 1))
		w.put("q", "x y", group(""))
		first := w.Take("q")
		w.Take("q")
		w.holds("q", "y")
		w.check(first.Ack(false))
		w.holds("q", "a2 a3")
	})
}

func TestNoAckConsumerGetsAGroupInOrder(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", nil)
		bodies := w.flood("q", 300, group("g"))
		c := w.consume("q", 0, nil)
		c.leave()
		c.Channel = w.channel()
		var err error
		c.deliveries, err = c.Consume("q", "", true, false, false, false, nil)
		w.check(err)
		c.gets("0*" + bodies[1:])
	})
}

func TestGroupOrderBeatsPriority(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", table{"x-max-priority": 9})
		w.put("q", "g1", group("g"))
		w.put("q", "x")
		w.put("q", "g2", group("g"), priority(9))
		w.put("q", "mid", priority(5))
		w.holds("q", "mid g1 g2 x")
	})
}

func TestGroupOrderBeatsDelay(t *testing.T) {
	story := func(w *world, down func(int64)) {
		w.Queue("q", nil)
		start := now()
		w.put("q", "g1", group("g"), after(1000))
		w.put("q", "g2", group("g"))
		w.put("q", "g3", group("g"), after(10))
		w.put("q", "g4", group("g"), after(2000))
		w.put("q", "g5", group("g"))
		down(100)
		c := w.consume("q", 0, nil)
		c.getsAt(start+1000, "g1")
		c.ack("g1")
		equal(w, "due so far", c.works(), "g2 g3")
		c.getsAt(start+2000, "g4")
		c.ack("g4")
		c.gets("g5")
	}
	runNamed(t, "running", func(w *world) { story(w, w.sleep) })
	acrossRestarts(t, story)
}

func TestGroupWaitsForItsRetry(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", w.graveyard(table{"x-retry-delay": 100, "x-delivery-limit": 1}))
		w.put("q", "a1 a2", group("a"))
		w.put("q", "b1", group("b"))
		c := w.consume("q", 1, nil)
		c.gets("a1")
		c.nack("a1")
		c.gets("b1")
		c.ack("b1")
		c.getsIn(100, "a1*")
		c.nack("a1")
		c.gets("a2")
		w.died("delivery_limit", "a1")
	})
}

func TestStuckGroupHoldsUpNoOther(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", nil)
		w.put("q", "stuck", group("busy"))
		c := w.consume("q", 2, nil)
		c.gets("stuck")
		bodies := w.flood("q", 3000, group("busy"))
		w.put("q", "other", group("quiet"))
		c.gets("other")
		c.ack("other stuck")
		equal(w, "the group", c.works(), bodies)
	})
}

func TestWaitingMembersExpireAndOverflow(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", w.graveyard(table{"x-max-length": 2, "x-message-ttl": 100}))
		c := w.consume("q", 0, nil)
		w.put("q", "g1 g2 g3 g4", group("g"))
		c.gets("g1")
		w.died("maxlen", "g2")
		w.sleep(101)
		w.counts("q", 0)
		w.died("expired", "g3 g4")
		w.put("q", "g5", group("g"))
		c.gets("")
		c.ack("g1")
		c.gets("g5")
	})
}

func TestPurgeLeavesAGroupBusy(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", nil)
		c := w.consume("q", 0, nil)
		w.put("q", "g1 g2 g3", group("g"))
		c.gets("g1")
		purged, err := w.QueuePurge("q", false)
		w.check(err)
		equal(w, "purged", purged, 2)
		w.put("q", "g4", group("g"))
		c.gets("")
		c.ack("g1")
		c.gets("g4")
	})
}

func TestDeadLettersStayInTheirGroup(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", w.graveyard(table{"x-message-ttl": 10}))
		w.put("q", "g1 g2 g3", group("g"))
		w.sleep(11)
		c := w.consume("dead", 0, nil)
		c.gets("g1")
		c.ack("g1")
		equal(w, "the rest", c.works(), "g2 g3")
	})
}

func TestGroupWithPendingKeys(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", onePending)
		c := w.consume("q", 0, nil)
		w.put("q", "running next twin", group("g"), pending("g"))
		c.gets("running")
		c.ack("running")
		equal(w, "the rest", c.works(), "next")
	})
}

func TestGroupsSurvive(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("q", table{"x-retry-delay": minute})
		w.put("q", "a1 a2", group("a"))
		w.put("q", "b1", group("b"))
		w.check(w.Take("q").Nack(false, true))
		due := now() + minute
		w.Take("q")
		w.sleep(ackSync)
		down(0)
		w.put("q", "b2", group("b"))
		c := w.consume("q", 0, nil)
		c.gets("b1*")
		c.getsAt(due, "a1*")
		c.ack("b1")
		c.gets("b2")
	})
}
