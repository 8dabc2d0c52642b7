package messaging_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/internal/brokertest"
)

const deadLettering = `{"arguments": {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "q"}}`

func TestReceiveAndSettle(t *testing.T) {
	_, c := start(t, warren.Config{})
	c.do("POST /queues/q/receive", "").is(200, `{"messages":[]}`)
	c.send("q", "a", "b", "c", "d", "e")
	first := c.receive("q", "max=2")
	equal(t, "first", bodies(first), []string{"a", "b"})
	c.counts("q", 3, 2, 0)

	next := decode[api.Received](c.do("POST /queues/q/receive?max=9", toJSON(api.ReceiveRequest{Ack: append(leases(first...), "stale")})), 200)
	equal(t, "next", bodies(next.Messages), []string{"c", "d", "e"})
	equal(t, "unknown", next.Unknown, []string{"stale"})
	held := leases(next.Messages...)

	c.declare("other", deadLettering)
	equal(t, "on another queue", c.settle("other", api.SettleRequest{Ack: held}).Unknown, held)
	equal(t, "settled", c.settle("q", api.SettleRequest{Ack: leases(first[0]), Reject: held[:1], Retry: []api.Retry{{Lease: held[1]}}, Release: held[2:]}),
		api.Settled{Unknown: leases(first[0]), Discarded: held[:1]})
	again := c.receive("q", "max=9")
	equal(t, "again", bodies(again), []string{"d", "e"})
	equal(t, "attempt", again[0].Attempt, 2)
	c.ack("q", again...)

	c.send("other", "dead")
	equal(t, "dead-lettered", c.settle("other", api.SettleRequest{Reject: leases(c.one("other", ""))}), api.Settled{})
	equal(t, "dead letter", *c.one("q", "wait=10s").Body, "dead")
}

func TestLeasesRunOut(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.send("q", "a")
		first := r.one("q", "")
		equal(t, "while leased", bodies(r.receive("q", "wait=29s")), nil)
		second := r.one("q", "wait=2s&lease=10s")
		equal(t, "attempt", second.Attempt, 2)
		equal(t, "lapsed", r.settle("q", api.SettleRequest{Ack: leases(first)}).Unknown, leases(first))

		r.settle("q", api.SettleRequest{Extend: []api.Extension{{Lease: second.Lease, For: api.Duration(time.Minute)}}})
		equal(t, "while extended", bodies(r.receive("q", "wait=59s")), nil)
		r.settle("q", api.SettleRequest{Retry: []api.Retry{{Lease: second.Lease, Delay: new(api.Duration(20 * time.Second))}}})
		r.counts("q", 0, 0, 1)
		equal(t, "while it waits", bodies(r.receive("q", "wait=19s")), nil)
		equal(t, "attempt", r.one("q", "wait=2s").Attempt, 3)
	})
}

func TestWhatEndsAWaitingPoll(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		poll := func(ctx context.Context) <-chan response {
			defer synctest.Wait()
			return r.background(ctx, "POST /queues/q/receive?wait=60s&max=5")
		}
		ctx, hangUp := context.WithCancel(t.Context())
		gone := poll(ctx)
		hangUp()
		<-gone
		synctest.Wait()
		equal(t, "consumers", r.inspect("q").Consumers, 0)

		waiting := poll(t.Context())
		r.send("q", "a")
		synctest.Wait()
		equal(t, "answered with no time passing", len(waiting), 1)
		equal(t, "bodies", bodies(decode[api.Received](<-waiting, 200).Messages), []string{"a"})

		waiting = poll(t.Context())
		r.do("DELETE /queues/q", "").expect(204)
		(<-waiting).refused(404, "deleted")

		r.declare("q", "")
		waiting = poll(t.Context())
		stream := r.events("/exchanges/amq.topic/events")
		stream.block()
		r.messaging.Close()
		(<-waiting).refused(503, "stopping")
		stream.expect("end")
		r.do("GET /queues/q", "").refused(503, "stopping")
	})
}

// The deadlines for reading and writing must not cut a wait short.
func TestLongWaitsOnBothVersionsOfHTTP(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		second := &http.Transport{DialContext: r.dial, Protocols: new(http.Protocols)}
		second.Protocols.SetUnencryptedHTTP2(true)
		for _, c := range []client{r.client, newClient(t, second, "localhost")} {
			stream := c.events(news)
			r.do("POST /queues/q/messages?delay=59s", "late").expect(201)
			got := decode[api.Received](c.do("POST /queues/q/receive?wait=60s", `{"ack": ["stale"]}`), 200).Messages
			equal(t, "bodies", bodies(got), []string{"late"})
			c.ack("q", got...)
			r.announce("still open")
			stream.message("still open")
			stream.hangUp()
		}
	})
}

func TestAResponseThatIsNotReadGoesBack(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.send("q", strings.Repeat("x", 100_000))
		ask := func() *http.Response {
			resp, err := r.request(t.Context(), "POST /queues/q/receive?lease=12h", nil)
			check(t, err)
			r.counts("q", 0, 1, 0)
			return resp
		}
		check(t, ask().Body.Close())
		synctest.Wait()
		r.counts("q", 1, 0, 0)

		stalled := ask()
		time.Sleep(time.Minute)
		r.counts("q", 1, 0, 0)
		check(t, stalled.Body.Close())

		stalled = ask()
		r.messaging.Close() // it must not wait for this reader
		check(t, stalled.Body.Close())
	})
}

func TestAResponseIsBounded(t *testing.T) {
	_, c := start(t, warren.Config{})
	for range 6 {
		c.do("POST /queues/q/messages?persistent=false", strings.Repeat("x", 1<<20)).expect(201)
	}
	equal(t, "messages", strings.Count(c.do("POST /queues/q/receive?max=1000", "").body, `"lease"`), 4)
	c.counts("q", 2, 4, 0)
}

func TestCrashesLoseNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		token := r.token(`{"consume": ["q"]}`)
		var want []string
		for seed := range uint64(8) {
			want = append(want, fmt.Sprint(seed), "batch", "batch")
			r.send("q", fmt.Sprint(seed))
			r.flood(`"queue": "q"`, 2, "batch")
			held := r.one("q", "")
			r.crash(seed)
			equal(t, "leases", r.settle("q", api.SettleRequest{Ack: leases(held)}).Unknown, leases(held))
		}
		equal(t, "bodies", bodies(r.bearer(token).receive("q", "max=100")), want)

		r.fs.CrashAt(1)
		r.do("POST /queues/q/messages", "never synced").refused(503, "try again")
	})
}

func TestASettleThatWasAnsweredSurvivesACrash(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.send("q", "a", "b", "c", "d")
		held := leases(r.receive("q", "max=3")...)
		r.settle("q", api.SettleRequest{Ack: held[:1], Reject: held[1:2], Retry: []api.Retry{{Lease: held[2], Delay: new(api.Duration(time.Hour))}}})
		r.crash(1)
		r.counts("q", 1, 0, 1)
		r.do("POST /queues/q/receive", toJSON(api.ReceiveRequest{Ack: leases(r.one("q", ""))})).expect(200)
		r.crash(2)
		r.counts("q", 0, 0, 1)
	})
}

func TestAThousandPollsOnOneConnection(t *testing.T) {
	b, c := start(t, warren.Config{})
	socket, err := net.Dial("tcp", b.Addr("http"))
	check(t, err)
	defer func() { _ = socket.Close() }()
	conn, err := new(http2.Transport).NewClientConn(socket) //nolint:staticcheck // a client other than the server's own package
	check(t, err)
	c.http = &http.Client{Transport: conn}
	c.counts("q", 0, 0, 0)
	var polls []<-chan response
	for range 1000 {
		polls = append(polls, c.background(t.Context(), "POST /queues/q/receive?wait=60s"))
	}
	brokertest.Eventually(t, "1,000 consumers", func() bool { return c.inspect("q").Consumers == 1000 })
	c.flood(`"queue": "q"`, 1000, "work")
	var all []api.Message
	for _, poll := range polls {
		all = append(all, decode[api.Received](<-poll, 200).Messages...)
	}
	c.counts("q", 0, 1000, 0)
	c.ack("q", all...)
	c.counts("q", 0, 0, 0)
}

func TestStreams(t *testing.T) {
	_, c := start(t, warren.Config{})
	c.declare("log", `{"arguments": {"x-queue-type": "stream"}}`)
	c.send("log", "a", "b", "c")
	alone := c.receive("log", "offset=1&max=9")
	equal(t, "from an offset", bodies(alone), []string{"b", "c"})
	equal(t, "leases", leases(alone...), []string{"", ""})
	equal(t, "from a time", bodies(c.receive("log", "offset=2001-01-01T00:00:00Z&max=2")), []string{"a", "b"})

	c.ack("log", c.one("log", "group=g&offset=first"))
	equal(t, "the group goes on", bodies(c.receive("log", "group=g&max=9")), []string{"b", "c"})

	stream := c.events("/queues/log/events?offset=first")
	stream.message("a")
	c.with("Last-Event-ID", stream.lastID).events("/queues/log/events?offset=first").message("b")
	c.do("POST /queues/log/jobs", "").refused(400, "stream")
}

func TestBrowse(t *testing.T) {
	b, c := start(t, warren.Config{})
	c.do("GET /queues/q/messages", "").is(200, `{"messages":[]}`)
	c.send("q", "leased", "taken", "ready")
	c.do("POST /queues/q/messages?delay=1h", "later").expect(201)
	c.one("q", "")
	b.Channel().Take("q")

	var seen []string
	pages := 0
	for page := (api.Page{}); pages == 0 || page.Next != ""; pages++ {
		page = decode[api.Page](c.do("GET /queues/q/messages?limit=2&after="+page.Next, ""), 200)
		for _, m := range page.Messages {
			seen = append(seen, *m.Body+" "+m.State+m.Lease)
		}
	}
	equal(t, "seen", seen, []string{"leased unacked", "taken unacked", "ready ready", "later delayed"})
	equal(t, "pages", pages, 2)
	m := c.one("q", "")
	equal(t, "untouched", fmt.Sprint(*m.Body, m.Attempt, m.Redelivered), "ready1 false")
}

func TestRedrive(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.declare("work", deadLettering)
		r.declare("aside", "")
		r.send("q", "never died")
		r.send("work", "a", "b", "c")
		r.settle("work", api.SettleRequest{Reject: leases(r.receive("work", "max=3")...)})
		r.do("POST /queues/q/redrive", `{"limit": 1}`).is(200, `{"moved":1}`)
		r.do("POST /queues/q/redrive", "").is(200, `{"moved":2}`)
		r.do("POST /queues/q/redrive", `{"to": "aside"}`).is(200, `{"moved":1}`)
		r.crash(1)
		equal(t, "back", bodies(r.receive("work", "max=9")), []string{"a", "b", "c"})
		equal(t, "aside", bodies(r.receive("aside", "max=9")), []string{"never died"})
		r.counts("q", 0, 0, 0)
	})
}

func TestACrashDuringRedriveLosesNone(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.declare("to", "")
		r.flood(`"queue": "q"`, 1500, "moving")
		from, to := "q", "to"
		for step := range 8 {
			r.fs.CrashAt(step + 1)
			answer := r.do("POST /queues/"+from+"/redrive", `{"to": "`+to+`"}`)
			r.crash(uint64(step))
			equal(t, "messages", r.inspect("q").Ready+r.inspect("to").Ready, 1500)
			if answer.status == 200 {
				r.counts(from, 0, 0, 0)
				from, to = to, from
			}
		}
	})
}

func TestSingleActiveConsumerKeepsPollsInOrder(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.declare("ordered", `{"arguments": {"x-single-active-consumer": true}}`)
		r.send("ordered", "a", "b")
		first := r.one("ordered", "")
		equal(t, "messages while a lease is open", len(r.receive("ordered", "")), 0)
		r.ack("ordered", first)
		equal(t, "the next", bodies(r.receive("ordered", "")), []string{"b"})
	})
}
