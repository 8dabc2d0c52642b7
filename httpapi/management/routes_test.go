package management_test

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/httpapi/management"
	"github.com/warrenmq/warren/internal/brokertest"
)

// step is a request, and the status and a part of the answer that it should get.
type step struct {
	line, body string
	status     int
	holds      string
}

func (c client) play(steps []step) {
	c.t.Helper()
	for _, s := range steps {
		c.do(s.line, s.body).is(s.status, s.holds)
	}
}

const notFound = `{"error":"Object Not Found","reason":"Not Found"}`

func TestQueuesAndExchanges(t *testing.T) {
	r := start(t, management.Options{MaxNesting: 2})
	r.play([]step{
		{"PUT queues/%2F/a%2Fb", `{"durable": "true", "arguments": {"x-max-length": 5}}`, 201, ""},
		{"PUT queues/%2f/a%2Fb/", `{"durable": true, "arguments": {"x-max-length": 5}}`, 204, ""},
		{"GET queues/%2F/a%2Fb", "", 200, `"arguments":{"x-max-length":5,"x-queue-type":"classic"}`},
		{"PUT queues/%2F/a%2Fb", `{}`, 400, `"error":"bad_request","reason":"inequivalent arg 'durable'`},
		{"PUT queues/%2F/q", "{\n\"durable\": tru}", 400, "line 2, column 15"},
		{"PUT queues/%2F/q", `{"durabel": true}`, 400, `did you mean \"durable\"`},
		{"PUT queues/%2F/q", `{"arguments": {"a": [[1]]}}`, 400, "--max-nesting"},
		{"PUT queues/%2F/" + strings.Repeat("q", 256), "", 400, "over the limit of 255"},
		{"PUT queues/%2F/a%0Ab", "", 400, "line end"},
		{"PUT queues/%2F/amq.q", "", 401, "not_authorised"},
		{"PUT queues/none/q", "", 404, notFound},
		{"PUT queues/%2F/%FF%00%22", `{"arguments": []}`, 201, ""},
		{"GET queues/%2F/%FF%00%22?columns=name,durable", "", 200, `{"name":"\ufffd\u0000\"","durable":false}`},
		{"GET definitions", "", 200, `{"name":{"$base64":"/wAi"},"vhost":"/",`},
		{"PUT queues/%2F/%2E%2E", "", 201, ""},
		{"GET queues/%2F/%2E%2E", "", 200, `"name":".."`},
		{"POST queues/%2F/q", "", 405, "use GET, PUT, DELETE"},
		{"GET nothing", "", 404, notFound},

		{"PUT exchanges/%2F/x", "", 201, ""},
		{"GET exchanges/%2F/x?columns=type,durable", "", 200, `{"type":"direct","durable":false}`},
		{"PUT exchanges/%2F/y", `{"type": "odd"}`, 400, "odd"},
		{"GET exchanges/%2F/amq.default", "", 200, `"name":""`},
		{"POST bindings/%2F/e/x/q/a%2Fb", "", 201, ""},
		{"DELETE exchanges/%2F/x?if-unused=true", "", 400, "in use"},
		{"DELETE exchanges/%2F/x?if-unused=yes", "", 400, "true or false"},
		{"DELETE exchanges/%2F/x", "", 204, ""},
		{"DELETE exchanges/%2F/x", "", 404, notFound},
		{"DELETE exchanges/%2F/amq.direct", "", 401, ""},

		{"POST exchanges/%2F//publish", `{"routing_key": "a/b", "properties": [], "payload": "x", "payload_encoding": "string"}`, 200, `{"routed":true}`},
		{"DELETE queues/%2F/a%2Fb?if-empty=true", "", 400, "not empty"},
		{"DELETE queues/%2F/a%2Fb/contents", "", 204, ""},
		{"DELETE queues/%2F/a%2Fb?if-empty=true", "", 204, ""},
		{"DELETE queues/%2F/a%2Fb", "", 404, notFound},
		{"DELETE queues/%2F/a%2Fb/contents", "", 404, notFound},
	})
}

func TestABindingIsFoundAtItsLocation(t *testing.T) {
	r := start(t, management.Options{})
	r.do("PUT queues/%2F/a%20b", "").is(201)
	const base = "bindings/%2F/e/amq.topic/q/"
	var locations []string
	for _, body := range []string{
		``, `{"routing_key": "~"}`, `{"routing_key": "a b/~_.#*"}`, `{"routing_key": "é%2F+"}`, `{"arguments": {"a": 1}}`, `{"arguments": {"a": "1"}}`,
	} {
		locations = append(locations, r.do("POST "+base+"a%20b", body).is(201).header.Get("Location"))
	}
	equal(t, "as RabbitMQ's", locations[2], "a%20b/a%2Bb%252F%257E_.%2523%252A")
	for i, location := range locations {
		equal(t, "bindings", len(decode[[]struct{}](r.do("GET queues/%2F/a%20b/bindings", ""))), 1+len(locations)-i)
		key := decode[struct {
			Key string `json:"properties_key"`
		}](r.do("GET "+base+location, "")).Key
		r.do("DELETE "+base+"a%20b/"+url.PathEscape(key), "").is(204)
		r.do("DELETE "+base+location, "").is(404)
	}
	r.do("POST "+base+"a%20b", `{"routing_key": "a.#"}`).is(201)
	r.do("DELETE "+base+"a%20b/a.%23", "").is(204)
	r.shows("bindings", `[{"source":"","vhost":"/","destination":"a b","destination_type":"queue","routing_key":"a b","arguments":{},"properties_key":"a+b"}]`)
}

func TestUsersVHostsAndPolicies(t *testing.T) {
	changes := 0
	r := start(t, management.Options{Changed: func() { changes++ }})
	r.play([]step{
		{"PUT vhosts/v", `{"description": "d", "tags": "a, b", "default_queue_type": "quorum", "tracing": true}`, 201, ""},
		{"GET permissions/v/guest", "", 200, `"configure":".*"`},
		{"PUT vhosts/v", `{"tags": ["c"]}`, 204, ""},
		{"GET vhosts/v?columns=tags,default_queue_type,tracing", "", 200, `{"tags":["c"],"default_queue_type":"quorum","tracing":true}`},
		{"PUT vhost-limits/v/max-queues", `{"value": 1}`, 204, ""},
		{"PUT vhost-limits/v/max-things", `{"value": 1}`, 400, "max-queues"},
		{"PUT queues/v/q", `{"durable": true}`, 201, ""},
		{"PUT queues/v/q2", `{"durable": true}`, 400, "limit"},
		{"GET parameters/vhost-limits/v/limits", "", 200, `"value":{"max-queues":1}`},
		{"PUT vhost-limits/v/max-queues", `{"value": -1}`, 204, ""},
		{"GET vhost-limits", "", 200, `[]`},

		{"PUT policies/v/p", `{"pattern": "^q", "definition": {"delivery-limit": 3}}`, 201, ""},
		{"GET queues/v/q?columns=type,policy,effective_policy_definition", "", 200, `{"type":"quorum","policy":"p","effective_policy_definition":{"delivery-limit":3}}`},
		{"PUT policies/v/p", `{"pattern": "^q", "definition": {"ha-mode": "all"}}`, 400, "ha-mode"},
		{"PUT policies/v/p", `{"definition": {"max-length": 1}}`, 400, `\"pattern\" is missing`},
		{"DELETE policies/v/p", "", 204, ""},
		{"DELETE policies/v/p", "", 404, notFound},
		{"PUT operator-policies/v/p", "", 400, "no operator policies"},

		{"PUT users/u", `{"password": "p"}`, 400, `\"tags\" is missing`},
		{"PUT users/u", `{"password_hash": "AAAA", "tags": ""}`, 400, "36 bytes"},
		// RabbitMQ 4.2.5 made this hash of the password p.
		{"PUT users/u", `{"password_hash": "93GPUEIBgMX2JgowmoVRx1p9Ly96q8YxCCSZf8MjaQ40N5X9", "tags": "management"}`, 201, ""},
		{"GET users/without-permissions?columns=name,tags", "", 200, `[{"name":"u","tags":["management"]}]`},
		{"PUT permissions/v/nobody", patterns, 400, "nobody"},
		{"PUT permissions/none/u", patterns, 400, "none"},
		{"PUT permissions/v/u", `{"configure": "(", "write": "", "read": ""}`, 400, "configure"},
		{"PUT permissions/v/u", patterns, 201, ""},
		{"GET topic-permissions/v/u", "", 404, notFound},
		{"GET users/nobody/permissions", "", 404, notFound},
	})
	r.as("u", "p").shows("whoami", `{"name":"u","tags":["management"],"is_internal_user":true}`)
	before := changes
	r.do("POST users/bulk-delete", `{"users": ["u", "nobody"]}`).is(204)
	r.do("DELETE vhosts/v", "").is(204)
	equal(t, "changes", changes-before, 2)
	r.shows("users?columns=name", `[{"name":"guest"}]`)
}

func TestConnectionsChannelsAndConsumers(t *testing.T) {
	r := start(t, management.Options{})
	r.do("PUT queues/%2F/q", "").is(201)
	r.send("q", "a", "b", "c")
	conn, name, err := r.dial("guest", "guest", "/")
	check(t, err)
	ch, err := conn.Channel()
	check(t, err)
	check(t, ch.Qos(2, 0, false))
	deliveries, err := ch.Consume("q", "tag", false, true, false, false, nil)
	check(t, err)
	brokertest.ReceiveN(t, deliveries, 2)

	r.shows("queues/%2F/q?columns=messages,messages_ready,messages_unacknowledged,exclusive_consumer_tag,consumer_details.prefetch_count,message_stats.publish",
		`{"messages":3,"messages_ready":1,"messages_unacknowledged":2,"exclusive_consumer_tag":"tag","consumer_details":[{"prefetch_count":2}],"message_stats":{"publish":3}}`)
	r.shows("channels/"+url.PathEscape(name+" (1)")+"?columns=consumer_count,consumer_details.queue,connection_details.name",
		`{"consumer_count":1,"consumer_details":[{"queue":{"name":"q","vhost":"/"}}],"connection_details":{"name":"`+name+`"}}`)
	r.shows("connections/?columns=protocol,channels,ssl", `[{"protocol":"AMQP 0-9-1","channels":1,"ssl":false}]`)

	closed := conn.NotifyClose(make(chan *amqp091.Error, 1))
	r.with("X-Reason", "enough").do("DELETE connections/"+url.PathEscape(name), "").is(204)
	brokertest.Refused(t, brokertest.Receive(t, closed), 320, "enough")
}

func TestTheDefaultExchangesTopicPermissionGoesAlone(t *testing.T) {
	r := start(t, management.Options{})
	for _, exchange := range []string{"", "amq.default", "amq.topic"} {
		r.do("PUT topic-permissions/%2F/guest", `{"exchange": "`+exchange+`", "write": "a", "read": "b"}`).is(201)
	}
	for _, left := range []string{`[{"exchange":""},{"exchange":"amq.topic"}]`, `[{"exchange":"amq.topic"}]`} {
		r.do("DELETE topic-permissions/%2F/guest/amq.default", "").is(204)
		r.shows("topic-permissions?columns=exchange", left)
	}
}

func TestHealthChecks(t *testing.T) {
	r := start(t, management.Options{
		NodeName: "a", Listeners: []management.Listener{{Protocol: "amqp", Addr: "127.0.0.1:5672"}},
		CertificateExpiry: func() time.Time { return time.Now().AddDate(0, 0, 10) },
		Nodes: func(context.Context) []management.Node {
			return []management.Node{{Name: "a", Role: "leader"}, {Name: "b", Role: "follower", DiskAlarm: true, QuorumCritical: true, FDUsed: 9, FDTotal: 9}}
		},
	})
	r.play([]step{
		{"GET health/checks/alarms", "", 503, `"alarms":[{"node":"b","resource":"disk"}]`},
		{"GET health/checks/port-listener/5672", "", 200, `{"status":"ok","port":5672}`},
		{"GET health/checks/port-listener/1", "", 503, `"missing":1,"ports":[5672]`},
		{"GET health/checks/protocol-listener/amqp091,mqtt", "", 503, `"missing":["mqtt"]`},
		{"GET health/checks/certificate-expiration/1/weeks", "", 200, `{"status":"ok"}`},
		{"GET health/checks/certificate-expiration/1/months", "", 503, `"status":"failed"`},
	})
	for _, name := range []string{"local-alarms", "node-is-quorum-critical", "below-node-connection-limit"} {
		r.do("GET health/checks/"+name, "").is(200)
		r.with("Warren-Via", "b").do("GET health/checks/"+name, "").is(503)
	}
}

func TestAFailedBackupDoesNotLookWhole(t *testing.T) {
	bytes := make(chan int, 1)
	r := start(t, management.Options{Backup: func(w io.Writer) error {
		_, _ = w.Write(make([]byte, <-bytes))
		return errors.New("the disk has failed")
	}})
	bytes <- 10
	r.do("GET warren/backup", "").is(500)
	bytes <- 1 << 20
	res, err := r.http.Do(r.request("GET warren/backup", ""))
	check(t, err)
	defer res.Body.Close()
	if _, err := io.ReadAll(res.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("got %v, want a response that is cut short", err)
	}
}
