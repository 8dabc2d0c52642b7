package features

import "testing"

var quorum = table{"x-queue-type": "quorum"}

func TestQuorumQueuesAndStreamsAreDurableNamedAndShared(t *testing.T) {
	for _, kind := range []string{"quorum", "stream"} {
		runNamed(t, kind, func(w *world) {
			for _, c := range []struct {
				property, name                 string
				durable, autoDelete, exclusive bool
			}{
				{"non-durable", "q", false, false, false},
				{"auto-delete", "q", true, true, false},
				{"exclusive", "q", true, false, true},
				{"server-named", "", true, false, false},
			} {
				_, err := w.channel().QueueDeclare(c.name, c.durable, c.autoDelete, c.exclusive, false, table{"x-queue-type": kind})
				w.refused(err, 406, c.property)
			}
		})
	}
}

func TestOnlyClassicQueuesForgetTransientMessages(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		kept := map[string]string{"classic": "b", "quorum": "a b", "stream": "a b"}
		for kind := range kept {
			w.Queue(kind, table{"x-queue-type": kind})
			w.Bind(kind, "amq.fanout", "", nil)
		}
		w.send("amq.fanout", "", "a", transient)
		w.send("amq.fanout", "", "b")
		down(0)
		w.holds("classic", kept["classic"])
		w.holds("quorum", kept["quorum"])
		w.consume("stream", 0, from("first")).gets(kept["stream"])
	})
}

func TestDeliveryCount(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", quorum)
		w.put("q", "a")
		c := w.consume("q", 0, nil)
		equal(w, "first headers", c.gets("a")[0].Headers, nil)
		for i, giveBack := range []func(){
			func() { c.nack("a") },
			func() { c.reject("a") },
			c.recoverAll,
			func() { c.leave(); c = w.consume("q", 0, nil) },
		} {
			giveBack()
			equal(w, "headers", c.gets("a*")[0].Headers, table{"x-delivery-count": int64(i + 1)})
		}
	})
}

func TestPlainClassicQueueAddsNoHeader(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", nil)
		w.put("q", "a")
		w.check(w.Take("q").Nack(false, true))
		equal(w, "headers", w.holds("q", "a*")[0].Headers, nil)
	})
}

func TestDeliveryLimit(t *testing.T) {
	const plenty = 50
	limit := func(n int) table { return table{"x-delivery-limit": n} }
	dlx := deadLetterTo("dead")
	for name, c := range map[string]struct {
		args       table
		deliveries int
		dead       string
	}{
		"classic":                    {with(dlx, limit(2)), 3, "a"},
		"quorum":                     {with(quorum, dlx, limit(2)), 3, "a"},
		"zero":                       {with(quorum, dlx, limit(0)), 1, "a"},
		"no dead-letter exchange":    {limit(2), 3, ""},
		"none":                       {with(quorum, dlx, limit(-1)), plenty, ""},
		"quorum default":             {with(quorum, dlx), 21, "a"},
		"quorum default would drop":  {quorum, plenty, ""},
		"classic queues have no cap": {dlx, plenty, ""},
	} {
		runNamed(t, name, func(w *world) {
			w.Queue("dead", nil)
			w.Queue("q", c.args)
			w.put("q", "a")
			n := 0
			for ; n < plenty && w.Inspect("q").Messages > 0; n++ {
				w.check(w.Take("q").Nack(false, true))
			}
			equal(w, "deliveries", n, c.deliveries)
			w.died("delivery_limit", c.dead)
		})
	}
}

func TestLostChannelsCountTowardsTheLimit(t *testing.T) {
	onBothKinds(t, func(w *world, declare func(table)) {
		declare(w.graveyard(table{"x-delivery-limit": 1}))
		w.put("q", "poison")
		for _, want := range []string{"poison", "poison*", ""} {
			c := w.consume("q", 0, nil)
			c.gets(want)
			c.leave()
		}
		w.died("delivery_limit", "poison")
	})
}

func TestDeliveryCountSurvivesAndARestartAddsNothing(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("q", w.graveyard(table{"x-delivery-limit": 1}))
		w.put("q", "a")
		w.check(w.Take("q").Nack(false, true))
		w.Take("q")
		w.sleep(ackSync)
		down(0)
		d := w.Take("q")
		equal(w, "headers", d.Headers, table{"x-delivery-count": int64(1)})
		w.check(d.Nack(false, true))
		w.died("delivery_limit", "a")
	})
}

func TestRedeliveredFlagAfterARestart(t *testing.T) {
	story := func(w *world, down func(int64), want string) {
		w.Queue("q", nil)
		w.Queue("unread", nil)
		w.put("q", "a b")
		w.put("unread", "a")
		w.consume("q", 1, nil).gets("a")
		down(0)
		w.holds("q", want)
		w.holds("unread", "a")
	}
	runNamed(t, "restart", func(w *world) { story(w, w.restart, "a* b") })
	runNamed(t, "crash", func(w *world) { story(w, w.crash, "a* b*") })
}

func TestQuorumQueueTakesWhatAClassicOneDoes(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", with(quorum, table{"x-quorum-initial-group-size": 3}))
		_, err := w.channel().Consume("q", "", false, true, false, false, nil)
		w.check(err)
		_, err = w.channel().Consume("q", "", false, false, false, false, nil)
		w.refused(err, 403, "exclusive use")
		_, err = w.QueueDelete("q", false, true, false)
		w.check(err)
	})
}
