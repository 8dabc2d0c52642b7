package management_test

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/internal/front"
	"github.com/warrenmq/warren/httpapi/management"
)

func TestListParameters(t *testing.T) {
	r := start(t, management.Options{})
	r.do("POST definitions", `{"queues": [{"name": "a.One", "arguments": {"x-max-length": 10}}, {"name": "b.two", "durable": false, "arguments": {"x-max-length": 9}}, {"name": "c"}]}`).is(204)
	r.send("c", "x")
	for query, want := range map[string]string{
		"name=ONE": "a.One", "name=.": "a.One b.two", "name=" + url.QueryEscape(`^[ab]\.o`) + "&use_regex=true": "a.One",
		"name=" + url.QueryEscape(`^(?!a)`) + "&use_regex=true": "b.two c", "name=one|two&use_regex=true": "a.One b.two", "name=(one)?c&use_regex=true": "c",
		"sort_reverse=true": "c b.two a.One", "sort=name&sort_reverse=true": "c b.two a.One", "sort=messages&sort_reverse=true": "c a.One b.two",
		"sort=durable": "b.two a.One c", "sort=arguments.x-max-length": "c b.two a.One", "sort=no.such.field": "a.One b.two c", "unattended=true": "c",
	} {
		var names []string
		for _, q := range decode[[]struct{ Name string }](r.do("GET queues?"+query, "")) {
			names = append(names, q.Name)
		}
		equal(t, query, strings.Join(names, " "), want)
	}
	r.shows("queues?page=2&page_size=1&name=.&columns=name,arguments.x-max-length,nothing",
		`{"page":2,"page_count":2,"page_size":1,"item_count":1,"filtered_count":2,"total_count":3,"items":[{"name":"b.two","arguments":{"x-max-length":9}}]}`)
	r.shows("queues?page=1&name=none&sort=name", `{"page":1,"page_count":0,"page_size":100,"item_count":0,"filtered_count":0,"total_count":3,"items":[]}`)
	for query, want := range map[string]string{
		"page=2": "page_out_of_range", "page=0": "page must be", "page=1&page_size=501": "1 to 500", "name=(&use_regex=true": "invalid pattern",
		"name=" + strings.Repeat("a", 1025): "limit of 1024", "use_regex=true&name=" + strings.Repeat(".{1000}", 5): "repeats too much",
		"columns=" + strings.Repeat("a", 4097): "limit of 4096", "a=%zz": "invalid query",
	} {
		r.do("GET queues?"+query, "").is(400, want)
	}
}

func TestSortingByArgumentsAndCounters(t *testing.T) {
	r := start(t, management.Options{})
	r.do("POST definitions", `{"queues": [{"name": "a", "arguments": {"n": 10.5}}, {"name": "b", "arguments": {"n": 2}}, {"name": "c", "arguments": {"n": 9.5}}]}`).is(204)
	r.shows("queues?sort=arguments.n&columns=name", `[{"name":"b"},{"name":"c"},{"name":"a"}]`)

	get := func(queue string, count int) {
		r.do("POST queues/%2F/"+queue+"/get", fmt.Sprintf(`{"count": %d, "ackmode": "ack_requeue_false", "encoding": "auto"}`, count)).is(200)
	}
	r.send("c", "1", "2", "3")
	r.send("b", "1", "2")
	get("c", 1)
	get("b", 2)
	get("a", 1)
	for counter, want := range map[string]string{"publish": "c", "get": "b", "deliver_get": "b", "ack": "b", "get_empty": "a"} {
		r.do("GET queues?page=1&page_size=1&columns=name&sort_reverse=true&sort=message_stats."+counter, "").is(200, `[{"name":"`+want+`"}]`)
	}
}

func TestSearchLooksBeyondTheName(t *testing.T) {
	r := start(t, management.Options{})
	r.user("alice", "/")
	r.do("PUT queues/%2F/orders", "").is(201)
	for user, tag := range map[string]string{"alice": "first", "guest": "second"} {
		conn, _, err := r.dial(user, user, "/")
		check(t, err)
		ch, err := conn.Channel()
		check(t, err)
		_, err = ch.Consume("orders", tag, false, false, false, false, nil)
		check(t, err)
	}
	for query, want := range map[string]int{
		"connections?search=ALIC": 1, "connections?name=alice": 0, "connections?search=127.0.0.1": 2, "connections?search=alice&name=nothing": 0,
		"connections?search=client+of+guest": 1, "channels?search=alice": 1, "consumers?search=second": 1, "consumers?name=second": 0,
		"consumers?search=orders": 2, "queues?search=ord": 1, "queues?search=x": 0, "shovels?search=x": 0,
	} {
		equal(t, query, len(decode[[]struct{}](r.do("GET "+query, ""))), want)
	}
}

func TestPagesAgreeWithAPlainSort(t *testing.T) {
	r := start(t, management.Options{})
	type queue struct {
		Name     string
		Messages int
	}
	random := rand.New(rand.NewPCG(1, 2))
	queues := make([]queue, 60)
	for i := range queues {
		queues[i] = queue{fmt.Sprintf("q%02d", i), random.IntN(4)}
		r.do("PUT queues/%2F/"+queues[i].Name, "").is(201)
		r.send(queues[i].Name, make([]string, queues[i].Messages)...)
	}
	for _, size := range []int{1, 7, 30, 60, 61} {
		for sign, reverse := range map[int]bool{1: false, -1: true} {
			var got []queue
			for page := 1; (page-1)*size < len(queues); page++ {
				got = append(got, decode[struct{ Items []queue }](r.do(fmt.Sprintf("GET queues?sort=messages&sort_reverse=%t&page=%d&page_size=%d", reverse, page, size), "")).Items...)
			}
			equal(t, "queues", got, slices.SortedStableFunc(slices.Values(queues), func(a, b queue) int { return sign * cmp.Compare(a.Messages, b.Messages) }))
		}
	}
}

// BenchmarkManyQueues has 100,000 queues on one exchange. Each has had traffic, and holds up to 3 messages.
func BenchmarkManyQueues(b *testing.B) {
	r := newRig(b, management.Options{})
	random := rand.New(rand.NewPCG(1, 2))
	var d core.Definitions
	for i := range 100_000 {
		name := fmt.Sprintf("orders.%x.%d", random.Uint32(), i)
		d.Queues = append(d.Queues, core.QueueDefinition{VHost: "/", QueueSpec: core.QueueSpec{Name: name}})
		d.Bindings = append(d.Bindings, core.Binding{VHost: "/", BindingSpec: core.BindingSpec{Source: "amq.direct", Destination: name, Key: name}})
	}
	_, err := r.broker.Import(d, core.ImportOptions{})
	check(b, err)
	id, err := r.broker.Login(core.Credentials{User: "guest", Password: "guest", From: loopback.Addr()})
	check(b, err)
	link, err := new(front.Request).Connect(r.broker, id, "/")
	check(b, err)
	for _, q := range d.Queues {
		for range 1 + random.IntN(3) {
			check(b, link.Session.Publish(message.New("amq.direct", q.Name, nil, nil), false))
		}
		link.Out.Flush()
	}
	link.Close()

	for _, path := range []string{
		"queues?page=1", "queues?page=1000", "queues?page=1&sort=name&sort_reverse=true", "queues?page=1&sort=messages&sort_reverse=true",
		"queues?page=500&sort=messages&sort_reverse=true", "queues?page=500&sort=name&sort_reverse=true",
		"queues?page=1&sort=message_stats.publish_details.rate&sort_reverse=true", "queues?page=1&name=77", "queues?page=1&name=Orders&sort=messages",
		"queues?page=1&use_regex=true&name=^orders.*77$", "queues?page=1&use_regex=true&name=[a-c][0-9]{3}[d-f]", "queues?page=1&unattended=true", "queues?page=1&sort=memory",
		"queues?page=1&sort=message_stats.ack", "exchanges/%2F/amq.direct/bindings/source?page=1", "exchanges/%2F/amq.default/bindings/source?page=1",
		"overview", "vhosts", "warren/map/%2F", "queues?columns=name,messages", "queues",
	} {
		b.Run(path, func(b *testing.B) {
			for b.Loop() {
				res, err := r.http.Do(r.request("GET "+path, ""))
				check(b, err)
				_, err = io.Copy(io.Discard, res.Body)
				check(b, cmp.Or(err, res.Body.Close()))
				equal(b, "status", res.StatusCode, 200)
			}
		})
	}
}
