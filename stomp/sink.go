package stomp

import (
	"bytes"
	"cmp"
	"strconv"
	"sync"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/stomp/wire"
	"github.com/warrenmq/warren/transports"
)

// sink is the core.Sink that encodes a connection's output, on the writing
// goroutine. As in RabbitMQ, a line end follows each frame.
type sink struct {
	// Fixed by the handshake.
	link    *transports.Link
	whole   bool // each write must hold whole frames
	version wire.Version
	session string

	// refusal is set once a queue has refused a message, or the broker has closed
	// the session. No receipt follows, as one vouches for all the frames before it.
	refusal *failure

	mu       sync.Mutex
	promises []promise
}

// promise is a receipt that is due when a publish is confirmed.
type promise struct {
	publish uint64
	receipt *string
}

// promise returns how many are now open.
func (k *sink) promise(publish uint64, receipt *string) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.promises = append(k.promises, promise{publish, receipt})
	return len(k.promises)
}

// appendReceipt appends nothing for a nil id. Any goroutine may call it.
func (k *sink) appendReceipt(buf []byte, id *string) []byte {
	if id == nil {
		return buf
	}
	buf = wire.AppendHeader(wire.AppendCommand(buf, wire.Receipt), k.version, "receipt-id", *id)
	return append(wire.AppendEnd(buf), '\n')
}

func (k *sink) Reply(data []byte) {
	if b := k.link.Batch(); k.refusal == nil {
		b.Buf = append(b.Buf, data...)
	}
}

func (k *sink) Confirm(first, last uint64, accepted bool) {
	if k.refusal != nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if !accepted {
		k.refusal = failf(titleRefused, "a queue is full and refused the message of SEND number %d outside transactions (x-overflow:reject-publish)", first)
		if len(k.promises) > 0 && k.promises[0].publish == first {
			k.refusal.receipt = k.promises[0].receipt
		}
		k.link.Interrupt(k.refusal)
		return
	}
	for b := k.link.Batch(); len(k.promises) > 0 && k.promises[0].publish <= last; k.promises = k.promises[1:] {
		b.Buf = k.appendReceipt(b.Buf, k.promises[0].receipt)
	}
	if len(k.promises) == 0 {
		k.promises = nil // or it would keep the receipts that are done
	}
}

// copiedBodyBytes is the size up to which copying a body beats sending it by reference.
const copiedBodyBytes = 16 << 10

func (k *sink) Deliver(c *core.Consumer, deliveries []core.Delivery) {
	b, l := k.link.Batch(), parseLabel(c.Tag)
	id, hasID := l.id()
	var route, lead []byte // lead is how a frame for that route starts
	for i := range deliveries {
		d := &deliveries[i]
		r, props, body := d.Message.Parts()
		if start := len(b.Buf); bytes.Equal(r, route) {
			b.Buf = append(b.Buf, lead...)
		} else {
			if b.Buf = wire.AppendCommand(b.Buf, wire.Message); hasID {
				b.Buf = wire.AppendHeader(b.Buf, k.version, "subscription", id)
			}
			b.Buf = appendDestination(b.Buf, k.version, d.Message, l.escape)
			route, lead = r, b.Buf[start:]
		}
		buf := k.appendID(append(b.Buf, "message-id:"...), l.mode, d.Tag)
		if l.mode != ackAuto && k.version == wire.V12 {
			buf = k.appendID(append(buf, "\nack:"...), l.mode, d.Tag)
		}
		buf = append(strconv.AppendBool(append(buf, "\nredelivered:"...), d.Redelivered), '\n')
		b.Buf = wire.AppendLength(appendProperties(buf, k.version, props), len(body))
		if len(body) <= copiedBodyBytes || k.whole {
			b.Buf = append(b.Buf, body...)
		} else {
			b.Share(body)
		}
		b.Buf = append(b.Buf, 0, '\n')
	}
}

func appendProperties(buf []byte, v wire.Version, props message.Properties) []byte {
	if props.Persistent() {
		buf = append(buf, "persistent:true\n"...)
	}
	if !props.Has(^message.DeliveryMode) {
		return buf
	}
	if n, ok := props.Octet(message.Priority); ok {
		buf = append(strconv.AppendUint(append(buf, "priority:"...), uint64(n), 10), '\n')
	}
	if n, ok := props.Timestamp(); ok {
		buf = append(strconv.AppendUint(append(buf, "timestamp:"...), n, 10), '\n')
	}
	for i := range textProperties {
		p := &textProperties[i]
		switch text, ok := props.Text(p.field); {
		case !ok:
		case p.field == message.ReplyTo && len(text) > 0 && text[0] != '/':
			buf = append(appendSegment(append(buf, "reply-to:"+replyQueue...), v, text, true), '\n')
		default:
			buf = wire.AppendHeader(buf, v, p.header, text)
		}
	}
	for name, value := range props.Headers().All() {
		// A header must not pass for a property that the broker has checked.
		field := propertyOf(name)
		if len(name) == 0 || isFraming(name) || props.Has(field) || field == message.UserID || field == message.ReplyTo {
			continue
		}
		var digits [20]byte
		if text, ok := scalarText(digits[:0], value); ok {
			buf = wire.AppendHeader(buf, v, name, text)
		}
	}
	return buf
}

// scalarText reports false for an array, a table and void, which have no form in STOMP.
func scalarText(room []byte, value message.Value) ([]byte, bool) {
	if text, ok := value.Text(); ok {
		return text, true
	}
	if n, ok := value.Int(); ok {
		return strconv.AppendInt(room, n, 10), true
	}
	if seconds, ok := value.Time(); ok {
		return strconv.AppendUint(room, seconds, 10), true
	}
	if value.Kind == message.KindArray || value.Kind == message.KindTable || value.IsVoid() {
		return nil, false
	}
	return append(room, value.String()...), true
}

func (k *sink) Cancelled(c *core.Consumer) {
	l := parseLabel(c.Tag)
	e := failf(titleCancelled, "the queue of subscription %.300q has been deleted", l.key[1:])
	e.subscription = l.key[1:]
	k.link.Interrupt(e)
}

func (k *sink) Failed(err error) {
	k.refusal = cmp.Or(k.refusal, translate(err))
	k.link.Interrupt(k.refusal)
}

// Got and Returned answer calls that STOMP never makes.
func (k *sink) Got(core.Delivery, int)   {}
func (k *sink) Returned(message.Message) {}
