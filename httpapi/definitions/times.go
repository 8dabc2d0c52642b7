package definitions

import "github.com/warrenmq/warren/core/message"

// JSON has no timestamp, and a binding with a string or a number in its place
// would match other messages. So a file has {"$timestamp": SECONDS}.
const timeKey = "$timestamp"

func markTimes(t message.Table) message.Table {
	return rewriteTable(t, func(v message.Value) message.Value {
		if seconds, ok := v.Time(); ok {
			return message.Nested(message.Table(nil).Append(timeKey, message.Int64(int64(seconds))))
		}
		return v
	})
}

func reviveTimes(t message.Table) message.Table {
	return rewriteTable(t, func(v message.Value) message.Value {
		inner, _ := v.Table()
		marked, _ := inner.Get(timeKey)
		if seconds, ok := marked.Int(); ok && len(inner.Without(timeKey)) == 0 {
			return message.Time(uint64(seconds))
		}
		return v
	})
}

// rewriteTable passes each value through change, innermost first.
func rewriteTable(t message.Table, change func(message.Value) message.Value) (out message.Table) {
	for name, v := range t.All() {
		out = out.Append(string(name), rewrite(v, change))
	}
	return out
}

func rewrite(v message.Value, change func(message.Value) message.Value) message.Value {
	if t, ok := v.Table(); ok {
		v = message.Nested(rewriteTable(t, change))
	} else if items, ok := v.Array(); ok {
		var changed []message.Value
		for item := range items {
			changed = append(changed, rewrite(item, change))
		}
		v = message.Array(changed...)
	}
	return change(v)
}
