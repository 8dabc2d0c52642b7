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

// itemHeap orders items by due time, then by their place in the queue. It is
// built on a deque for the way that gives memory back.
type itemHeap struct{ items deque[item] }

func (h *itemHeap) len() int     { return h.items.len() }
func (h *itemHeap) front() *item { return h.items.front() }

func earlier(a, b *item) bool {
	switch {
	case a.Due != b.Due:
		return a.Due < b.Due
	case a.Time != b.Time:
		return a.Time < b.Time
	}
	return a.Seq < b.Seq
}

func (h *itemHeap) push(it *item) {
	hole := h.items.extend()
	for i := h.len() - 1; i > 0; {
		i = (i - 1) / 2
		parent := h.items.at(i)
		if !earlier(it, parent) {
			break
		}
		*hole, hole = *parent, parent
	}
	*hole = *it
}

func (h *itemHeap) pop() item {
	if h.len() == 1 {
		return h.items.pop()
	}
	first, last := *h.front(), *h.items.back()
	*h.items.back() = item{}
	h.items.n--
	hole := h.front()
	for i := 1; i < h.len(); i = 2*i + 1 {
		if i+1 < h.len() && earlier(h.items.at(i+1), h.items.at(i)) {
			i++
		}
		child := h.items.at(i)
		if !earlier(child, &last) {
			break
		}
		*hole, hole = *child, child
	}
	*hole = last
	return first
}
