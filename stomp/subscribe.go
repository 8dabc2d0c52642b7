package stomp

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"math"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/stomp/wire"
)

const (
	subscriptionPrefix = "stomp-subscription-"
	timeoutHeader      = "x-consumer-timeout"
)

type subscription struct {
	tag   string
	queue string // if it was made for the subscription
}

// subscriptionKey tells subscriptions apart: by id or, as 1.0 allows, by destination.
func subscriptionKey(id, destination string) string {
	if id != "" {
		return ":" + id
	}
	return "@" + destination
}

// label is what the writer has to know of a subscription. It travels as the
// consumer's tag, so that the two goroutines share nothing.
type label struct {
	mode   ackMode
	escape bool // slashes in a key are written as %2F
	key    string
}

func (l label) tag() string {
	if l.escape {
		return string(l.mode) + "%" + l.key
	}
	return string(l.mode) + "/" + l.key
}

func parseLabel(tag string) label { return label{ackMode(tag[0]), tag[1] == '%', tag[2:]} }

func (l label) id() (string, bool) { return strings.CutPrefix(l.key, ":") }

func (c *connection) subscribe(f *wire.Frame) error {
	text := f.Text("destination")
	d, err := parseDestination(text, wire.Subscribe)
	if err != nil {
		return err
	}
	if d.key, err = mapForeignSubscribe(f, d); err != nil {
		return err
	}
	// Deliveries spell slashes as the subscriber does, so that it knows its destination again.
	rawSlashes := d.kind == topic || strings.Contains(d.key, "/")
	l := label{escape: !rawSlashes || strings.Contains(text, escapedSlash), key: subscriptionKey(f.Text("id"), text)}
	if l.mode, err = parseAckMode(f.Text("ack")); err != nil {
		return err
	}
	if _, taken := c.subscriptions[l.key]; taken {
		return failf(titleDuplicate, "a subscription identified by %.300q already exists", l.key[1:])
	}
	spec := core.ConsumerSpec{Queue: d.key, Tag: l.tag(), NoAck: l.mode == ackAuto, Reply: c.sink.appendReceipt(nil, receiptOf(f))}
	if spec.Args, err = consumerArgs(f); err != nil {
		return err
	}
	prefetch, err := prefetchOf(f)
	if err != nil {
		return err
	}
	sub := subscription{tag: spec.Tag}
	switch {
	case d.kind == sharedQueue:
		err = c.declareShared(f, d.key)
	case d.routed():
		sub.queue, err = c.declareRouted(f, d)
		spec.Queue = sub.queue
	}
	if err != nil {
		return err
	}
	c.session.SetPrefetch(prefetch, false)
	if err := c.session.Consume(spec); err != nil {
		return err
	}
	if c.subscriptions == nil {
		c.subscriptions = make(map[string]subscription)
	}
	c.subscriptions[l.key] = sub
	return nil
}

func prefetchOf(f *wire.Frame) (int, error) {
	for _, name := range []string{"prefetch-count", foreignPrefetch} {
		if value, ok := f.Get(name); ok {
			n, err := parseNumber([]byte(name), value, math.MaxInt32)
			if name == foreignPrefetch {
				n = max(n, 1) // there 0 means the fewest, not no limit
			}
			return int(n), err
		}
	}
	return 0, nil
}

func consumerArgs(f *wire.Frame) (args message.Table, err error) {
	for _, name := range []string{"x-priority", timeoutHeader, "x-stream-offset", "x-stream-group"} {
		text, ok := f.Get(name)
		if !ok {
			continue
		}
		value := message.String(string(text))
		switch name {
		case "x-priority":
			if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
				value = message.Int64(n)
			}
		case "x-stream-offset":
			if form, rest, ok := strings.Cut(string(text), "="); ok && form == "timestamp" {
				seconds, err := parseNumber([]byte("x-stream-offset's timestamp"), []byte(rest), math.MaxInt64)
				if err != nil {
					return nil, err
				}
				value = message.Time(seconds)
			} else if ok && (form == "offset" || form == "interval") {
				value = message.String(rest)
			}
		}
		args = args.Append(name, value)
	}
	return args, nil
}

// routedQueue describes the queue of a subscription to a topic or an exchange. It
// has no name if it is private to the subscription.
func (c *connection) routedQueue(f *wire.Frame) (core.QueueSpec, error) {
	foreignName := cmp.Or(f.Text(foreignDurableName), f.Text(artemisDurableName))
	spec := core.QueueSpec{Name: f.Text("x-queue-name"), Durable: foreignName != "", AutoDelete: foreignName == ""}
	if _, err := shapeQueue(f, &spec); err != nil {
		return spec, err
	}
	switch id := f.Text("id"); {
	case len(spec.Name) > message.MaxShortString:
		return spec, failf(titleHeader, "x-queue-name can have at most %d bytes, not %d", message.MaxShortString, len(spec.Name))
	case spec.Name != "":
	case foreignName != "":
		spec.Name = derivedName("client", c.clientID, foreignName)
	case spec.Durable && id == "":
		return spec, failf(titleHeader, "a durable subscription needs an id or an x-queue-name")
	case spec.Durable:
		spec.Name = derivedName("id", id, f.Text("destination"))
	}
	return spec, nil
}

// derivedName returns a queue name that the same parts always give.
func derivedName(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return subscriptionPrefix + base64.RawURLEncoding.EncodeToString(sum[:16])
}

func (c *connection) declareRouted(f *wire.Frame, d destination) (queue string, err error) {
	spec, err := c.routedQueue(f)
	if err != nil {
		return "", err
	}
	if spec.Name == "" {
		name := subscriptionPrefix + rand.Text()
		return c.session.DeclareSubscription(core.SubscriptionSpec{Name: name, Exchange: d.exchange, Key: d.key, Args: spec.Args})
	}
	// A mistyped exchange must not leave a queue behind.
	if err := c.session.CheckExchange(d.exchange); err != nil {
		return "", err
	}
	info, err := c.session.DeclareQueue(spec)
	if err != nil {
		return "", err
	}
	return info.Name, c.session.Bind(core.BindingSpec{Source: d.exchange, Destination: info.Name, Key: d.key})
}

func (c *connection) unsubscribe(f *wire.Frame) error {
	spec, err := c.routedQueue(f)
	key := subscriptionKey(f.Text("id"), f.Text("destination"))
	sub, active := c.subscriptions[key]
	switch {
	case active && spec.Durable:
		// The subscription knows its queue, even if the frame lacks what names it.
	case err != nil:
		return err
	case !active && !spec.Durable:
		return failf(titleNoSubscription, "UNSUBSCRIBE must name a subscription by its id, and there is none for %.300q", key[1:])
	}
	if active {
		c.session.Cancel(sub.tag)
		delete(c.subscriptions, key)
	} else if sub.queue = spec.Name; !strings.HasPrefix(spec.Name, subscriptionPrefix) {
		return failf(titleNoSubscription, "there is no subscription %.300q; subscribe to its x-queue-name before removing it", key[1:])
	} else if _, err := c.session.InspectQueue(sub.queue); err != nil {
		return failf(titleNoSubscription, "there is no subscription %.300q, active or durable: %v", key[1:], err)
	}
	if !spec.Durable || sub.queue == "" {
		return nil
	}
	_, err = c.session.DeleteQueue(sub.queue, false, false)
	return err
}
