package management_test

import (
	"testing"

	"github.com/warrenmq/warren/httpapi/management"
)

const shop = `{
	"exchanges": [{"name": "in", "type": "topic", "arguments": {"alternate-exchange": "rest"}}, {"name": "on", "type": "fanout"}, {"name": "rest", "type": "fanout"}, {"name": "dlx"}],
	"queues": [{"name": "a", "arguments": {"x-dead-letter-exchange": "dlx"}}, {"name": "b"}, {"name": "dead"}, {"name": "lone"}],
	"bindings": [
		{"source": "in", "destination": "a", "routing_key": "a.*"}, {"source": "in", "destination": "a", "routing_key": "x"},
		{"source": "in", "destination": "on", "destination_type": "exchange", "routing_key": "b"},
		{"source": "on", "destination": "b"}, {"source": "dlx", "destination": "dead"}]}`

func TestMap(t *testing.T) {
	r := start(t, management.Options{})
	r.do("POST definitions", shop).is(204)
	const names = "warren/map/%2F?columns=exchanges.name,queues.name&"
	r.shows(names, `{"exchanges":[{"name":"dlx"},{"name":"in"},{"name":"on"},{"name":"rest"}],"queues":[{"name":"a"},{"name":"b"},{"name":"dead"},{"name":"lone"}]}`)
	r.shows(names+"focus=q:a", `{"exchanges":[{"name":"dlx"},{"name":"in"}],"queues":[{"name":"a"},{"name":"dead"}]}`)
	r.shows(names+"focus=e:on", `{"exchanges":[{"name":"on"},{"name":"in"}],"queues":[{"name":"b"}]}`)
	r.shows(names+"name=DEAD", `{"exchanges":[{"name":"dlx"}],"queues":[{"name":"dead"}]}`)
	r.shows("warren/map/%2F?columns=edges&focus=e:in", `{"edges":[`+
		`{"source":"in","destination":"a","destination_type":"queue","keys":["a.*","x"],"bindings":2,"rate":0.0},`+
		`{"source":"on","destination":"b","destination_type":"queue","keys":[""],"bindings":1,"rate":null},`+
		`{"source":"in","destination":"on","destination_type":"exchange","keys":["b"],"bindings":1,"rate":null}]}`)
	r.send("lone", "x")
	r.shows(names+"limit=1", `{"exchanges":[{"name":""}],"queues":[{"name":"lone"}]}`)
	r.do("GET warren/map/%2F?focus=q:none", "").is(404)
	r.do("GET warren/map/%2F?limit=301", "").is(400, "1 to 300")
}

func TestTheRoutingTesterPublishesNothing(t *testing.T) {
	r := start(t, management.Options{})
	r.do("POST definitions", shop).is(204)
	r.do("POST warren/route/%2F/in?columns=queues,hops.exchange,hops.matched.destination,hops.missed.routing_key", `{"routing_key": "b", "headers": {"h": 1}}`).is(200,
		`{"queues":["b"],"hops":[{"exchange":"in","matched":[{"destination":"on"}],"missed":[{"routing_key":"a.*"},{"routing_key":"x"}]},`)
	r.shows("overview?columns=queue_totals.messages", `{"queue_totals":{"messages":0}}`)
}
