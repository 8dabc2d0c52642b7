package core

import (
	"github.com/warrenmq/warren/core/message"
)

const deathHeader = "x-death"

// deadLetter returns m as it leaves the queue it died in. It also returns the
// queues that it must not enter: those it has died in since it was last rejected,
// which would make a cycle that no consumer takes part in.
func deadLetter(m message.Message, queue string, mv *move, now int64) (message.Message, []string) {
	props := m.Properties()
	headers := props.Headers()
	var history []message.Table
	if mv.Trait().DeadLetter {
		history = deaths(headers) // a client's own x-death is not continued
	}

	latest := newDeath(m, queue, mv.cause, now)
	entries := []message.Value{{}}
	var visited []string
	cyclic := mv.cause != rejected
	if cyclic {
		visited = append(visited, queue)
	}
	for _, death := range history {
		where, why := textOf(death, "queue"), cause(textOf(death, "reason"))
		if cyclic = cyclic && why != rejected; cyclic {
			visited = append(visited, where)
		}
		if where == queue && why == mv.cause {
			value, _ := death.Get("count")
			count, _ := value.Int()
			latest = death.With("count", message.Int64(count+1))
		} else {
			entries = append(entries, message.Nested(death))
		}
	}
	entries[0] = message.Nested(latest)

	headers = headers.With(deathHeader, message.Array(entries...))
	prefixes := []string{"x-last-death-"}
	if _, known := headers.Get("x-first-death-queue"); !known {
		prefixes = append(prefixes, "x-first-death-")
	}
	for _, prefix := range prefixes {
		headers = headers.
			With(prefix+"exchange", message.String(string(m.Exchange()))).
			With(prefix+"queue", message.String(queue)).
			With(prefix+"reason", message.String(string(mv.cause)))
	}
	key := string(m.Key())
	if mv.settings.deadLetterKey != nil {
		key, headers = *mv.settings.deadLetterKey, headers.Without("CC")
	}
	return message.New(*mv.settings.deadLetterExchange, key, props.Without(message.Expiration).WithHeaders(headers), m.Body()), visited
}

func newDeath(m message.Message, queue string, why cause, now int64) message.Table {
	keys := []message.Value{message.String(string(m.Key()))}
	cc, _ := m.Properties().Headers().Get("CC")
	copies, _ := cc.Array()
	for key := range copies {
		if _, ok := key.Text(); ok {
			keys = append(keys, key)
		}
	}
	death := message.Table(nil).
		Append("count", message.Int64(1)).
		Append("reason", message.String(string(why))).
		Append("queue", message.String(queue)).
		Append("time", message.Time(uint64(now/1000))).
		Append("exchange", message.String(string(m.Exchange()))).
		Append("routing-keys", message.Array(keys...))
	if expiration, ok := m.Properties().Text(message.Expiration); ok {
		death = death.Append("original-expiration", message.String(string(expiration)))
	}
	return death
}

// deaths returns the entries of an x-death header, newest first.
func deaths(headers message.Table) (list []message.Table) {
	header, _ := headers.Get(deathHeader)
	values, _ := header.Array()
	for value := range values {
		if death, ok := value.Table(); ok {
			list = append(list, death)
		}
	}
	return list
}

func textOf(t message.Table, name string) string {
	value, _ := t.Get(name)
	text, _ := value.Text()
	return string(text)
}
