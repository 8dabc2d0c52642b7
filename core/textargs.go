package core

import (
	"strconv"

	"github.com/warrenmq/warren/core/message"
)

// IsQueueArg reports whether name is an argument that queues act on.
func IsQueueArg(name []byte) bool {
	_, known := queueArgs[string(name)]
	return known
}

// QueueArgFromText gives a queue argument that came as text the type that it
// takes. Text that is no good stays text, for the declaration to refuse.
func QueueArgFromText(name, text string) message.Value {
	typed := message.String(text)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		typed = message.Int64(n)
	} else if f, err := strconv.ParseFloat(text, 64); err == nil {
		typed = message.Float64(f)
	} else if on, err := strconv.ParseBool(text); err == nil {
		typed = message.Bool(on)
	}
	if arg, known := queueArgs[name]; known && arg.read(new(settings), typed) == nil {
		return typed
	}
	return message.String(text)
}
