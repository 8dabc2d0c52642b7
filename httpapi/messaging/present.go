package messaging

import (
	"strconv"
	"unicode/utf8"
	"unsafe"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
)

// text views part of a message, which is as immutable as a string.
func text(part []byte) string { return unsafe.String(unsafe.SliceData(part), len(part)) }

func present(m message.Message) api.Message {
	_, props, body := m.Parts()
	field := func(f message.Field) string {
		if !props.Has(f) {
			return ""
		}
		value, _ := props.Text(f)
		return text(value)
	}
	shown := api.Message{
		ID: field(message.MessageID), Exchange: text(m.Exchange()), Key: text(m.Key()),
		ContentType: field(message.ContentType), ContentEncoding: field(message.ContentEncoding),
		Headers: api.Table(props.Headers()), Persistent: props.Persistent(),
		ReplyTo: field(message.ReplyTo), CorrelationID: field(message.CorrelationID),
		Type: field(message.Type), AppID: field(message.AppID), UserID: field(message.UserID),
	}
	if utf8.Valid(body) {
		shown.Body = new(text(body))
	} else {
		shown.BodyBase64 = body
	}
	if priority, ok := props.Octet(message.Priority); ok {
		shown.Priority = new(priority)
	}
	if seconds, ok := props.Timestamp(); ok {
		shown.Timestamp = new(api.UnixTime(seconds))
	}
	if props.Has(message.Expiration) {
		// 43 bits of milliseconds are the most that fit a Duration.
		ms, _ := strconv.ParseUint(field(message.Expiration), 10, 43)
		shown.TTL = new(api.Duration(ms * 1e6))
	}
	if group, ok := message.Table(shown.Headers).Get(groupHeader); ok {
		shown.Group = group.String()
	}
	return shown
}

func presentDelivery(d core.Delivery) api.Message {
	shown := present(d.Message)
	if shown.Redelivered = d.Redelivered; d.Lease != nil {
		shown.Lease, shown.Attempt = d.Lease.Lease.String(), d.Lease.Attempt
	}
	return shown
}
