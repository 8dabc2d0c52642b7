package core

import (
	"math"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

// The delayed-message exchange holds a message in a queue of its own, and routes
// it when it is due.
const (
	delayedKind    = "x-delayed-message"
	delayedTypeArg = "x-delayed-type"
	delayHeader    = "x-delay"
)

// newRelay makes the queue of x. They share an id, so they are dropped together.
func (v *vhost) newRelay(x *exchange) *queue {
	q := v.newQueue(x.ref.ID, QueueSpec{Name: x.spec.Name, Durable: x.spec.Durable}, &defaultSettings)
	q.relay = x
	return q
}

func checkedPluginDelay(props message.Properties) (int64, error) {
	value, ok := props.Headers().Get(delayHeader)
	if !ok {
		return 0, nil
	}
	// The plugin takes a float, which is what JavaScript clients may send.
	if f, ok := value.Float(); ok && math.Abs(f) < longestTime {
		return int64(math.Ceil(f)), nil
	}
	delay, err := signedMillis(value)
	if err != nil {
		return 0, refuse(ErrPrecondition, "invalid header '%s': %v", delayHeader, err)
	}
	return delay, nil
}

func pluginDelay(props message.Properties) int64 {
	delay, _ := checkedPluginDelay(props)
	return delay
}

// released returns a message that has waited, ready to be routed. Negating its
// delay, as the plugin does, is also what keeps it from waiting again.
func (w *work) released(m message.Message, deadLetter bool) publication {
	props := m.Properties()
	delay := -pluginDelay(props)
	value := message.Int64(delay)
	if delay >= math.MinInt32 {
		value = message.Int32(int32(delay))
	}
	traits := store.Traits{DeadLetter: deadLetter}
	traits.Lifetime, _ = lifetimeOf(props) // checked when it was published
	p := w.forward(m.WithProperties(props.WithHeaders(props.Headers().With(delayHeader, value))), traits)
	p.forwarded = deadLetter // otherwise this is a client's publish arriving, which dedup judges
	return p
}
