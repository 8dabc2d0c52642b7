package stomp

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/stomp/wire"
)

// What clients written for ActiveMQ ask for is mapped or refused here. To ignore
// it would deliver the wrong messages, or deliver them at the wrong time.

const (
	foreignPrefetch    = "activemq.prefetchSize"
	foreignDurableName = "activemq.subscriptionName"
	artemisDurableName = "durable-subscription-name"
)

func checkForeignDestination(text string) error {
	for _, second := range []string{",/queue/", ",/topic/", ",queue://", ",topic://"} {
		if strings.Contains(text, second) {
			return failf(titleDestination, "%.300q is a composite destination: bind the queues to an exchange and use /exchange/NAME, or use a frame for each", text)
		}
	}
	if strings.Contains(text, "?consumer.") {
		return failf(titleDestination, "%.300q has destination options: give them as headers, such as prefetch-count", text)
	}
	return nil
}

// mapForeignSend adds to props what header h of f means. The native header wins if there are both.
func mapForeignSend(f *wire.Frame, h *wire.Header, props *message.Builder) error {
	alias := func(native string) error {
		if _, both := f.Get(native); !both {
			props.AddHeader([]byte(native), h.Value)
		}
		return nil
	}
	switch string(h.Name) {
	case "JMSXGroupID":
		return alias("x-group-id")
	case "AMQ_SCHEDULED_DELAY":
		return alias("x-deliver-after")
	case "AMQ_SCHEDULED_TIME":
		return alias("x-deliver-at")
	case "expires":
		at, err := parseNumber([]byte("expires, in Unix milliseconds,"), h.Value, math.MaxInt64)
		if _, both := f.Get("expiration"); at > 0 && !both {
			var digits [20]byte
			props.SetText(message.Expiration, strconv.AppendInt(digits[:0], max(0, int64(at)-time.Now().UnixMilli()), 10))
		}
		return err
	}
	if bytes.HasPrefix(h.Name, []byte("AMQ_SCHEDULED_")) {
		return failf(titleUnsupported, "%s is not supported, as a message is delivered once: send one for each time, with x-deliver-after or x-deliver-at", h.Name)
	}
	return nil
}

// equivalents are for the SUBSCRIBE headers that are refused unless they are empty or false.
var equivalents = map[string]string{
	"selector":             "subscribe to a /topic/ pattern, or to a queue that is bound to a headers exchange",
	"browser":              "browse the queue through the HTTP API, or use a stream (x-queue-type:stream)",
	"no-local":             "mark messages with a header of your own, and skip them on receipt",
	"activemq.noLocal":     "mark messages with a header of your own, and skip them on receipt",
	"activemq.exclusive":   "declare the queue with x-single-active-consumer:true",
	"activemq.priority":    "use x-priority",
	"activemq.retroactive": "use a stream (x-queue-type:stream) with x-stream-offset",

	"activemq.maximumPendingMessageLimit": "use x-max-length",
}

// mapForeignSubscribe checks a SUBSCRIBE to d, and returns the key to use.
func mapForeignSubscribe(f *wire.Frame, d destination) (key string, err error) {
	for _, h := range f.Headers {
		if instead, ok := equivalents[string(h.Name)]; ok && len(h.Value) > 0 && string(h.Value) != "false" {
			return "", failf(titleUnsupported, "%s is not supported: %s", h.Name, instead)
		}
	}
	if !d.routed() && f.Text(foreignDurableName)+f.Text(artemisDurableName) != "" {
		return "", failf(titleUnsupported, "%s is for /topic/ and /exchange/ destinations: a /queue/ is durable already", foreignDurableName)
	}
	stem, wild := strings.CutSuffix("."+d.key, ".>")
	if strings.Contains(stem, ".>.") || strings.HasSuffix(stem, "/>") || wild && !d.routed() {
		return "", failf(titleDestination, "the wildcard > works only as the last dot-separated word of a /topic/ pattern: use # there for any number of words, and * for one")
	}
	if wild {
		return (stem + ".#")[1:], nil
	}
	return d.key, nil
}
