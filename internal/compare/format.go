package main

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/warrenmq/warren/core/message"
)

func short(text string) string { return strings.ReplaceAll(text, placeholder, "") }

func (st step) String() string { return fmt.Sprintf("client %d: %s", st.client, st.packet) }

// String shows all that is compared, and leaves out fields that are zero.
func (p packet) String() string {
	words := []string{p.method.ID().String()}
	for field, value := range reflect.ValueOf(p.method).Elem().Fields() {
		if value.IsZero() {
			continue
		}
		switch v := value.Interface().(type) {
		case bool:
			words = append(words, field.Name)
		case string:
			words = append(words, fmt.Sprintf("%s=%q", field.Name, v))
		case message.Table:
			words = append(words, formatTable(v))
		default:
			words = append(words, fmt.Sprintf("%s=%v", field.Name, v))
		}
	}
	if hasContent(p.method.ID()) {
		words = append(append(words, formatProperties(p.props)...), fmt.Sprintf("body=%q", p.body))
	}
	return short(strings.Join(words, " "))
}

var textProperties = []struct {
	name  string
	field message.Field
}{
	{"content_type", message.ContentType}, {"content_encoding", message.ContentEncoding},
	{"correlation_id", message.CorrelationID}, {"reply_to", message.ReplyTo}, {"expiration", message.Expiration},
	{"message_id", message.MessageID}, {"type", message.Type}, {"user_id", message.UserID},
	{"app_id", message.AppID}, {"cluster_id", message.ClusterID},
}

func formatProperties(props message.Properties) (words []string) {
	for _, p := range textProperties {
		if text, ok := props.Text(p.field); ok {
			words = append(words, fmt.Sprintf("%s=%q", p.name, text))
		}
	}
	if mode, ok := props.Octet(message.DeliveryMode); ok {
		words = append(words, fmt.Sprint("delivery_mode=", mode))
	}
	if priority, ok := props.Octet(message.Priority); ok {
		words = append(words, fmt.Sprint("priority=", priority))
	}
	if seconds, ok := props.Timestamp(); ok {
		words = append(words, fmt.Sprint("timestamp=", seconds))
	}
	if props.Has(message.Headers) {
		words = append(words, "headers="+formatTable(props.Headers()))
	}
	return words
}

// formatTable sorts the fields, whose order means nothing, and shows their type letters.
func formatTable(t message.Table) string {
	var fields []string
	for name, value := range t.All() {
		fields = append(fields, string(name)+":"+formatValue(value))
	}
	slices.Sort(fields)
	return "{" + strings.Join(fields, " ") + "}"
}

func formatValue(v message.Value) string {
	if t, ok := v.Table(); ok {
		return formatTable(t)
	}
	if items, ok := v.Array(); ok {
		var texts []string
		for item := range items {
			texts = append(texts, formatValue(item))
		}
		return "[" + strings.Join(texts, " ") + "]"
	}
	switch v.Kind {
	case message.KindString:
		return fmt.Sprintf("%q", v.String())
	case message.KindTime:
		return "(T)" // the two brokers read their clocks at different moments
	}
	return fmt.Sprintf("%s(%c)", v, v.Kind)
}
