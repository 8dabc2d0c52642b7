package core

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
