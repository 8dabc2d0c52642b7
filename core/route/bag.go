package route

import "slices"

// bag is a slice from which any item can be removed in constant time. Whoever
// adds an item lends an int, its slot, in which the bag keeps the item's index.
type bag[E comparable] struct {
	items []E
	slots []*int
}

func (b *bag[E]) add(item E, slot *int) {
	*slot = len(b.items)
	b.items, b.slots = append(b.items, item), append(b.slots, slot)
}

// remove does nothing if slot is not one of this bag's.
func (b *bag[E]) remove(slot *int) {
	i, last := *slot, len(b.items)-1
	if i > last || b.slots[i] != slot {
		return
	}
	b.items[i], b.slots[i] = b.items[last], b.slots[last]
	*b.slots[i] = i
	b.items, b.slots = slices.Delete(b.items, last, last+1), slices.Delete(b.slots, last, last+1)
	switch {
	case last == 0:
		*b = bag[E]{}
	case last < cap(b.items)/4:
		b.items, b.slots = slices.Clone(b.items), slices.Clone(b.slots)
	}
}

func (b *bag[E]) empty() bool { return len(b.items) == 0 }

// put and drop keep a map nil while it is empty, since a map never shrinks.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = make(map[K]V)
	}
	(*m)[key] = value
}

func drop[K comparable, V any](m *map[K]V, key K) {
	if delete(*m, key); len(*m) == 0 {
		*m = nil
	}
}
