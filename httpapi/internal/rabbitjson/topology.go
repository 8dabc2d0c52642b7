package rabbitjson

import (
	"cmp"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
)

// CompatibleVersion is the RabbitMQ release whose forms these are.
const CompatibleVersion = "4.2.5"

// ExchangeKinds are the types of exchange that there are.
var ExchangeKinds = []string{"direct", "fanout", "headers", "topic", "x-consistent-hash", "x-delayed-message"}

// QueueTypeArg is the argument that holds a queue's type.
const QueueTypeArg = "x-queue-type"

// Queue is a queue's JSON form.
type Queue struct {
	Name       string    `json:"name"`
	VHost      string    `json:"vhost,omitempty"`
	Durable    bool      `json:"durable"`
	AutoDelete bool      `json:"auto_delete"`
	Arguments  api.Table `json:"arguments"`
}

// ShowQueue returns a queue's JSON form. Its arguments gain the type, so that it
// stays the same queue in a vhost with another default.
func ShowQueue(vhost string, q core.QueueSpec, kind string) Queue {
	if _, ok := q.Args.Get(QueueTypeArg); !ok {
		q.Args = q.Args.With(QueueTypeArg, message.String(kind))
	}
	return Queue{q.Name, vhost, q.Durable, q.AutoDelete, api.Table(q.Args)}
}

// ReadQueue reads a queue's settings. It is durable by default in a file, but not in a request.
func ReadQueue(o *Object, name string, durable bool) core.QueueSpec {
	return core.QueueSpec{Name: name, Durable: o.Bool("durable", durable), AutoDelete: o.Bool("auto_delete", false), Args: o.Table("arguments")}
}

// Exchange is an exchange's JSON form.
type Exchange struct {
	Name       string    `json:"name"`
	VHost      string    `json:"vhost,omitempty"`
	Type       string    `json:"type"`
	Durable    bool      `json:"durable"`
	AutoDelete bool      `json:"auto_delete"`
	Internal   bool      `json:"internal"`
	Arguments  api.Table `json:"arguments"`
}

// ShowExchange returns an exchange's JSON form.
func ShowExchange(vhost string, x core.ExchangeSpec) Exchange {
	return Exchange{x.Name, vhost, x.Kind, x.Durable, x.AutoDelete, x.Internal, api.Table(x.Args)}
}

// ReadExchange is ReadQueue for an exchange.
func ReadExchange(o *Object, name string, durable bool) core.ExchangeSpec {
	return core.ExchangeSpec{
		Name: name, Kind: cmp.Or(o.Word("type"), "direct"), Durable: o.Bool("durable", durable),
		AutoDelete: o.Bool("auto_delete", false), Internal: o.Bool("internal", false), Args: o.Table("arguments"),
	}
}

// Binding is a binding's JSON form.
type Binding struct {
	Source          string    `json:"source"`
	VHost           string    `json:"vhost,omitempty"`
	Destination     string    `json:"destination"`
	DestinationType string    `json:"destination_type"`
	RoutingKey      string    `json:"routing_key"`
	Arguments       api.Table `json:"arguments"`
}

// ShowBinding returns a binding's JSON form.
func ShowBinding(vhost string, b core.BindingSpec) Binding {
	return Binding{b.Source, vhost, b.Destination, DestinationType(b.ToExchange), b.Key, api.Table(b.Args)}
}

// DestinationType names what a binding leads to.
func DestinationType(toExchange bool) string {
	if toExchange {
		return "exchange"
	}
	return "queue"
}
