package messaging_test

import (
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/internal/brokertest"
)

func TestDeclare(t *testing.T) {
	b, c := start(t, warren.Config{})
	c.do("PUT /queues/q", "").is(200, `{"name":"q","ready":0,"unacked":0,"delayed":0,"consumers":0,"arguments":{}}`)
	c.do("PUT /queues/q", `{"arguments": {"x-max-length": 1}}`).refused(409, "x-max-length")
	c.do("PUT /exchanges/x", `{"type": "topic"}`).expect(201)
	c.do("PUT /exchanges/x", `{"type": "topic"}`).expect(200)
	c.do("PUT /exchanges/x", "").refused(409, "type")

	c.do("PUT /queues/b", `{"bindings": [{"exchange": "none"}]}`).refused(404, "none")
	c.do("GET /queues/b", "").refused(404, "'b'")
	c.declare("b", `{"arguments": {"x-max-length": 5}, "bindings": [{"exchange": "x", "key": "a.*"}]}`)
	c.do("POST /exchanges/x/messages?key=a.b", "routed").expect(201)
	c.do("GET /queues/b", "").is(200, `{"name":"b","ready":1,"unacked":0,"delayed":0,"consumers":0,"arguments":{"x-max-length":5}}`)

	c.do("DELETE /queues/b?if_empty=true", "").refused(409, "not empty")
	c.do("DELETE /exchanges/x?if_unused=true", "").refused(409, "in use")
	for range 2 {
		c.do("DELETE /queues/b", "").is(204, "")
		c.do("DELETE /exchanges/x", "").is(204, "")
	}
	c.do("POST /exchanges/x/messages", "").refused(404, "'x'")

	const odd = "a/b %2F?ü"
	c.declare(url.PathEscape(odd), "")
	c.send(url.PathEscape(odd), "odd")
	equal(t, "bodies", brokertest.Bodies(b.Channel().Drain(odd)), []string{"odd"})

	check(t, b.PutVHost("other"))
	check(t, b.SetPermissions("guest", "other", everything))
	c.do("GET /queues/q?vhost=other", "").refused(404, "other")
	c.declare("q?vhost=other", "")
	c.do("GET "+strings.TrimPrefix(c.do("POST /queues/q/jobs?vhost=other", "").header.Get("Location"), "/v1"), "").expect(200)
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	_, c := start(t, warren.Config{MaxMessageSize: 2000, MaxNesting: 3})
	long := strings.Repeat("n", 256)
	for _, test := range []struct {
		call, body string
		status     int
		text       string
	}{
		{"GET /nothing", "", 404, "openapi.json"},
		{"GET /queues/q/receive", "", 405, "POST"},
		{"GET /queues/q?vhost=none", "", 403, "none"},
		{"GET /queues/q?token=x", "", 400, `"token"`},
		{"PUT /queues/" + long, "", 400, "255"},
		{"PUT /queues/a%0Ab", "", 400, "line end"},
		{"PUT /queues/amq.mine", "", 403, "reserved"},
		{"PUT /queues/n", `{"argument": {}}`, 400, `"argument"`},
		{"PUT /queues/n", `{"Arguments": {}}`, 400, `"Arguments"`},
		{"PUT /queues/n", `{"arguments": {"x-max-length": "many"}}`, 400, "x-max-length"},
		{"PUT /queues/n", `{"arguments": {"a": [[[1]]]}}`, 400, "--max-nesting"},
		{"PUT /queues/n", `{"arguments": {"` + long + `": 1}}`, 400, "255"},
		{"PUT /queues/n", `{"arguments": ` + strings.Repeat("[", 1<<19), 400, "nested"},
		{"PUT /queues/n", `{"bindings": 3}`, 400, "bindings"},
		{"PUT /queues/n", `{} {}`, 400, "follows"},
		{"PUT /queues/n", `{`, 400, "JSON"},
		{"PUT /queues/n", strings.Repeat(" ", 1<<20+1), 413, "1 MiB"},
		{"PUT /exchanges/n", `{"type": "round"}`, 400, "round"},
		{"POST /queues/q/messages?dealy=1s", "", 400, `"dealy"`},
		{"POST /queues/q/messages?key=k", "", 400, `"key"`},
		{"POST /queues/q/messages?delay=5", "", 400, `"delay"`},
		{"POST /queues/q/messages?delay=-1s", "", 400, `"delay"`},
		{"POST /queues/q/messages?at=noon", "", 400, `"at"`},
		{"POST /queues/q/messages?priority=256", "", 400, `"priority"`},
		{"POST /queues/q/messages?persistent=perhaps", "", 400, `"persistent"`},
		{"POST /queues/q/messages?id=1&id=2", "", 400, "twice"},
		{"POST /queues/q/messages?id=100%", "", 400, "percent"},
		{"POST /queues/q/messages?id=" + long, "", 400, "255"},
		{"POST /queues/q/messages?header." + long + "=1", "", 400, "255"},
		{"POST /queues/q/messages?header.x-deliver-after=soon", "", 400, "x-deliver-after"},
		{"POST /queues/q/messages?user_id=ann", "", 400, "user_id"},
		{"POST /queues/q/messages", strings.Repeat("x", 2001), 413, "--max-message-size"},
		{"POST /queues/none/messages", "", 404, "'none'"},
		{"POST /queues/none/messages?mandatory=false", "", 404, "'none'"},
		{"POST /queues/none/jobs", "", 404, "'none'"},
		{"POST /queues/q/jobs?reply_to=me", "", 400, "reply_to"},
		{"POST /exchanges/amq.topic/messages?key=nobody", "", 422, "nobody"},
		{"POST /exchanges/amq.topic/messages?key=" + long, "", 400, "255"},
		{"POST /queues/q/receive?max=0", "", 400, "1 to 1000"},
		{"POST /queues/q/receive?max=1001", "", 400, "1 to 1000"},
		{"POST /queues/q/receive?wait=61s", "", 400, "60s"},
		{"POST /queues/q/receive?lease=13h", "", 400, "12h"},
		{"POST /queues/q/receive?lease=0s", "", 400, "1ms"},
		{"POST /queues/q/receive?group=g", "", 400, "stream"},
		{"POST /queues/none/receive", "", 404, "'none'"},
		{"POST /queues/q/settle", `{"nack": []}`, 400, `"nack"`},
		{"POST /queues/q/settle", `{"extend": [{"lease": "x"}]}`, 400, `"for"`},
		{"POST /queues/q/settle", `{"retry": [{"lease": "x", "delay": "soon"}]}`, 400, "soon"},
		{"GET /queues/none/events", "", 404, "'none'"},
		{"GET /exchanges/none/events", "", 404, "'none'"},
		{"GET /queues/q/messages?after=x", "", 400, `"after"`},
		{"POST /queues/q/redrive", `{"to": "none"}`, 404, "'none'"},
		{"POST /queues/q/redrive", `{"limit": -1}`, 400, `"limit"`},
		{"GET /jobs/none", "", 404, "'none'"},
		{"POST /tokens", `{"publish": [{"queue": "q"}]}`, 400, `"queue"`},
		{"POST /tokens", `{"publish": [""]}`, 400, "target"},
		{"PUT /webhooks/w", `{"queue": "q"}`, 400, `"url"`},
		{"PUT /webhooks/w", `{"queue": "q", "url": "x", "concurrency": -1}`, 400, `"concurrency"`},
		{"GET /webhooks/none", "", 404, "'none'"},
	} {
		c.do(test.call, test.body).refused(test.status, test.text)
	}
	unannounced := io.MultiReader(strings.NewReader(strings.Repeat("x", 2001)))
	c.try(t.Context(), "POST /queues/q/messages", unannounced).refused(413, "2000")
	c.counts("q", 0, 0, 0)
	c.do("GET /queues/n", "").expect(404)
}

func TestPublishAnswers(t *testing.T) {
	_, c := start(t, warren.Config{})
	c.do("POST /queues/q/messages?id=a", "").is(201, `{"id":"a","duplicate":false}`)
	c.do("POST /exchanges/amq.topic/messages?id=a&mandatory=false", "").is(200, `{"id":"a","duplicate":false,"routed":false}`)
	equal(t, "empty body", c.one("q", "").Body, new(""))

	c.declare("full", `{"arguments": {"x-max-length": 1, "x-overflow": "reject-publish"}}`)
	c.send("full", "first")
	retrying := c.with("Idempotency-Key", "k")
	refused := retrying.do("POST /queues/full/messages", "second")
	refused.refused(429, "full")
	equal(t, "Retry-After", refused.header.Get("Retry-After"), "1")
	c.do("POST /queues/full/jobs", "").refused(429, "full")
	c.ack("full", c.one("full", ""))
	retrying.do("POST /queues/full/messages", "second").expect(201)

	c.declare("once", `{"arguments": {"x-dedup-window": 60000}}`)
	c.do("POST /queues/once/messages?id=a", "").expect(201)
	c.do("POST /queues/once/messages?id=a", "").is(200, `{"id":"a","duplicate":true}`)

	brackets := strings.Repeat(`[{,"\`, 40_000)
	c.flood(`"queue": "q"`, 1, brackets)
	equal(t, "a body that only looks like deep JSON", *c.one("q", "").Body == brackets, true)

	large := strings.Repeat("0123456789", 300_000)
	c.try(t.Context(), "POST /queues/q/messages", io.MultiReader(strings.NewReader(large))).expect(201)
	equal(t, "a large body in chunks", *c.one("q", "").Body == large, true)
}

func TestPublishersAreHeldBackAndConsumersAreNot(t *testing.T) {
	_, c := start(t, warren.Config{MinFreeDisk: new(warren.Size(1 << 60))})
	refused := c.do("POST /queues/q/messages", "stored")
	refused.refused(503, "disk")
	equal(t, "Retry-After", refused.header.Get("Retry-After"), "1")
	c.do("POST /queues/q/messages?persistent=false", "transient").expect(201)
	c.ack("q", c.one("q", ""))
}

func TestBatch(t *testing.T) {
	_, c := start(t, warren.Config{MaxMessageSize: 10})
	good := `{"queue": "q", "body": "good"}`
	for item, text := range map[string]string{
		`{}`:                              "either",
		`{"queue": "q", "exchange": "x"}`: "either",
		`{"queue": "q", "key": "k"}`:      "key",
		`{"queue": "q", "body": "", "body_base64": "AA=="}`:     "both",
		`{"queue": "q", "body_base64": "!"}`:                    "base64",
		`{"queue": "q", "body": "` + "\xff" + `"}`:              "UTF-8",
		`{"queue": "q", "colour": 1}`:                           "colour",
		`{"queue": "q", "priority": 256}`:                       "priority",
		`{"queue": "q", "headers": {"CC": "one"}}`:              "messages[1]: invalid header 'CC'",
		`{"queue": "q", "headers": {"n": 9223372036854775808}}`: "64 bits",
	} {
		c.do("POST /publish", `{"messages": [`+good+`,`+item+`]}`).refused(400, text)
	}
	c.do("POST /publish", `{"messages": [`+good+`, {"queue": "q", "body": "eleven long"}]}`).refused(413, "messages[1]")
	c.do("POST /publish", `{"messages": [`+strings.Repeat(good+",", 1000)+good+`]}`).refused(413, "1000")
	c.do("POST /publish", `{"messages": [`+strings.Repeat("{},", 100_000)+`{}]}`).refused(413, "lists over")
	c.do("POST /publish", ``).refused(400, "messages")
	c.do("POST /publish", `{"messages": []}`).is(200, `{"results":[]}`)
	c.counts("q", 0, 0, 0)

	var got []string
	for _, r := range decode[api.PublishResults](c.do("POST /publish", `{"messages": [
		{"queue": "q", "id": "a", "body": "t\u00e9\n", "idempotency_key": "k"},
		{"queue": "none", "id": "b"},
		{"exchange": "amq.topic", "key": "k", "id": "c"},
		{"exchange": "amq.topic", "id": "d", "mandatory": false},
		{"queue": "q", "id": "e", "idempotency_key": "k"},
		{"queue": "q", "id": "f", "body_base64": "/wA="},
		{"queue": "q", "id": "g", "delay": "1h"}]}`), 200).Results {
		got = append(got, fmt.Sprint(r.Status, r.ID, r.Duplicate))
	}
	equal(t, "results", got, []string{"201afalse", "404bfalse", "422cfalse", "200dfalse", "200atrue", "201ffalse", "201gfalse"})
	equal(t, "bodies", bodies(c.receive("q", "max=10")), []string{"té\n", "\xff\x00"})
	c.counts("q", 0, 2, 1)
}

func TestTimesAndOrder(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		at := time.Now().Add(48 * time.Hour).In(time.FixedZone("", 3600)).Format(time.RFC3339)
		r.do("POST /queues/q/messages?at="+at, "at").expect(201)
		r.do("POST /queues/q/messages?delay=1d", "delay").expect(201)
		r.do("POST /queues/q/messages?ttl=1s", "ttl").expect(201)
		for _, want := range []string{"delay", "at"} {
			time.Sleep(24*time.Hour - time.Second)
			equal(t, "early", bodies(r.receive("q", "")), nil)
			m := r.one("q", "wait=1s500ms")
			equal(t, "due", *m.Body, want)
			r.ack("q", m)
		}
		for _, query := range []string{"group=a", "group=a", "group=b"} {
			r.do("POST /queues/q/messages?"+query, query).expect(201)
		}
		equal(t, "one of each group", bodies(r.receive("q", "max=3")), []string{"group=a", "group=b"})
	})
}

func TestIdempotencyKeys(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.declare("other", "")
		keyed := r.with("Idempotency-Key", "k")
		keyed.do("POST /queues/q/messages?id=first", "").expect(201)
		keyed.do("POST /queues/other/messages", "").expect(201)
		for range 2 {
			keyed.bearer(r.token(`{"publish": ["other"]}`)).do("POST /queues/other/messages", "").expect(201)
		}
		r.crash(1)
		time.Sleep(10*time.Minute - time.Second)
		keyed.do("POST /queues/q/messages?id=second", "").is(200, `{"id":"first","duplicate":true}`)
		r.counts("q", 1, 0, 0)
		time.Sleep(2 * time.Second)
		keyed.do("POST /queues/q/messages?id=third", "").expect(201)
		r.crash(2)
		keyed.do("POST /queues/q/messages", "").is(200, `{"id":"third","duplicate":true}`)

		// A key must not outlive its message.
		lost := r.with("Idempotency-Key", "transient")
		lost.do("POST /queues/q/messages?persistent=false", "").expect(201)
		r.crash(3)
		lost.do("POST /queues/q/messages?persistent=false", "").expect(201)
	})
}

func TestAKeyCoversAWholeBatch(t *testing.T) {
	_, c := start(t, warren.Config{})
	for range 2 {
		c.with("Idempotency-Key", "k").do("POST /publish", `{"messages": [{"queue": "q"}, {"queue": "q"}]}`).expect(200)
		c.counts("q", 2, 0, 0)
	}
}

func TestARefusedMessageIsInNoQueue(t *testing.T) {
	_, c := start(t, warren.Config{})
	c.do("PUT /queues/q", `{"bindings": [{"exchange": "amq.fanout"}]}`).expect(200)
	c.declare("full", `{"arguments": {"x-max-length": 1, "x-overflow": "reject-publish"}, "bindings": [{"exchange": "amq.fanout"}]}`)
	c.send("full", "first")
	c.do("POST /exchanges/amq.fanout/messages", "").refused(429, "full")
	c.ack("full", c.one("full", ""))
	c.do("POST /exchanges/amq.fanout/messages", "").expect(201)
	c.counts("q", 1, 0, 0)
}

func TestKeysAndJobsCannotBlockOtherPublishers(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.memoryLimit = 1 << 20
		r.crash(1)
		keyed := func(key int) response {
			return r.with("Idempotency-Key", fmt.Sprint(key)).do("POST /queues/q/messages", "")
		}
		key := 0
		for keyed(key).status == 201 {
			key++
		}
		keyed(key).refused(429, "idempotency keys")
		keyed(0).expect(200)
		for r.do("POST /queues/q/jobs", "").status == 202 {
		}
		r.do("POST /queues/q/jobs", "").refused(429, "jobs")
		r.send("q", "plain")
		time.Sleep(11 * time.Minute)
		keyed(key).expect(201)
	})
}

func TestConcurrentRetriesStoreOnce(t *testing.T) {
	_, c := start(t, warren.Config{})
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for key := range 20 {
				if r := c.with("Idempotency-Key", fmt.Sprint(key)).do("POST /queues/q/messages", ""); r.status/100 != 2 {
					t.Error(r.body)
				}
			}
		})
	}
	all.Wait()
	c.counts("q", 20, 0, 0)
}

func TestAStalledUploadIsDropped(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		conn, _ := r.dial(t.Context(), "", "")
		_, err := fmt.Fprintf(conn, "POST /v1/queues/q/messages HTTP/1.1\r\nHost: localhost\r\nAuthorization: %s\r\nContent-Length: 100\r\n\r\nhalf", r.header.Get("Authorization"))
		check(t, err)
		answer, _ := io.ReadAll(conn)
		equal(t, "answer", string(answer[:12]), "HTTP/1.1 408")
		r.counts("q", 0, 0, 0)
	})
}
