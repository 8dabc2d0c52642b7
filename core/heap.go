package core

// itemHeap orders items by due time, then by their place in the queue.
type itemHeap struct{ items paged[item] }

func (h *itemHeap) len() int     { return h.items.len() }
func (h *itemHeap) front() *item { return h.items.at(0) }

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
	last := h.items.popBack()
	if h.len() == 0 {
		return last
	}
	hole := h.front()
	first := *hole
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
