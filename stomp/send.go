package stomp

import (
	"bytes"
	"errors"
	"math"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/stomp/wire"
)

// sender is the state behind SEND.
type sender struct {
	scratch
	batch     uint64            // counts the calls to Handle
	replies   map[string][]byte // the queue behind each /temp-queue/
	published uint64            // outside transactions; the core numbers confirms alike
	large     *largeSend
}

// scratch is what one SEND leaves for the next, to save it work.
type scratch struct {
	targets map[string]*target // by destination header
	props   message.Builder
	shape   []byte // the headers of this SEND that are about its queue

	targetBytes, propsBytes int // about what those hold
}

// trim keeps what waits for the next read within the connection's own cost.
func (s *scratch) trim() {
	if s.targetBytes+2*s.propsBytes > core.SmallBytes {
		*s = scratch{}
	}
}

// target is a destination that has been sent to.
type target struct {
	destination
	route []byte
	// When, and with which headers, a /queue/ was last seen to exist. One look serves
	// all the frames of a read, whose sender cannot have known of a deletion since.
	batch uint64
	shape []byte
}

func (c *connection) target(f *wire.Frame) (*target, error) {
	text, _ := f.Get("destination")
	if t := c.targets[string(text)]; t != nil {
		return t, nil
	}
	name := string(text)
	d, err := parseDestination(name, wire.Send)
	if err != nil {
		return nil, err
	}
	if c.targets == nil {
		c.targets = make(map[string]*target)
	}
	t := &target{destination: d, route: message.AppendRoute(nil, d.exchange, d.key)}
	c.targets[name] = t
	c.targetBytes += 160 + 2*len(name)
	return t, nil
}

// send can be given a frame again after it was blocked.
func (c *connection) send(f *wire.Frame) error {
	t, err := c.target(f)
	if err != nil {
		return err
	}
	tx, err := c.transactionOf(f)
	if err != nil {
		return err
	}
	if err := c.readProperties(f); err != nil {
		return err
	}
	if t.kind == sharedQueue && (t.batch != c.batch || !bytes.Equal(t.shape, c.shape)) {
		if err := c.declareShared(f, t.key); err != nil {
			return err
		}
		c.targetBytes += max(0, len(c.shape)-cap(t.shape))
		t.batch, t.shape = c.batch, append(t.shape[:0], c.shape...)
	}
	props := c.props.Properties()
	if c.propsBytes = max(c.propsBytes, len(props)); f.More {
		return c.startLarge(f, message.Assemble(t.route, props), tx)
	}
	return c.publish(message.Build(t.route, props, f.Body), tx, receiptOf(f))
}

// The core merges confirms, so it cannot see the receipts pile up for a client that
// reads none. Past maxFreePromises each adds an empty reply, which it does count.
const maxFreePromises = 16 << 10

func (c *connection) publish(m message.Message, tx *core.Tx, receipt *string) error {
	if tx != nil {
		err := tx.Publish(m, false)
		if err == nil {
			c.reply(receipt)
		}
		return err
	}
	if err := c.session.Publish(m, false); err != nil {
		return err
	}
	// The core confirms nothing before its next call, so this comes in time.
	if c.published++; receipt != nil && c.sink.promise(c.published, receipt) > maxFreePromises {
		c.session.Reply(nil)
	}
	return nil
}

// declareShared makes sure of a /queue/. A frame that says nothing of the queue
// takes it as it is.
func (c *connection) declareShared(f *wire.Frame, name string) error {
	spec := core.QueueSpec{Name: name, Durable: true}
	shaped, err := shapeQueue(f, &spec)
	if err != nil {
		return err
	}
	if !shaped {
		// Any other refusal is for the publish or the subscription to make.
		if _, err := c.session.InspectQueue(name); !errors.Is(err, core.ErrNotFound) {
			return nil
		}
	}
	_, err = c.session.DeclareQueue(spec)
	return err
}

// readProperties fills c.props and c.shape.
func (c *connection) readProperties(f *wire.Frame) error {
	c.props.Reset()
	c.shape = c.shape[:0]
	for i := range f.Headers {
		h := &f.Headers[i]
		var err error
		switch {
		case string(h.Name) == "message-id":
			err = failf(titleHeader, "'message-id' is not allowed on SEND: use amqp-message-id")
		case len(h.Value) > message.MaxShortString && string(h.Name) == "receipt":
			err = failf(titleHeader, "the receipt of a SEND can have at most %d bytes, not %d", message.MaxShortString, len(h.Value))
		case isFraming(h.Name) || repeated(f, i):
		default:
			err = c.readProperty(f, h)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *connection) readProperty(f *wire.Frame, h *wire.Header) (err error) {
	var n uint64
	switch field, value := propertyOf(h.Name), h.Value; field {
	case 0:
		return c.readHeader(f, h)
	case message.DeliveryMode:
		var on bool
		if on, err = parseFlag(h.Name, value); on {
			c.props.SetOctet(field, message.ModePersistent)
		}
	case message.Priority:
		n, err = parseNumber(h.Name, value, math.MaxUint8)
		c.props.SetOctet(field, uint8(n))
	case message.Timestamp:
		n, err = parseNumber(h.Name, value, math.MaxUint64)
		c.props.SetTimestamp(n)
	default:
		if len(value) > message.MaxShortString {
			return failf(titleHeader, "%s can have at most %d bytes, not %d", h.Name, message.MaxShortString, len(value))
		}
		if field == message.ReplyTo {
			value, err = c.replyAddress(value)
		}
		c.props.SetText(field, value)
	}
	return err
}

func (c *connection) readHeader(f *wire.Frame, h *wire.Header) error {
	if len(h.Name) > message.MaxShortString {
		return failf(titleHeader, "a header's name can have at most %d bytes, unlike %.40q...", message.MaxShortString, h.Name)
	}
	if shapesQueue(wire.Send, h.Name) {
		c.shape = wire.AppendHeader(c.shape, wire.V12, h.Name, h.Value)
	}
	c.props.AddHeader(h.Name, h.Value)
	return mapForeignSend(f, h, &c.props)
}

// replyAddress returns reply-to as AMQP has it. The first use of a /temp-queue/
// makes the queue and subscribes to it.
func (c *connection) replyAddress(value []byte) ([]byte, error) {
	if name, ok := bytes.CutPrefix(value, []byte(replyQueue)); ok {
		return []byte(unescapeSlashes(string(name))), nil
	}
	if !bytes.HasPrefix(value, []byte(tempQueue)) {
		return value, nil
	}
	if name, ok := c.replies[string(value)]; ok {
		return name, nil
	}
	name, err := c.session.DeclareSubscription(core.SubscriptionSpec{})
	if err != nil {
		return nil, err
	}
	if c.replies == nil {
		c.replies = make(map[string][]byte)
	}
	c.replies[string(value)] = []byte(name)
	tag := label{mode: ackAuto, escape: true, key: subscriptionKey(string(value), "")}.tag()
	return []byte(name), c.session.Consume(core.ConsumerSpec{Queue: name, Tag: tag, NoAck: true})
}
