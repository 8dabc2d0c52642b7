package stomp

import (
	"bytes"
	"strings"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/stomp/wire"
)

// kind is a destination's prefix.
type kind string

const (
	sharedQueue   kind = "/queue/"
	existingQueue kind = "/amq/queue/"
	topic         kind = "/topic/"
	exchange      kind = "/exchange/"
	tempQueue     kind = "/temp-queue/"
	replyQueue    kind = "/reply-queue/"
)

const (
	topicExchange = "amq.topic"
	escapedSlash  = "%2F"
)

// destination is an exchange and a key. A queue is its name on the default exchange.
type destination struct {
	kind          kind
	exchange, key string
}

// routed reports whether a subscriber needs a queue of its own.
func (d destination) routed() bool { return d.kind == topic || d.kind == exchange }

func unescapeSlashes(text string) string { return strings.ReplaceAll(text, escapedSlash, "/") }

func parseDestination(text string, command wire.Command) (d destination, err error) {
	if text == "" {
		return d, failf(titleNoDestination, "%s must have a destination header", command)
	}
	if text[0] != '/' && command == wire.Send {
		text = string(sharedQueue) + text
	}
	for _, k := range []kind{sharedQueue, existingQueue, topic, exchange, tempQueue, replyQueue} {
		if rest, ok := strings.CutPrefix(text, string(k)); ok {
			d.kind, d.key = k, rest
		}
	}
	switch {
	case d.kind == "":
		return d, failf(titleUnknown, "%.300q starts with none of /queue/, /amq/queue/, /topic/, /exchange/ and /reply-queue/", text)
	case d.kind == tempQueue:
		return d, failf(titleDestination, "%.300q is not valid for %s: a /temp-queue/ goes in reply-to, which also subscribes to it", text, command)
	case d.key == "" || d.kind == exchange && d.key[0] == '/' && command != wire.Send:
		return d, failf(titleDestination, "%.300q lacks a name after %s", text, d.kind)
	case d.kind == sharedQueue && strings.ContainsAny(d.key, "\r\n"):
		// The queue would be declared without it, and the message routed with it.
		return d, failf(titleDestination, "%.300q has a line end in the queue's name", text)
	case d.kind == topic:
		d.exchange = topicExchange
	case d.kind == exchange:
		d.exchange, d.key, _ = strings.Cut(d.key, "/")
	}
	d.exchange, d.key = unescapeSlashes(d.exchange), unescapeSlashes(d.key)
	if max(len(d.exchange), len(d.key)) > message.MaxShortString {
		return d, failf(titleDestination, "a name or key can have at most %d bytes, unlike that in %.40q...", message.MaxShortString, text)
	}
	return d, checkForeignDestination(text)
}

// appendDestination appends the header for a message that came by this route.
// With escape, slashes in the key are written as %2F.
func appendDestination(buf []byte, v wire.Version, m message.Message, escape bool) []byte {
	buf = append(buf, "destination:"...)
	switch name := m.Exchange(); string(name) {
	case "":
		buf = append(buf, sharedQueue...)
	case topicExchange:
		buf = append(buf, topic...)
	default:
		if buf = appendSegment(append(buf, exchange...), v, name, true); len(m.Key()) > 0 {
			buf = append(buf, '/')
		}
	}
	return append(appendSegment(buf, v, m.Key(), escape), '\n')
}

func appendSegment(buf []byte, v wire.Version, text []byte, escape bool) []byte {
	if escape && bytes.IndexByte(text, '/') >= 0 {
		text = bytes.ReplaceAll(text, []byte("/"), []byte(escapedSlash))
	}
	return wire.AppendValue(buf, v, text)
}
