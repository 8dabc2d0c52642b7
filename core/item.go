package core

import (
	"slices"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
	"github.com/warrenmq/warren/core/store/scratch"
)

// item is one queue's copy of a message. The message itself is in msg, on disk
// under Body, or both.
type item struct {
	store.Entry
	msg message.Message
}

// itemBytes is about what an item costs wherever it is kept uncompressed.
const itemBytes = 96

// set copies field by field. A plain assignment reads in wider pieces than a new
// item was just written in, which stalls the processor for longer than all the copying.
func (it *item) set(from *item) {
	it.Seq, it.Body, it.Time, it.Due = from.Seq, from.Body, from.Time, from.Due
	it.Size, it.Priority, it.Redelivered = from.Size, from.Priority, from.Redelivered
	it.Traits, it.msg = from.Traits, from.msg
}

// extend adds an element to a slice whose spare capacity is zeroed, and returns
// it to be filled in place.
func extend[T any](list *[]T) *T {
	n := len(*list)
	if n == cap(*list) {
		*list = slices.Grow(*list, 1)
	}
	*list = (*list)[:n+1]
	return &(*list)[n]
}

func (it *item) inLog() bool { return it.Body != 0 && !scratch.Holds(it.Body) }

// resident is the memory that it takes to have the message at hand.
func (it *item) resident() int64 {
	if it.msg == nil {
		return 0
	}
	return int64(len(it.msg)) + itemBytes
}

// weight is the message's size, less its properties if it is on disk.
func (it *item) weight() int { return max(len(it.msg), int(it.Size)) }

func (it *item) isJob() bool { return it.Traits != nil && it.Traits.Job != 0 }

func (it *item) group() uint64 {
	if it.Traits == nil {
		return 0
	}
	return it.Traits.Group
}
