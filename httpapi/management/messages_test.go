package management_test

import (
	"bufio"
	"encoding/binary"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/management"
	"github.com/warrenmq/warren/transports"
)

func get(count, mode string) string {
	return `{"count": ` + count + `, "ackmode": "` + mode + `", "encoding": "auto"}`
}

func TestPublishAndGet(t *testing.T) {
	r := start(t, management.Options{})
	const (
		publish    = "POST exchanges/%2F/amq.default/publish"
		take       = "POST queues/%2F/q/get"
		properties = `{"content_type":"a/b","expiration":"60000","user_id":"guest","delivery_mode":2,"priority":3,"timestamp":5,"headers":{"n":1,"f":1.0,"l":["é"]}}`
	)
	payload := func(key, props, text, encoding string) string {
		return `{"routing_key": "` + key + `", "properties": ` + props + `, "payload": "` + text + `", "payload_encoding": "` + encoding + `"}`
	}
	r.play([]step{
		{"PUT queues/%2F/dead", "", 201, ""},
		{"PUT queues/%2F/q", `{"arguments": {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead", "x-max-length": 2, "x-overflow": "reject-publish"}}`, 201, ""},
		{take, get("1", "ack_requeue_true"), 200, `[]`},
		{publish, payload("q", properties, "aé", "string"), 200, `{"routed":true}`},
		{publish, payload("q", "{}", "/w==", "base64"), 200, `{"routed":true}`},
		{publish, payload("q", "{}", "", "string"), 400, "full"},
		{publish, payload("none", "{}", "", "string"), 200, `{"routed":false}`},
		{publish, payload("dead", "{}", "!", "base64"), 400, "base64"},
		{publish, payload("dead", `{"priority": 256}`, "", "string"), 400, "0 to 255"},
		{publish, payload("dead", `{"user_id": "other"}`, "", "string"), 400, "user_id"},
		{publish, `{"payload": ""}`, 400, "routing_key"},
		{"POST exchanges/%2F/none/publish", payload("q", "{}", "", "string"), 404, "none"},
		{"POST queues/%2F/none/get", get("1", "ack_requeue_true"), 404, "none"},
		{take, get("1", "ack"), 400, "ack_requeue_true"},

		{take, get(`"5"`, "ack_requeue_true"), 200, `[{"exchange":"","routing_key":"q","redelivered":false,"properties":` + properties +
			`,"payload_bytes":3,"payload":"aé","payload_encoding":"string","message_count":1},` +
			`{"exchange":"","routing_key":"q","redelivered":false,"properties":{},"payload_bytes":1,"payload":"/w==","payload_encoding":"base64","message_count":0}]`},
		{take, `{"count": 1, "ackmode": "reject_requeue_true", "encoding": "auto", "truncate": 2}`, 200, `"payload_bytes":3,"payload":"a","payload_encoding":"string"`},
		{take, `{"count": 1, "ackmode": "reject_requeue_false", "encoding": "base64"}`, 200, `"payload":"YcOp"`},
		{take, get("1", "ack_requeue_false"), 200, `"redelivered":true`},
		{"GET queues?columns=name,messages", "", 200, `[{"name":"dead","messages":1},{"name":"q","messages":0}]`},
	})
}

func TestWhatWasAnsweredSurvivesAPowerCut(t *testing.T) {
	r := start(t, management.Options{})
	for seed := range uint64(5) {
		r.do("PUT queues/%2F/q", `{"durable": true}`).is(201)
		r.crash(seed)
		r.send("q", "a")
		r.crash(seed)
		r.do("POST warren/adopt/%2F/q", framed(message.New("x", "k", message.Properties(nil).WithOctet(message.DeliveryMode, 2), []byte("b")))).is(204)
		r.crash(seed)
		r.shows("queues/%2F/q?columns=messages", `{"messages":2}`)
		r.do("POST queues/%2F/q/get", get("2", "ack_requeue_false")).is(200, `"payload":"a"`, `"exchange":"x","routing_key":"k"`)
		r.do("DELETE queues/%2F/q", "").is(204)
	}
}

// broken is a response whose client goes away after some bytes.
type broken struct {
	*httptest.ResponseRecorder
	room int
}

func (b *broken) Write(data []byte) (int, error) {
	if b.room -= len(data); b.room < 0 {
		return 0, errors.New("the client has gone")
	}
	return len(data), nil
}

func TestAGetWhoseAnswerFailsLosesNothing(t *testing.T) {
	r := start(t, management.Options{})
	// One counted attempt would be the end of them.
	r.do("PUT queues/%2F/q", `{"durable": true, "arguments": {"x-delivery-limit": 0}}`).is(201)
	long := strings.Repeat("x", 50_000)
	r.send("q", long, long, long, "last")
	for _, room := range []int{0, 120_000} {
		func() {
			defer func() { equal(t, "aborted", recover() == http.ErrAbortHandler, true) }()
			req := r.request("POST queues/%2F/q/get", get("10", "ack_requeue_false"))
			r.server.ServeHTTP(&broken{httptest.NewRecorder(), room}, req.WithContext(transports.WithPeer(t.Context(), transports.Peer{Remote: loopback})))
		}()
		r.shows("queues/%2F/q?columns=messages,messages_ready", `{"messages":4,"messages_ready":4}`)
	}
	got := decode[[]struct{ Payload string }](r.do("POST queues/%2F/q/get", get("10", "ack_requeue_false")))
	equal(t, "messages", got, []struct{ Payload string }{{long}, {long}, {long}, {"last"}})
	r.shows("queues/%2F/q?columns=messages", `{"messages":0}`)
}

func framed(messages ...message.Message) string {
	var data []byte
	for _, m := range messages {
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(m))), m...)
	}
	return string(data)
}

func TestAdoptTakesAllOrNone(t *testing.T) {
	r := start(t, management.Options{})
	good := message.New("x", "k", nil, []byte("body"))
	r.play([]step{
		{"POST warren/adopt/%2F/q", framed(good), 404, "q"},
		{"PUT queues/%2F/q", "", 201, ""},
		{"POST warren/adopt/%2F/q", framed(good, good)[:30], 400, "message 2 is cut short"},
		{"POST warren/adopt/%2F/q", framed(good, message.New("", "", message.Properties{0xff, 0xfc}, nil)), 400, "message 2"},
		{"POST warren/adopt/%2F/q", framed(good, good), 204, ""},
		{"GET queues/%2F/q?columns=messages", "", 200, `{"messages":2}`},
	})
}

func FuzzSplitMessages(f *testing.F) {
	f.Add([]byte(framed(message.New("x", "k", message.Properties(nil).WithHeaders(message.Table(nil).Append("a", message.Array())), []byte("b")))))
	f.Fuzz(func(t *testing.T, data []byte) {
		messages, _ := management.SplitMessages(data, 8)
		again, err := management.SplitMessages([]byte(framed(messages...)), 8)
		check(t, err)
		equal(t, "messages", again, messages)
	})
}

func TestTraceStreamsUntilTheServerCloses(t *testing.T) {
	r := start(t, management.Options{})
	r.do("PUT queues/%2F/q", "").is(201)
	r.do("PUT queues/%2F/other", "").is(201)
	res, err := r.http.Do(r.request("GET warren/trace/%2F?queue=q", ""))
	check(t, err)
	defer res.Body.Close()
	r.send("other", "unwanted")
	r.send("q", strings.Repeat("x", 2000))
	r.do("POST queues/%2F/q/get", get("1", "ack_requeue_false")).is(200)
	lines := bufio.NewScanner(res.Body)
	for _, event := range []string{"publish", "deliver"} {
		for lines.Scan() && lines.Text() == "" {
		}
		reply{t: t, status: 200, body: lines.Text()}.is(200, `"event":"`+event+`"`, `"queues":["q"]`, `"payload_bytes":2000,"payload":"`+strings.Repeat("x", 1024)+`"`)
	}
	r.server.Close()
	for lines.Scan() {
	}
	check(t, lines.Err())
	r.do("GET overview", "").is(503)
}
