package messaging

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
)

// survives wants an item to be refused, or to make a sound message that has a JSON form.
func survives(t *testing.T, item *api.PublishItem) {
	c := &call{server: &Server{options: Options{MaxNesting: 8}}}
	m, err := c.compose(item, item.BodyBase64)
	if err != nil {
		return
	}
	if _, err := m.Properties().Validate(8); err != nil {
		t.Fatal(err)
	}
	shown := present(m)
	if shown.ID != item.ID || shown.Exchange != item.Exchange || shown.ReplyTo != item.ReplyTo {
		t.Fatalf("sent %+v, got %+v", item, shown)
	}
	if data := appendJSON(nil, &shown); !json.Valid(data) {
		t.Fatalf("not JSON: %s", data)
	}
}

func FuzzQuery(f *testing.F) {
	f.Add("key=a.b&id=1&delay=1d2h&at=2030-01-02T03:04:05+01:00&priority=9&persistent=false&header.CC=a&header.CC=%ff&ttl=0s&vhost=%2F")
	f.Add("timestamp=9999-12-31T23:59:59-23:00&&=&header.=")
	r := handle(route{}, publishToExchange)
	f.Fuzz(func(t *testing.T, query string) {
		var p exchangeParams
		if (&call{route: r}).readQuery(query, reflect.ValueOf(&p).Elem()) != nil {
			return
		}
		if headers, err := p.Headers.table(); err == nil {
			survives(t, &api.PublishItem{Exchange: "x", Key: p.Key, Headers: api.Table(headers), PublishOptions: p.PublishOptions})
		}
	})
}

func FuzzJSONBody(f *testing.F) {
	f.Add([]byte(`{"messages": [{"queue": "q", "body": "a\n\ud83d\ude00", "ttl": "1s", "at": "2030-01-02T03:04:05Z", "headers": {"a": [1, 2.5, {"$base64": "/w=="}]}}]}`))
	f.Add([]byte(`{"messages": [{"at": "2030-01-02\03:04:05Z"}]}`))
	f.Add([]byte(`{"messages": [{"timestamp": "2030/01/02T03:04:05Z"}]}`))
	f.Add([]byte(`{"messages": [null, {"exchange": "x", "body_base64": "/w==", "priority": 1, "mandatory": false, "delay": null}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want api.PublishRequest
		if decodeJSON(data, &got, true) != nil || got.Messages == nil {
			return
		}
		if err := json.Unmarshal(data, &want); err != nil || len(got.Messages) != len(want.Messages) {
			t.Fatalf("took what encoding/json does not: %v", err)
		}
		for i := range got.Messages {
			if !reflect.DeepEqual(got.Messages[i].Body, want.Messages[i].Body) {
				t.Fatalf("got the body %q, want %q", *got.Messages[i].Body, *want.Messages[i].Body)
			}
			survives(t, &got.Messages[i])
		}
	})
}

// Whatever another protocol has published must have a JSON form.
func FuzzPresent(f *testing.F) {
	headers := message.Table(nil).Append("\xff", message.Array(message.Float64(1), message.Time(1<<63), message.Void()))
	f.Add([]byte(message.Properties(nil).WithHeaders(headers).WithTimestamp(1<<63).WithText(message.Expiration, "x")), []byte("\x00\r\n"))
	f.Fuzz(func(t *testing.T, encoded, body []byte) {
		props, err := message.Properties(encoded).Validate(64)
		if err != nil {
			return
		}
		var read api.Message
		if err := json.Unmarshal(appendJSON(nil, new(present(message.New("", "", props, body)))), &read); err != nil {
			t.Fatal(err)
		}
		if string(read.Bytes()) != string(body) {
			t.Fatalf("got %q, want %q", read.Bytes(), body)
		}
	})
}
