package definitions

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

// resource is a queue or an exchange.
type resource struct {
	vhost, name string
	exchange    bool
}

const reservedPrefix = "amq."

// builtIn are the exchanges that every vhost has.
var builtIn = []string{"", "amq.direct", "amq.fanout", "amq.headers", "amq.match", "amq.topic", "amq.rabbitmq.trace"}

// drop leaves out a queue or an exchange, and later its bindings.
func (p *parser) drop(e *entry, r resource, reason string) {
	p.dropped[r] = e.name + " was skipped"
	p.skip(e.name, reason)
}

func (p *parser) exchange(e *entry) func() {
	x := core.ExchangeDefinition{VHost: p.vhostOf(e), ExchangeSpec: rabbitjson.ReadExchange(e.object, e.exchangeIn("name"), true)}
	e.call("exchange", x.Name, x.VHost)
	x.Args = reviveTimes(x.Args)
	kind := x.Kind
	if inner, ok := x.Args.Get("x-delayed-type"); ok && kind == "x-delayed-message" {
		kind = inner.String()
	}
	return func() {
		switch r := (resource{x.VHost, x.Name, true}); {
		case slices.Contains(builtIn, x.Name):
		case strings.HasPrefix(x.Name, reservedPrefix):
			p.drop(e, r, "warren has no such built-in exchange")
		case strings.HasPrefix(kind, "x-") && !slices.Contains(rabbitjson.ExchangeKinds, kind):
			p.drop(e, r, "warren has no exchanges of type "+kind)
		default:
			once(p, e, &p.result.Exchanges, x)
		}
	}
}

func (p *parser) queue(e *entry) func() {
	spec := rabbitjson.ReadQueue(e.object, e.nameIn("name"), true)
	q := core.QueueDefinition{VHost: p.vhostOf(e), QueueSpec: spec}
	e.call("queue", q.Name, q.VHost)
	q.Args = nil
	// Brokers write the type into each queue that they export.
	_, exported := spec.Args.Get(rabbitjson.QueueTypeArg)
	var idle []string
	for name, value := range reviveTimes(spec.Args).All() {
		arg := string(name)
		// An argument in another case does nothing. Whoever typed it meant it, but one that
		// did nothing at the last broker must not begin to drop messages.
		if lower := strings.ToLower(arg); core.IsQueueArg([]byte(lower)) && exported && lower != arg {
			idle = append(idle, arg)
		} else if core.IsQueueArg([]byte(lower)) {
			if _, twice := q.Args.Get(lower); twice {
				e.Fail(`"arguments" has the key %q twice`, lower)
			}
			arg = lower
		}
		q.Args = q.Args.Append(arg, typed(arg, value))
	}
	// Exports of 3.8 have the type beside the arguments.
	if _, ok := q.Args.Get(rabbitjson.QueueTypeArg); e.Filled("type") && !ok {
		q.Args = q.Args.Append(rabbitjson.QueueTypeArg, message.String(e.Word("type")))
	}
	exclusive := e.Bool("exclusive", false)
	return func() {
		switch r := (resource{q.VHost, q.Name, false}); {
		case exclusive:
			p.drop(e, r, "an exclusive queue lives only as long as its connection")
		case strings.HasPrefix(q.Name, reservedPrefix):
			p.drop(e, r, "a name that starts with amq. was made up by a broker, and cannot be declared")
		default:
			once(p, e, &p.result.Queues, q)
			for _, arg := range idle {
				p.skip("the effect of argument '"+arg+"' of "+e.name, "it is kept as it is, and only lower case has an effect")
			}
		}
	}
}

// takesText are the arguments that may be a number in a string. Theirs stays one,
// as a client that declares it so expects.
var takesText = []string{
	"x-consumer-timeout", "x-dedup-window", "x-delayed-retry-max", "x-delayed-retry-min", "x-retry-delay", "x-retry-max-delay", "x-retry-multiplier",
}

// typed turns a number or a boolean that was written as a string, or with a point, into what its argument takes.
func typed(arg string, v message.Value) message.Value {
	if f, ok := v.Float(); ok && f == math.Trunc(f) && math.Abs(f) <= rabbitjson.MaxInt && arg != "x-retry-multiplier" && core.IsQueueArg([]byte(arg)) {
		return message.Int64(int64(f))
	}
	if text, ok := v.Text(); ok && v.Kind == message.KindString && !slices.Contains(takesText, arg) {
		return core.QueueArgFromText(arg, string(text))
	}
	return v
}

func (p *parser) binding(e *entry) func() {
	b := core.Binding{VHost: p.vhostOf(e), BindingSpec: core.BindingSpec{
		Source: e.exchangeIn("source"), Destination: e.nameIn("destination"), Key: e.Name("routing_key"), Args: reviveTimes(e.Table("arguments")),
	}}
	switch kind := e.Word("destination_type"); kind {
	case "", "queue", "q":
	case "exchange", "e":
		b.ToExchange = true
	default:
		e.Fail(`"destination_type" must be queue or exchange, not %q`, kind)
	}
	if b.Destination != "" {
		e.name = fmt.Sprintf("binding of exchange '%s' to %s '%s' with key '%s' in vhost '%s'",
			b.Source, rabbitjson.DestinationType(b.ToExchange), b.Destination, b.Key, b.VHost)
	}
	return func() {
		identity := fmt.Sprintf("%q %q %q %t %q %s", b.VHost, b.Source, b.Destination, b.ToExchange, b.Key, b.Args.Canonical())
		_, twice := p.seen[identity]
		switch reason := p.lacks(b); {
		case b.Source == "" && !b.ToExchange && b.Key == b.Destination: // every queue has it
		case reason != "":
			p.skip(e.name, reason)
		case twice:
			p.skip(e.name, takenOnce)
		default:
			p.seen[identity] = len(p.result.Bindings)
			p.result.Bindings = append(p.result.Bindings, b)
		}
	}
}

// lacks says which end of a binding will not be there, if any.
func (p *parser) lacks(b core.Binding) string {
	for _, end := range [...]resource{{b.VHost, b.Source, true}, {b.VHost, b.Destination, b.ToExchange}} {
		if reason := p.dropped[end]; reason != "" {
			return reason
		}
		if end.exchange && strings.HasPrefix(end.name, "amq.rabbitmq.") && !slices.Contains(builtIn, end.name) {
			return "warren has no exchange " + end.name
		}
	}
	return ""
}
