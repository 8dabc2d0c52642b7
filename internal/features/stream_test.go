package features

import (
	"fmt"
	"testing"
	"time"
)

var stream = table{"x-queue-type": "stream"}

func from(offset any) table { return table{"x-stream-offset": offset} }

func TestStreamOffsets(t *testing.T) {
	story := func(w *world, down func(int64)) {
		w.Queue("s", stream)
		w.put("s", "a b")
		w.sleep(minute)
		middle := time.Now()
		w.put("s", "c")
		w.sleep(minute)
		w.put("s", "d")
		down(0)
		cases := []struct {
			args     table
			old, new string
		}{
			{nil, "", "e f"},
			{from("next"), "", "e f"},
			{from("first"), "a b c d", "e f"},
			{from("last"), "d", "e f"},
			{from(int8(0)), "a b c d", "e f"},
			{from(int64(2)), "c d", "e f"},
			{from("2"), "c d", "e f"},
			{from(5), "", "f"},
			{from(int64(1<<63 - 1)), "", ""},
			{from(middle), "c d", "e f"},
			{from(middle.Add(time.Hour)), "", "e f"},
			{from("90s"), "c d", "e f"},
			{from("1Y"), "a b c d", "e f"},
		}
		var readers []*consumer
		for _, c := range cases {
			readers = append(readers, w.consume("s", 10, c.args))
			equal(w, "old messages from "+fmt.Sprint(c.args), spell(readers[len(readers)-1].arrived()), c.old)
		}
		equal(w, "consumers", w.Inspect("s").Consumers, len(cases))
		w.put("s", "e f") // and every idle reader wakes
		for i, c := range cases {
			equal(w, "new messages from "+fmt.Sprint(c.args), spell(readers[i].arrived()), c.new)
		}
	}
	runNamed(t, "running", func(w *world) { story(w, w.sleep) })
	acrossRestarts(t, story)
}

func TestStreamDeliveryCarriesItsOffsetAndAllHeaders(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("s", stream)
		w.put("s", "a", header("list", []any{"x"}), header("nested", table{"k": true}))
		w.put("s", "b", header("x-stream-offset", "forged"))
		all := w.consume("s", 0, from("first")).gets("a b")
		equal(w, "headers", all[0].Headers, table{"x-stream-offset": int64(0), "list": []any{"x"}, "nested": table{"k": true}})
		equal(w, "headers", all[1].Headers, table{"x-stream-offset": int64(1)})
	})
}

func TestSettlingOnAStreamOnlyGivesCredit(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("s", w.graveyard(stream))
		w.put("s", "a b c d", group("g"))
		c := w.consume("s", 1, from("first"))
		c.gets("a")
		c.ack("a")
		c.gets("b")
		c.nack("b")
		c.gets("c")
		c.discard("c")
		c.gets("d")
		c.leave()
		w.counts("s", 4)
		w.counts("dead", 0)
		w.consume("s", 0, from("first")).gets("a b c d")
	})
}

func TestStreamAllowsNoAckButNotGetOrPurge(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("s", stream)
		bodies := w.flood("s", 3000)
		c := w.consume("s", 0, nil)
		var err error
		c.deliveries, err = c.Consume("s", "", true, false, false, false, from("first"))
		w.check(err)
		c.gets(bodies)
		_, _, err = w.channel().Get("s", false)
		w.refused(err, 540, "basic.get")
		_, err = w.channel().QueuePurge("s", false)
		w.refused(err, 540, "purge")
	})
}

func TestStreamRetentionBySize(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("s", with(stream, table{"x-max-length-bytes": 3, "x-stream-max-segment-size-bytes": 1 << 20}))
		w.put("s", "a b c d")
		down(0)
		w.put("s", "e")
		w.counts("s", 3)
		equal(w, "headers", w.consume("s", 0, from(0)).gets("c d e")[0].Headers, from(int64(2)))
	})
}

func TestStreamRetentionByAge(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("s", with(stream, table{"x-max-age": "7D"}))
		w.put("s", "a")
		down(day)
		w.put("s", "b")
		down(6*day - 1)
		w.counts("s", 2)
		w.sleep(2)
		w.consume("s", 0, from("first")).gets("b")
		down(day)
		w.counts("s", 0)
		w.sleep(ackSync)
		down(0)
		w.put("s", "c") // offsets go on even when all is gone
		equal(w, "headers", w.consume("s", 0, from("first")).gets("c")[0].Headers, from(int64(2)))
	})
}

func TestStreamWithDedupDelayAndDeadLetters(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("s", with(stream, window))
		w.Queue("q", deadLetterTo("s"))
		w.put("s", "late", after(100))
		w.put("s", "a twin", id("1"))
		w.put("q", "dead", transient)
		w.kill("q")
		for _, c := range []*consumer{w.consume("s", 0, from("first")), w.consume("s", 0, member("g"))} {
			c.gets("a dead")
			defer c.gets("late")
		}
		w.sleep(101)
	})
}

func member(name string) table { return table{"x-stream-group": name, "x-stream-offset": "first"} }

func TestEachStreamGroupSeesEveryMessageOnce(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("s", stream)
		one, two, other := w.consume("s", 1, member("g")), w.consume("s", 1, member("g")), w.consume("s", 0, member("other"))
		w.put("s", "a b c")
		one.gets("a")
		two.gets("b")
		other.gets("a b c")
		one.leave()
		two.ack("b")
		equal(w, "headers", two.gets("a*")[0].Headers, table{"x-stream-offset": int64(0), "x-delivery-count": int64(1)})
		two.ack("a")
		two.gets("c")
		w.counts("s", 3)
	})
}

func TestOffsetOnlyPlacesANewGroup(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("s", stream)
		w.put("s", "old")
		w.consume("s", 0, table{"x-stream-group": "g"}).leave()
		w.put("s", "new")
		down(0)
		w.consume("s", 0, member("g")).gets("new")
	})
}

func TestStreamGroupKeepsItsPositionAndUnackedMessages(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("s", stream)
		w.put("s", "a b c")
		c := w.consume("s", 0, member("g"))
		c.gets("a b c")
		c.ack("a c")
		w.sleep(ackSync)
		down(0)
		w.put("s", "d")
		w.consume("s", 0, member("g")).gets("b* d")
	})
}

func TestStreamGroupKeepsOrderPerKey(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("s", stream)
		w.put("s", "stuck", group("busy"))
		bodies := w.flood("s", 1500, group("busy"))
		w.put("s", "other", group("quiet"))
		one := w.consume("s", 1, member("g"))
		one.gets("stuck")
		two := w.consume("s", 1, member("g"))
		two.gets("other")
		one.ack("stuck")
		equal(w, "the key's messages", one.works(), bodies)
	})
}

func TestStreamGroupRetriesAndDeadLetters(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("s", w.graveyard(with(stream, table{"x-retry-delay": 100, "x-delivery-limit": 1})))
		w.put("s", "a")
		c := w.consume("s", 0, member("g"))
		c.gets("a")
		c.nack("a")
		c.getsIn(100, "a*")
		c.nack("a")
		w.died("delivery_limit", "a")
		w.consume("s", 0, member("other")).gets("a")
	})
}

func TestSingleActiveConsumerPerStreamGroup(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("s", with(stream, singleActive))
		active, waiting, lone := w.consume("s", 1, member("g")), w.consume("s", 0, member("g")), w.consume("s", 0, nil)
		w.put("s", "a b")
		active.gets("a")
		waiting.gets("")
		lone.gets("a b")
		active.leave()
		waiting.gets("a* b")
	})
}

func TestRetentionSparesWhatAGroupHasTaken(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("s", with(stream, table{"x-max-length-bytes": 1}))
		c := w.consume("s", 0, member("g"))
		w.put("s", "a")
		c.gets("a")
		c.leave()
		w.put("s", "b c")
		down(0)
		w.consume("s", 0, member("g")).gets("a* c")
	})
}

func TestDeletingAStreamDeletesItsGroups(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("s", stream)
		w.put("s", "a b")
		w.consume("s", 0, member("g")).gets("a b")
		_, err := w.QueueDelete("s", false, false, false)
		w.check(err)
		w.Queue("s", stream)
		w.put("s", "c")
		down(0)
		w.consume("s", 0, member("g")).gets("c")
	})
}

func TestStreamIgnoresPriorityAndExpiration(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("s", stream)
		w.put("s", "a b", expiration("10"))
		w.put("s", "c", priority(9))
		w.sleep(second)
		equal(w, "what a lone reader gets", w.consume("s", 1, from("first")).works(), "a b c")
		equal(w, "what a group gets", w.consume("s", 1, member("g")).works(), "a b c")
	})
}

func TestExclusiveConsumerOfAStreamGroup(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("s", stream)
		w.consume("s", 0, member("g"))
		exclusive := func(args table) error {
			_, err := w.channel().Consume("s", "", false, true, false, false, args)
			return err
		}
		w.refused(exclusive(member("g")), 403, "exclusive use")
		w.check(exclusive(member("other")))
		w.check(exclusive(nil))
	})
}
