package amqp_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/amqp/wire"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

func TestRoutingByKey(t *testing.T) {
	ch := start(t).Channel()
	ch.Queue("q", nil)
	many := strings.Repeat("a.", 100)
	for _, c := range []struct {
		exchange, binding string
		match, miss       []string
	}{
		{"amq.direct", "a.*", []string{"a.*"}, []string{"a.b", "A.*", ""}},
		{"amq.direct", "", []string{""}, []string{"a"}},
		{"amq.fanout", "ignored", []string{"", "a"}, nil},
		{"amq.topic", "a.*.c.#", []string{"a.b.c", "a.b.c.d.e", "a..c"}, []string{"a.c", "a.b.b.c"}},
		{"amq.topic", "#", []string{"", "a", "a.b"}, nil},
		{"amq.topic", "*", []string{"a"}, []string{"", "a.b"}},
		{"amq.topic", "", []string{""}, []string{"a", "."}},
		{"amq.topic", "*.*", []string{".", "a.", "a.b"}, []string{"a", "a.b.c"}},
		{"amq.topic", "a*", []string{"a*"}, []string{"a", "ab"}},
		{"amq.topic", strings.Repeat("#.a.", 40) + "b", []string{many + "b"}, []string{many + "c"}},
	} {
		ch.Bind("q", c.exchange, c.binding, nil)
		for _, key := range slices.Concat(c.miss, c.match) {
			ch.Send(c.exchange, key, key)
			ch.Send("amq.match", key, "in another exchange")
		}
		bt.Equal(t, "keys that match "+c.binding, bt.Bodies(ch.Drain("q")), c.match)
		bt.Check(t, ch.QueueUnbind("q", c.binding, c.exchange, nil))
	}
}

func TestRoutingByHeaders(t *testing.T) {
	type fields = amqp091.Table
	ch := start(t).Channel()
	ch.Queue("q", nil)
	for name, c := range map[string]struct {
		binding     fields
		match, miss []fields
	}{
		"all by default":     {fields{"a": 1, "b": 2}, []fields{{"a": 1, "b": 2, "c": 3}}, []fields{nil, {"a": 1}, {"a": 1, "b": 3}}},
		"any":                {fields{"x-match": "any", "a": 1, "b": 2}, []fields{{"a": 1}, {"a": 0, "b": 2}}, []fields{nil, {"a": 2}}},
		"all of nothing":     {fields{"x-match": "all", "x-a": 1}, []fields{nil, {"x-a": 2}}, nil},
		"any of nothing":     {fields{"x-match": "any", "x-a": 1}, nil, []fields{nil, {"x-a": 1}}},
		"all-with-x":         {fields{"x-match": "all-with-x", "x-a": 1, "b": 2}, []fields{{"x-a": 1, "b": 2}}, []fields{{"b": 2}}},
		"any-with-x":         {fields{"x-match": "any-with-x", "x-a": 1, "b": 2}, []fields{{"x-a": 1}}, []fields{{"x-a": 2}}},
		"integer widths":     {fields{"a": int8(1)}, []fields{{"a": int64(1)}}, []fields{{"a": "1"}}},
		"void means present": {fields{"a": nil}, []fields{{"a": "anything"}}, []fields{{"b": 1}}},
		"nested table":       {fields{"a": fields{"b": 1, "c": 2}}, []fields{{"a": fields{"b": 1, "c": 2}}}, []fields{{"a": fields{"b": 1}}}},
	} {
		ch.Bind("q", "amq.headers", "ignored", c.binding)
		for _, headers := range slices.Concat(c.miss, c.match) {
			ch.SendMessage("amq.headers", "", amqp091.Publishing{Headers: headers})
		}
		bt.Equal(t, name+": messages routed", len(ch.Drain("q")), len(c.match))
		bt.Check(t, ch.QueueUnbind("q", "ignored", "amq.headers", c.binding))
	}
}

func TestBindingIsKeyAndArguments(t *testing.T) {
	ch := start(t).Channel()
	ch.Queue("q", nil)
	args := amqp091.Table{"a": 1, "b": 2}
	ch.Bind("q", "amq.direct", "k", nil)
	ch.Bind("q", "amq.direct", "k", nil)
	ch.Bind("q", "amq.direct", "k", args)
	ch.Send("amq.direct", "k", "once")
	bt.Check(t, ch.QueueUnbind("q", "k", "amq.direct", nil))
	ch.Send("amq.direct", "k", "by the other binding")
	bt.Check(t, ch.QueueUnbind("q", "k", "amq.direct", args))
	ch.Send("amq.direct", "k", "lost")
	holds(t, ch, "q", "once", "by the other binding")
}

func TestTopologyChangeTakesEffectWithinOneWrite(t *testing.T) {
	b := start(t)
	r := b.Raw()
	declare(r, 1, "q")
	r.OpenChannel(2)
	send := func(body string) []byte { return published(1, wire.BasicPublish{Exchange: "amq.fanout"}, nil, body) }
	r.SendBytes(
		send("too early"), bt.Frames(2, wire.QueueBind{Queue: "q", Exchange: "amq.fanout", NoWait: true}),
		send("bound"), bt.Frames(1, wire.QueueUnbind{Queue: "q", Exchange: "amq.fanout"}),
		send("too late"),
	)
	r.Expect(1, wire.QueueUnbindOk{})
	r.Sync(1)
	holds(t, b.Channel(), "q", "bound")
}

func TestConsistentHash(t *testing.T) {
	ch := start(t).Channel()
	ch.Exchange("x", "x-consistent-hash", nil)
	for _, queue := range []string{"a", "b"} {
		ch.Queue(queue, nil)
		ch.Bind(queue, "x", "10", nil)
	}
	var rounds [2][2][]string
	for i := range rounds {
		for _, key := range numbers(100) {
			ch.Send("x", key, key)
		}
		rounds[i] = [2][]string{bt.Bodies(ch.Drain("a")), bt.Bodies(ch.Drain("b"))}
	}
	if a, b := len(rounds[0][0]), len(rounds[0][1]); a == 0 || b == 0 || a+b != 100 {
		t.Errorf("100 keys were split into %d and %d", a, b)
	}
	bt.Equal(t, "the second round", rounds[1], rounds[0])
}

func TestExchangeToExchange(t *testing.T) {
	ch := start(t).Channel()
	ch.Exchange("a", "topic", nil)
	ch.Exchange("b", "fanout", nil)
	bt.Check(t, ch.ExchangeDeclare("internal", "direct", true, false, true, false, nil))
	for _, link := range [][3]string{{"a", "#", "a"}, {"a", "#", "b"}, {"b", "", "a"}, {"b", "", "internal"}, {"internal", "k", "b"}} {
		bt.Check(t, ch.ExchangeBind(link[2], link[1], link[0], false, nil))
	}
	ch.Queue("by-all-paths", nil)
	ch.Queue("deep", nil)
	for _, exchange := range []string{"a", "b", "internal"} {
		ch.Bind("by-all-paths", exchange, "k", nil)
	}
	ch.Bind("deep", "internal", "k", nil)

	ch.Send("a", "k", "1")
	ch.Send("a", "other", "2")
	d := ch.Take("deep")
	bt.Equal(t, "route", []string{d.Exchange, d.RoutingKey}, []string{"a", "k"})
	bt.Check(t, ch.ExchangeUnbind("b", "#", "a", false, nil))
	ch.Send("a", "k", "3")
	holds(t, ch, "by-all-paths", "1", "2", "3")
	holds(t, ch, "deep")
}

func TestAlternateExchanges(t *testing.T) {
	ch := start(t).Channel()
	for name, alternate := range map[string]string{"first": "second", "second": "amq.fanout", "ping": "pong", "pong": "ping", "orphan": "none"} {
		ch.Exchange(name, "direct", amqp091.Table{"alternate-exchange": alternate})
	}
	for queue, exchange := range map[string]string{"a": "first", "b": "second", "rest": "amq.fanout"} {
		ch.Queue(queue, nil)
		ch.Bind(queue, exchange, queue, nil)
	}
	returns := ch.NotifyReturn(make(chan amqp091.Return, 8))
	for _, route := range [][2]string{{"first", "a"}, {"first", "b"}, {"first", "c"}, {"ping", "loop"}, {"orphan", "missing"}} {
		bt.Check(t, ch.Publish(route[0], route[1], true, false, amqp091.Publishing{Body: []byte(route[1])}))
	}
	holds(t, ch, "a", "a")
	holds(t, ch, "b", "b")
	d := ch.Take("rest")
	bt.Equal(t, "route", []string{d.Exchange, d.RoutingKey}, []string{"first", "c"})
	holds(t, ch, "rest")
	bt.Equal(t, "returned", []string{bt.Receive(t, returns).RoutingKey, bt.Receive(t, returns).RoutingKey}, []string{"loop", "missing"})
}

func TestCCAndBCC(t *testing.T) {
	ch := start(t).Channel()
	queues := []string{"to", "cc", "bcc"}
	for _, queue := range queues {
		ch.Queue(queue, nil)
		ch.Bind(queue, "amq.direct", queue, nil)
		ch.Bind(queue, "amq.topic", queue+".#", nil)
	}
	cc := []any{"cc", "to", "nowhere", int32(5)}
	for _, exchange := range []string{"", "amq.direct", "amq.topic"} {
		ch.SendMessage(exchange, "to", amqp091.Publishing{Body: []byte("copied"), Headers: amqp091.Table{"CC": cc, "BCC": []any{"bcc", "cc"}, "other": "kept"}})
		ch.Send(exchange, "to", "not copied")
		for _, queue := range queues {
			d := ch.Take(queue)
			bt.Equal(t, "key and body", []string{d.RoutingKey, string(d.Body)}, []string{"to", "copied"})
			bt.Equal(t, "headers", d.Headers, amqp091.Table{"CC": cc, "other": "kept"})
		}
		holds(t, ch, "to", "not copied")
		holds(t, ch, "cc")
		holds(t, ch, "bcc")
	}
}
