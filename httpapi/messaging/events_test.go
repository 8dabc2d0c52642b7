package messaging_test

import (
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/httpapi/api"
)

const news = "/exchanges/amq.topic/events?key=news.*"

func (c client) announce(bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.do("POST /exchanges/amq.topic/messages?key=news.today", body).expect(201)
	}
}

func TestQueueEvents(t *testing.T) {
	_, c := start(t, warren.Config{})
	stream := c.events("/queues/q/events?prefetch=2")
	c.send("q", "a", "b", "c")
	a := stream.message("a")
	stream.message("b")
	c.counts("q", 1, 2, 0)
	c.ack("q", a)
	last := stream.message("c")
	stream.hangUp()
	c.ack("q", last) // a lease outlives its stream

	stream = c.events("/queues/q/events")
	c.do("DELETE /queues/q", "").expect(204)
	stream.fails(404)
}

func TestTextCannotForgeAnEventOrAHeader(t *testing.T) {
	_, c := start(t, warren.Config{})
	const forged = "x\r\n\r\nevent: gap\nid: 9\ndata: {}\n\n\u2028Set-Cookie: a=b\r"
	e := url.QueryEscape(forged)
	c.do("PUT /queues/q", `{"bindings": [{"exchange": "amq.fanout"}]}`).expect(200)
	streams := []*stream{c.events("/queues/q/events"), c.events("/exchanges/amq.fanout/events")}
	answer := c.do("POST /exchanges/amq.fanout/messages?key="+e+"&id="+e+"&header."+e+"="+e+"&header.x-stream-offset="+e, forged).expect(201)
	equal(t, "cookie", answer.header.Get("Set-Cookie"), "")
	c.do("POST /exchanges/amq.fanout/messages", "next").expect(201)
	for _, stream := range streams {
		m := stream.message(forged)
		equal(t, "id and key", []string{m.ID, m.Key}, []string{forged, forged})
		stream.message("next")
	}
	equal(t, "event id", streams[0].lastID, "")
}

func TestSubscriptionResumes(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		resume := func(s *stream) *stream { return r.with("Last-Event-ID", s.lastID).events(news) }
		first := r.events(news)
		first.block()
		first.hangUp()
		r.announce("before any event", "unread")
		r.do("POST /exchanges/amq.topic/messages?key=sport.today", "").expect(422)
		time.Sleep(29 * time.Second)

		second := resume(first)
		second.message("before any event")
		r.announce("half open")
		third := resume(second) // the broker still takes the second for alive
		third.message("unread")
		third.message("half open")
		time.Sleep(31 * time.Second)
		r.announce("live")
		third.message("live")

		stranger := r.bearer(r.token(`{"consume": [{"exchange": "amq.topic", "key": "#"}]}`)).with("Last-Event-ID", third.lastID).events(news)
		stranger.expect("gap")
		stranger.hangUp()

		third.hangUp()
		time.Sleep(31 * time.Second)
		r.do("POST /exchanges/amq.topic/messages?key=news.today", "").expect(422) // no queue is left
		late := resume(third)
		late.expect("gap")
		r.announce("after the gap")
		late.message("after the gap")

		r.crash(1)
		resume(late).expect("gap")
	})
}

func TestSubscriptionsShareTheirMemoryForReplay(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.memoryLimit = 32 << 20
		r.crash(1)
		body := strings.Repeat("x", 64<<10)
		streams := []*stream{r.events(news), r.events(news), r.events(news), r.events(news)}
		var ids []string
		for range 24 {
			r.announce(body)
			for _, s := range streams {
				s.message(body)
			}
			ids = append(ids, streams[0].lastID)
		}
		if kept := r.broker.Health().MemoryCounted; kept < r.memoryLimit/64 || kept > r.memoryLimit/16 {
			t.Errorf("%d bytes are counted, want about a 32nd of %d", kept, r.memoryLimit)
		}
		r.with("Last-Event-ID", ids[22]).events(news).message(body)
		r.with("Last-Event-ID", ids[0]).events(news).expect("gap")
	})
}

func TestSubscriptionTakesSeveralKeysAndGroups(t *testing.T) {
	_, c := start(t, warren.Config{})
	stream := c.events("/exchanges/amq.direct/events?key=a&key=b")
	for _, key := range []string{"a", "b", "a"} {
		c.do("POST /exchanges/amq.direct/messages?group=g&key="+key, key).expect(201)
		equal(t, "lease", stream.message(key).Lease, "")
	}
}

func TestASlowSubscriberIsBoundedAndTold(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		const sent, target = 16_000, `"exchange": "amq.topic", "key": "news.today", "persistent": false`
		stream := r.events(news)
		stream.block()
		start := stream.lastID
		r.flood(target, sent, "old")
		r.announce("last")
		got, gaps := 0, 0
		for e := stream.next(); !strings.Contains(e.Data, `"last"`); e = stream.next() {
			if got++; e.Name != "" {
				equal(t, "event", e.Name, "gap")
				gaps++
			}
		}
		if gaps != 1 || got < 10_000 || got > 15_000 { // the backlog, and what was on its way out
			t.Fatalf("got %d of %d messages, with %d gaps", got, sent, gaps)
		}
		r.with("Last-Event-ID", start).events(news).expect("gap") // too much to replay
	})
}

func TestAStalledReaderIsCutOff(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.events("/queues/q/events?prefetch=1000&lease=12h")
		r.flood(`"queue": "q"`, 2000, strings.Repeat("x", 1000))
		synctest.Wait()
		if q := r.inspect("q"); q.Unacked > 500 {
			t.Fatalf("a reader that reads nothing holds %d messages", q.Unacked)
		}
		time.Sleep(31 * time.Second)
		r.counts("q", 2000, 0, 0)
		equal(t, "consumers", r.inspect("q").Consumers, 0)
	})
}

func TestAQuietStreamStaysOpen(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		stream := r.events("/queues/q/events")
		for range 5 {
			equal(t, "heartbeat", stream.block(), event{})
		}
		r.send("q", "a")
		equal(t, "attempt", stream.message("a").Attempt, 1)
		again := stream.message("a") // its lease has run out
		equal(t, "attempt", again.Attempt, 2)
		equal(t, "settled", r.settle("q", api.SettleRequest{Ack: leases(again)}), api.Settled{})
	})
}
