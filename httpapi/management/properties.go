package management

import (
	"encoding/base64"
	"math"
	"unicode/utf8"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/internal/front"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

type property struct {
	name  string
	field message.Field
}

var (
	textProperties = []property{
		{"content_type", message.ContentType}, {"content_encoding", message.ContentEncoding}, {"correlation_id", message.CorrelationID},
		{"reply_to", message.ReplyTo}, {"expiration", message.Expiration}, {"message_id", message.MessageID}, {"type", message.Type},
		{"user_id", message.UserID}, {"app_id", message.AppID}, {"cluster_id", message.ClusterID},
	}
	octetProperties = []property{{"delivery_mode", message.DeliveryMode}, {"priority", message.Priority}}
)

func readProperties(o *object) (props message.Properties) {
	for _, p := range textProperties {
		if o.Has(p.name) {
			props = props.WithText(p.field, o.Short(p.name))
		}
	}
	for _, p := range octetProperties {
		if o.Filled(p.name) {
			props = props.WithOctet(p.field, uint8(o.Int(p.name, 0, math.MaxUint8)))
		}
	}
	if o.Filled("timestamp") {
		props = props.WithTimestamp(uint64(o.Int("timestamp", 0, rabbitjson.MaxInt)))
	}
	if headers := o.Table("headers"); len(headers) > front.MaxHeaderBytes {
		o.Fail("the headers take %d bytes, over the limit of %d: move some into the payload", len(headers), front.MaxHeaderBytes)
	} else if o.Has("headers") {
		props = props.WithHeaders(headers)
	}
	return props
}

func showProperties(props message.Properties) api.Table {
	var t message.Table
	for _, p := range textProperties {
		if text, ok := props.Text(p.field); ok {
			t = t.Append(p.name, message.Bytes(text))
		}
	}
	for _, p := range octetProperties {
		if n, ok := props.Octet(p.field); ok {
			t = t.Append(p.name, message.Int64(int64(n)))
		}
	}
	if seconds, ok := props.Timestamp(); ok {
		t = t.Append("timestamp", message.Int64(int64(min(seconds, math.MaxInt64))))
	}
	if props.Has(message.Headers) {
		t = t.Append("headers", message.Nested(props.Headers()))
	}
	return api.Table(t)
}

type messageForm struct {
	Exchange    string    `json:"exchange"`
	Key         string    `json:"routing_key"`
	Redelivered bool      `json:"redelivered"`
	Properties  api.Table `json:"properties"`
	Bytes       int       `json:"payload_bytes"`
	Payload     string    `json:"payload"`
	Encoding    string    `json:"payload_encoding"`
}

// showMessage gives at most limit bytes of the body: as text if they are, and that is allowed.
func showMessage(m message.Message, redelivered bool, limit int, textAllowed bool) messageForm {
	body := m.Body()
	form := messageForm{
		Exchange: string(m.Exchange()), Key: string(m.Key()), Redelivered: redelivered, Properties: showProperties(m.Properties()), Bytes: len(body),
	}
	limit = min(limit, len(body))
	whole := limit // a cut within a character does not make text binary
	for whole < len(body) && whole > max(limit-utf8.UTFMax, 0) && !utf8.RuneStart(body[whole]) {
		whole--
	}
	if textAllowed && utf8.Valid(body[:whole]) && (whole == len(body) || utf8.RuneStart(body[whole])) {
		form.Payload, form.Encoding = string(body[:whole]), "string"
	} else {
		form.Payload, form.Encoding = base64.StdEncoding.EncodeToString(body[:limit]), "base64"
	}
	return form
}
