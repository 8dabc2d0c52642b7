package core

import (
	"slices"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

// A policy never shortens the life of a message that is already queued, as in
// RabbitMQ. An era is the TTL of the messages up to a sequence, from before the
// queue's was lowered.
type era struct {
	through store.Seq
	ttl     int64
}

func outlives(ttl, other int64) bool { return other != unset && (ttl == unset || ttl > other) }

// retime follows a change of settings, before the next update.
func (q *queue) retime(w *work) {
	// After a restart, the sequences of transient messages are given out again.
	reused := len(q.eras) > 0 && q.eras[len(q.eras)-1].through > q.lastSeq
	if q.deleted || q.ttl == q.settings.ttl && !reused {
		return
	}
	if q.depth()+q.scheduled()+q.out == 0 {
		q.eras = nil
	} else {
		q.eras = append(q.eras, era{q.lastSeq, q.ttl})
	}
	q.ttl = q.settings.ttl
	q.eras = slices.DeleteFunc(q.eras, func(e era) bool { return !outlives(e.ttl, q.ttl) })
	for i := range q.eras {
		q.eras[i].through = min(q.eras[i].through, q.lastSeq)
	}
	if q.logged {
		w.records.Define(q.definition())
	}
}

// ttlOf returns the queue's TTL for one of its messages, or unset.
func (q *queue) ttlOf(seq store.Seq) int64 {
	for _, e := range q.eras {
		if seq <= e.through {
			return e.ttl
		}
	}
	return q.settings.ttl
}

// appendEras adds to a stored definition the TTL in force, and then each era's two numbers.
func (q *queue) appendEras(data message.Table) message.Table {
	if q.ttl == q.declared.ttl && len(q.eras) == 0 {
		return data
	}
	numbers := []message.Value{message.Int64(q.ttl)}
	for _, e := range q.eras {
		numbers = append(numbers, message.Int64(int64(e.through)), message.Int64(e.ttl))
	}
	return data.Append("ttl", message.Array(numbers...))
}

func (q *queue) restoreEras(data message.Table) {
	value, _ := data.Get("ttl")
	values, stored := value.Array()
	if !stored {
		return
	}
	var numbers []int64
	for v := range values {
		n, _ := v.Int()
		numbers = append(numbers, n)
	}
	q.ttl = numbers[0]
	for pair := range slices.Chunk(numbers[1:], 2) {
		q.eras = append(q.eras, era{store.Seq(pair[0]), pair[1]})
	}
}
