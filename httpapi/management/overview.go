package management

import (
	"net/netip"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

type overviewForm struct {
	ManagementVersion string         `json:"management_version"`
	RabbitMQVersion   string         `json:"rabbitmq_version"`
	ProductName       string         `json:"product_name"`
	ProductVersion    string         `json:"product_version"`
	WarrenVersion     string         `json:"warren_version"`
	ErlangVersion     string         `json:"erlang_version"` // empty, for the clients that require the field
	ErlangFullVersion string         `json:"erlang_full_version"`
	ClusterName       string         `json:"cluster_name"`
	Node              string         `json:"node"`
	RatesMode         string         `json:"rates_mode"`
	DisableStats      bool           `json:"disable_stats"`
	DefaultQueueType  string         `json:"default_queue_type"`
	ExchangeTypes     []exchangeType `json:"exchange_types"`
	Listeners         []listenerForm `json:"listeners"`
	Contexts          []named        `json:"contexts"`

	Objects struct {
		Queues      int `json:"queues"`
		Exchanges   int `json:"exchanges"`
		Connections int `json:"connections"`
		Channels    int `json:"channels"`
		Consumers   int `json:"consumers"`
	} `json:"object_totals"`
	Churn struct {
		Opened         uint64 `json:"connection_created"`
		Closed         uint64 `json:"connection_closed"`
		ChannelsOpened uint64 `json:"channel_created"`
		ChannelsClosed uint64 `json:"channel_closed"`
		QueuesDeclared uint64 `json:"queue_declared"`
		QueuesCreated  uint64 `json:"queue_created"`
		QueuesDeleted  uint64 `json:"queue_deleted"`
	} `json:"churn_rates"`
	Lengths    lengths      `json:"queue_totals"`
	Stats      messageStats `json:"message_stats"`
	Unattended int          `json:"unattended_queues"`
	Alarms     []string     `json:"alarms"`
	Blocked    int          `json:"blocked_connections"`
}

type exchangeType struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Enabled     bool   `json:"enabled"`
}

func overview(c *call) error {
	o := overviewForm{
		ManagementVersion: rabbitjson.CompatibleVersion, RabbitMQVersion: rabbitjson.CompatibleVersion,
		ProductName: "warren", ProductVersion: c.options.Version, WarrenVersion: c.options.Version,
		ClusterName: c.clusterName(), Node: c.options.NodeName, RatesMode: "basic", DefaultQueueType: "classic",
		Listeners: c.listeners(), Contexts: []named{},
	}
	for _, kind := range rabbitjson.ExchangeKinds {
		o.ExchangeTypes = append(o.ExchangeTypes, exchangeType{kind, kind + " exchange", true})
	}
	var depth core.Depth
	var traffic core.Traffic
	var g growth
	for _, vhost := range visible(c, func(vhost string) []string { return []string{vhost} }) {
		t, more := c.totals(vhost)
		o.add(&t)
		traffic.Add(&t.Traffic)
		depth.Ready, depth.Unacked, depth.Delayed = depth.Ready+t.Ready, depth.Unacked+t.Unacked, depth.Delayed+t.Delayed
		g.all, g.unacked = g.all+more.all, g.unacked+more.unacked
	}
	o.Lengths, o.Stats = c.showLengths(depth, g), showStats(&traffic)
	h := c.broker.Health()
	// Connections are blocked only during an alarm, and listing them is not cheap.
	if o.Alarms = alarms(h.MemoryAlarm, h.DiskAlarm); len(o.Alarms) > 0 {
		o.Blocked = len(only(visible(c, c.broker.Connections), func(s core.ConnectionStatus) bool { return s.Blocked }))
	}
	return answer(c, o)
}

func (o *overviewForm) add(t *core.Totals) {
	o.Objects.Queues += t.Queues
	o.Objects.Exchanges += t.Exchanges
	o.Objects.Connections += t.Connections
	o.Objects.Channels += t.Channels
	o.Objects.Consumers += t.Consumers
	o.Churn.Opened += t.Opened
	o.Churn.Closed += t.Closed
	o.Churn.ChannelsOpened += t.ChannelsOpened
	o.Churn.ChannelsClosed += t.ChannelsClosed
	o.Churn.QueuesDeclared += t.QueuesDeclared
	o.Churn.QueuesCreated += t.QueuesCreated
	o.Churn.QueuesDeleted += t.QueuesDeleted
	o.Unattended += t.Unattended
}

func alarms(memory, disk bool) []string {
	list := []string{}
	if memory {
		list = append(list, "memory")
	}
	if disk {
		list = append(list, "disk")
	}
	return list
}

type listenerForm struct {
	Node     string `json:"node"`
	Protocol string `json:"protocol"`
	Address  string `json:"ip_address"`
	Port     int    `json:"port"`
	TLS      bool   `json:"tls"`
}

// protocolNames has RabbitMQ's name for a protocol, where that is another.
var protocolNames = map[string]string{
	"amqp091": "amqp", "amqp0-9-1": "amqp", "amqps": "amqp/ssl", "stomps": "stomp/ssl",
	"web-stomp": "http/web-stomp", "metrics": "http/prometheus", "prometheus": "http/prometheus",
}

func protocolName(name string) string {
	if other, ok := protocolNames[name]; ok {
		return other
	}
	return name
}

func (c *call) listeners() []listenerForm {
	list := make([]listenerForm, len(c.options.Listeners))
	for i, l := range c.options.Listeners {
		addr, _ := netip.ParseAddrPort(l.Addr) // it is one that has been bound
		secure := l.Protocol == "amqps" || l.Protocol == "stomps" || l.Protocol == "https" || l.Protocol == "quic"
		list[i] = listenerForm{c.options.NodeName, protocolName(l.Protocol), hostOf(addr), int(addr.Port()), secure}
	}
	return list
}
