package core

import "github.com/warrenmq/warren/core/store"

// lane is a first-in, first-out list of items. Its front is kept as it is; a
// backlog behind that is compressed, with the messages on disk.
type lane struct {
	hot  deque[item]
	cold *store.FIFO // nil when empty
}

func (l *lane) len() int {
	if l.cold == nil {
		return l.hot.len()
	}
	return l.hot.len() + l.cold.Len()
}

// backlogged reports whether the next item must have its message on disk.
func (l *lane) backlogged() bool { return l.cold != nil }

func (l *lane) push(it *item) {
	if l.cold == nil {
		if it.msg != nil || l.hot.len() < smallDeque {
			l.hot.extend().set(it)
			return
		}
		l.cold = new(store.FIFO)
	}
	l.cold.Push(&it.Entry)
}

func (l *lane) front() *item {
	if l.hot.n == 0 {
		l.thaw()
	}
	return l.hot.front()
}

func (l *lane) thaw() {
	for range min(l.cold.Len(), smallDeque) {
		l.hot.extend().Entry = *l.cold.Pop()
	}
	if l.cold.Len() == 0 {
		l.cold = nil
	}
}

func (l *lane) pop() item {
	l.front()
	return l.hot.pop()
}
