package messaging

import (
	"cmp"
	"strconv"
	"time"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/internal/front"
)

const groupHeader = "x-group-id"

// compose makes the message that an item describes, whose own body is not looked at.
func (c *call) compose(item *api.PublishItem, body []byte) (message.Message, error) {
	switch {
	case (item.Queue == "") == (item.Exchange == ""):
		return nil, badRequest(`a message needs either a "queue" or an "exchange"`)
	case item.Queue != "" && item.Key != "":
		return nil, badRequest(`"key" goes with "exchange": leave it out for a queue`)
	}
	err := cmp.Or(
		checkShort("queue", item.Queue), checkShort("exchange", item.Exchange), checkShort("key", item.Key),
		checkShort("the idempotency key", item.IdempotencyKey), c.checkNesting("headers", item.Headers),
	)
	if err != nil {
		return nil, err
	}
	props, err := propertiesOf(item)
	if err != nil {
		return nil, err
	}
	return message.New(item.Exchange, cmp.Or(item.Queue, item.Key), props, body), nil
}

func propertiesOf(item *api.PublishItem) (props message.Properties, err error) {
	mode := uint8(message.ModePersistent)
	if isFalse(item.Persistent) {
		mode = message.ModeTransient
	}
	props = props.WithOctet(message.DeliveryMode, mode)
	for _, text := range [...]struct {
		field       message.Field
		name, value string
	}{
		{message.MessageID, "id", item.ID},
		{message.ContentType, "content_type", item.ContentType},
		{message.ContentEncoding, "content_encoding", item.ContentEncoding},
		{message.CorrelationID, "correlation_id", item.CorrelationID},
		{message.ReplyTo, "reply_to", item.ReplyTo},
		{message.Type, "type", item.Type},
		{message.UserID, "user_id", item.UserID},
		{message.AppID, "app_id", item.AppID},
	} {
		if text.value == "" {
			continue
		}
		if err := checkShort(text.name, text.value); err != nil {
			return nil, err
		}
		props = props.WithText(text.field, text.value)
	}
	if item.Priority != nil {
		props = props.WithOctet(message.Priority, *item.Priority)
	}
	if item.TTL != nil {
		props = props.WithText(message.Expiration, strconv.FormatInt(millis(*item.TTL), 10))
	}
	if item.Timestamp != nil {
		seconds := time.Time(*item.Timestamp).Unix()
		if seconds < 0 {
			return nil, badRequest("timestamp is before 1970: give a later one")
		}
		props = props.WithTimestamp(uint64(seconds))
	}
	if headers := headersOf(item); len(headers) > front.MaxHeaderBytes {
		return nil, badRequest("the headers take %d bytes, over the limit of %d: move some into the body", len(headers), front.MaxHeaderBytes)
	} else if len(headers) > 0 {
		props = props.WithHeaders(headers)
	}
	return props, nil
}

func headersOf(item *api.PublishItem) message.Table {
	headers := message.Table(item.Headers)
	if item.Delay > 0 {
		headers = headers.With("x-deliver-after", message.Int64(millis(item.Delay)))
	}
	if item.At != nil {
		headers = headers.With("x-deliver-at", message.Int64(time.Time(*item.At).Add(time.Millisecond-1).UnixMilli()))
	}
	if item.Group != "" {
		headers = headers.With(groupHeader, message.String(item.Group))
	}
	return headers
}

// millis rounds up, so that nothing happens early.
func millis(d api.Duration) int64 {
	whole := time.Duration(d).Milliseconds()
	if time.Duration(d)%time.Millisecond > 0 {
		whole++
	}
	return whole
}

func isFalse(option *bool) bool { return option != nil && !*option }
