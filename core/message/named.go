package message

// fieldNames are RabbitMQ's names for the properties, in the order of their encoding.
var fieldNames = [...]string{
	"content_type", "content_encoding", "headers", "delivery_mode", "priority", "correlation_id", "reply_to",
	"expiration", "message_id", "timestamp", "type", "user_id", "app_id", "cluster_id",
}

// Table returns the properties that are set, by name.
func (p Properties) Table() (t Table) {
	for i, name := range fieldNames {
		switch f := ContentType >> i; {
		case !p.Has(f):
		case f == Headers:
			t = t.Append(name, Nested(p.Headers()))
		case f == Timestamp:
			seconds, _ := p.Timestamp()
			t = t.Append(name, Int64(int64(seconds)))
		case f&octetFields != 0:
			octet, _ := p.Octet(f)
			t = t.Append(name, Int32(int32(octet)))
		default:
			text, _ := p.Text(f)
			t = t.Append(name, String(string(text)))
		}
	}
	return t
}
