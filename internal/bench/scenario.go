package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// scenario is a load and the way to run it.
type scenario struct {
	name      string
	run       func(*trial) error
	scheme    string // of the URL that it needs beside AMQP's
	about     string // what its definition says beyond the fields below
	plain     bool   // it takes no features
	once      bool   // a second run would not measure the same thing
	noCeiling bool   // the relay stores nothing, and has no process of its own

	clustered   bool // it needs three nodes or more
	viaFollower bool // the load connects to the second

	// A lane is a publisher with queues and consumers of its own. Behind an exchange each queue
	// gets every message and has its own consumer; otherwise the publisher rotates over the
	// queues, and one consumer serves them all.
	lanes, queues int
	exchange      string // its type, or "" for the default exchange
	bindings      int    // of a topic exchange
	queueType     string
	persistent    bool // messages, in durable queues
	fillOnly      bool // leave the backlog on the broker
	features      features

	size        int
	count       int // 0 publishes for a duration
	ahead       int
	prefetch    int // 0 is auto-ack
	unconfirmed int // 0 is no confirms
	rate        int // 0 is as fast as the broker goes
	connections int // that are open at a time
	batch       int // messages in a request
}

const (
	classic = "classic"
	quorum  = "quorum"

	// The distance a publisher may lead by: a few milliseconds of the fastest broker's work, so
	// that it never runs dry, and little enough that a slower one is not measured on a backlog.
	aheadDeliveries = 20_000
	aheadBytes      = 8 << 20
)

// scenarios run in this order. Idle is first, before others leave garbage or free memory behind,
// and backlog last, as brokers go on cleaning up after it.
var scenarios = []scenario{
	{name: "idle", run: (*trial).idle, once: true, noCeiling: true, connections: 5000},
	{name: "transient", run: (*trial).flow, size: 16},
	{name: "acked", run: (*trial).flow, size: 1024, prefetch: 500},
	{name: "durable", run: (*trial).flow, size: 1024, prefetch: 500, persistent: true, unconfirmed: 500, queueType: quorum},
	{name: "sync", run: (*trial).flow, size: 1024, prefetch: 500, persistent: true, unconfirmed: 1, queueType: quorum},
	{name: "manyq", run: (*trial).flow, size: 1024, prefetch: 500, persistent: true, unconfirmed: 100, lanes: 20, queues: 5},
	{name: "fanout", run: (*trial).flow, size: 256, exchange: "fanout", queues: 20},
	{name: "topic", run: (*trial).flow, size: 256, exchange: "topic", bindings: 10_000},
	{name: "large", run: (*trial).flow, size: 1 << 20},
	{name: "latency", run: (*trial).flow, size: 256, rate: 10_000},
	{name: "churn", run: (*trial).churn, plain: true, size: 16, connections: 8, about: "workers that connect, publish once and close"},
	{name: "due", run: (*trial).due, plain: true, noCeiling: true, size: 256, persistent: true, unconfirmed: 500, rate: 130},
	{name: "stomp", run: (*trial).flow, scheme: schemeSTOMP, size: 1024, about: "STOMP at both ends"},
	{name: "stomp-ws", run: (*trial).flow, scheme: schemeWebSocket, size: 1024, about: "STOMP over WebSocket at both ends, a frame in each message"},
	{name: "poll", run: (*trial).poll, scheme: schemeHTTP, size: 256,
		about: "from the start of an HTTP publish to a waiting long poll's answer, transient and persistent in turn", persistent: true},
	{name: "http", run: (*trial).httpSingle, scheme: schemeHTTP, size: 1024, persistent: true, connections: 64,
		about: "connections that publish one a request; drained and checked afterwards"},
	{name: "http-batch", run: (*trial).httpBatch, scheme: schemeHTTP, size: 1024, persistent: true, connections: 5, batch: 100,
		about: "connections that publish and as many that receive and ack"},
	{name: "polls", run: (*trial).polls, scheme: schemeHTTP, once: true, size: 16, connections: 10_000,
		about: "long polls that wait, and then as many event streams, each checked with a message afterwards"},
	{name: "cluster", run: (*trial).flow, clustered: true, noCeiling: true, size: 1024, prefetch: 500, persistent: true, unconfirmed: 500,
		queueType: quorum, about: "on every node, with the load on the first"},
	{name: "cluster-follower", run: (*trial).flow, clustered: true, noCeiling: true, size: 1024, prefetch: 500, persistent: true, unconfirmed: 500,
		queueType: quorum, viaFollower: true, about: "on every node, declared on the first, with the load on the second"},
	{name: "overload", run: (*trial).overload, plain: true, noCeiling: true, size: 1024, prefetch: 500, persistent: true, rate: 1000, queues: 2,
		about: "one with paced traffic, timed from the scheduled send, and one that " + comma(flooders) + " publishers flood, beside " +
			comma(reconnectRate) + " reconnects a second"},
	{name: "backlog", run: (*trial).backlog, noCeiling: true, size: 256, count: 2_000_000, prefetch: 500, persistent: true, unconfirmed: 500},
}

func selectScenarios(o *Options) (selected []scenario, err error) {
	features, err := o.Features.parse()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
		if len(o.Scenarios) == 0 || slices.Contains(o.Scenarios, s.name) {
			selected = append(selected, s.with(o).withFeatures(features))
		}
	}
	for _, name := range o.Scenarios {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("unknown scenario %q: choose from %s", name, strings.Join(names, ", "))
		}
	}
	return selected, nil
}

// with applies the overrides that mean something to s, and fills in its defaults.
func (s scenario) with(o *Options) scenario {
	override := func(value *int, by int) {
		if *value != 0 && by != 0 {
			*value = by
		}
	}
	override(&s.size, o.Size)
	override(&s.prefetch, o.Prefetch)
	override(&s.rate, o.Rate)
	if s.name != "sync" {
		override(&s.unconfirmed, o.Unconfirmed)
	}
	if s.name == "idle" || s.name == "polls" {
		override(&s.connections, o.Connections)
	}
	if s.name == "idle" {
		return s
	}
	s.lanes, s.queues, s.queueType = cmp.Or(s.lanes, 1), cmp.Or(s.queues, 1), cmp.Or(s.queueType, classic)
	s.count, s.fillOnly = cmp.Or(o.Count, s.count), o.Keep
	if s.rate > 0 && s.count == 0 {
		s.count = max(1, int(o.Duration.Seconds()*float64(s.rate)))
	}
	if !slices.Contains([]string{"backlog", "churn", "due", "poll", "http", "polls"}, s.name) {
		copies := 1
		if s.exchange != "" {
			copies = s.queues
		}
		s.ahead = cmp.Or(o.Ahead, max(2, min(aheadDeliveries/copies, aheadBytes/s.size)/s.lanes))
	}
	return s
}

// withFeatures applies f to the scenarios that do nothing but publish and consume over AMQP.
func (s scenario) withFeatures(f features) scenario {
	if s.plain || s.scheme != "" {
		return s
	}
	s.features = f
	if v, ok := f.queueArgs.Get(queueTypeArg); ok {
		name, _ := v.Text()
		s.queueType = string(name)
	}
	return s
}

// definition says what was run, overrides included.
func (s scenario) definition() string {
	if s.name == "idle" {
		return comma(s.connections) + " connections with a channel each; growth of resident memory, measured once and first"
	}
	parts := []string{humanize.IBytes(uint64(s.size))}
	add := func(when bool, text string) {
		if when {
			parts = append(parts, text)
		}
	}
	add(s.persistent && s.name != "poll", "persistent")
	add(s.count > 0 && s.name != "polls", comma(s.count)+" messages")
	add(s.name == "latency", comma(s.rate)+" a second, timed from the scheduled send")
	add(s.name == "due", "published beforehand, "+comma(s.rate)+" due a second, timed from x-deliver-at")
	add(s.lanes*s.queues == 1, "a "+s.queueType+" queue")
	add(s.lanes*s.queues > 1, comma(s.lanes*s.queues)+" "+s.queueType+" queues")
	add(s.lanes > 1, comma(s.lanes)+" publishers and as many consumers")
	add(s.exchange == "fanout", "a consumer on each, counting deliveries")
	add(s.bindings > 0, comma(s.bindings)+" bindings with * and #, "+comma(keysPerBinding*s.bindings)+" keys")
	add(s.connections > 0, comma(s.connections)+" "+s.about)
	add(s.connections == 0 && s.about != "", s.about)
	add(s.batch > 0, comma(s.batch)+" a request")
	parts = append(parts, s.features.described...)
	add(s.unconfirmed > 0, comma(s.unconfirmed)+" unconfirmed")
	if s.fillOnly {
		return strings.Join(append(parts, "filled and left"), ", ")
	}
	add(s.prefetch > 0, "prefetch "+comma(s.prefetch)+" and an ack for each")
	add(s.prefetch == 0 && s.scheme != schemeHTTP, "auto-ack")
	add(s.ahead > 0, "at most "+comma(s.ahead)+" ahead")
	add(s.name == "backlog", "filled and then drained; rate is messages over the two times added")
	return strings.Join(parts, ", ")
}

func comma(n int) string { return humanize.Comma(int64(n)) }
