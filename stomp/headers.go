package stomp

import (
	"bytes"
	"strconv"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/stomp/wire"
)

// textProperties are the headers that are short strings in AMQP.
var textProperties = [...]struct {
	header string
	field  message.Field
}{
	{"content-type", message.ContentType},
	{"content-encoding", message.ContentEncoding},
	{"correlation-id", message.CorrelationID},
	{"reply-to", message.ReplyTo},
	{"expiration", message.Expiration},
	{"amqp-message-id", message.MessageID},
	{"type", message.Type},
	{"user-id", message.UserID},
	{"app-id", message.AppID},
}

// propertyOf returns the property that a header stands for, or 0.
func propertyOf(name []byte) message.Field {
	switch string(name) {
	case "persistent":
		return message.DeliveryMode
	case "priority":
		return message.Priority
	case "timestamp":
		return message.Timestamp
	}
	for i := range textProperties {
		if string(name) == textProperties[i].header {
			return textProperties[i].field
		}
	}
	return 0
}

// isFraming reports whether a header is about a frame, and never part of a message.
func isFraming(name []byte) bool {
	switch string(name) {
	case "destination", "content-length", "receipt", "transaction", "subscription", "message-id", "ack", "redelivered":
		return true
	}
	return false
}

// repeated reports whether an earlier header has the name of header i, and so wins.
func repeated(f *wire.Frame, i int) bool {
	for j := range i {
		if bytes.Equal(f.Headers[j].Name, f.Headers[i].Name) {
			return true
		}
	}
	return false
}

func parseNumber(name, value []byte, most uint64) (uint64, error) {
	n, err := strconv.ParseUint(string(value), 10, 64)
	if err != nil || n > most {
		return 0, failf(titleHeader, "%s must be a whole number from 0 to %d, not %.40q", name, most, value)
	}
	return n, nil
}

func parseFlag(name, value []byte) (bool, error) {
	on := bytes.EqualFold(value, []byte("true"))
	if !on && !bytes.EqualFold(value, []byte("false")) {
		return false, failf(titleHeader, "%s must be true or false, not %.40q", name, value)
	}
	return on, nil
}

// readFlag sets *flag if f has this header.
func readFlag(f *wire.Frame, name string, flag *bool) (err error) {
	if value, given := f.Get(name); given {
		*flag, err = parseFlag([]byte(name), value)
	}
	return err
}

// shapesQueue reports whether a header says how a queue is to be declared. On a
// SEND, persistent is about the message alone; on a SUBSCRIBE, x-consumer-timeout
// is about the consumer.
func shapesQueue(command wire.Command, name []byte) bool {
	switch string(name) {
	case "durable", "auto-delete", "exclusive":
		return true
	case "persistent":
		return command != wire.Send
	case timeoutHeader:
		return command == wire.Send
	}
	return bytes.HasPrefix(name, []byte("x-")) && core.IsQueueArg(name)
}

// shapeQueue applies f's headers to spec, and reports whether any were about it.
func shapeQueue(f *wire.Frame, spec *core.QueueSpec) (shaped bool, err error) {
	_, saysDurable := f.Get("durable")
	for i, h := range f.Headers {
		if !shapesQueue(f.Command, h.Name) || repeated(f, i) {
			continue
		}
		switch shaped = true; string(h.Name) {
		case "persistent":
			if !saysDurable {
				spec.Durable, err = parseFlag(h.Name, h.Value)
			}
		case "durable":
			spec.Durable, err = parseFlag(h.Name, h.Value)
		case "auto-delete":
			spec.AutoDelete, err = parseFlag(h.Name, h.Value)
		case "exclusive":
			spec.Exclusive, err = parseFlag(h.Name, h.Value)
		default:
			spec.Args = spec.Args.Append(string(h.Name), core.QueueArgFromText(string(h.Name), string(h.Value)))
		}
		if err != nil {
			return false, err
		}
	}
	return shaped, nil
}
