package route

import (
	"slices"

	"github.com/warrenmq/warren/core/message"
)

// conditions holds each distinct thing that an exchange's bindings ask of a header.
type conditions struct {
	byName map[string]*headerConditions
	lastID uint64
}

type headerConditions struct {
	present *condition              // the one with a void value
	byValue map[uint64][]*condition // by hashValue
}

// condition is met by a header of this name and value; if the value is void, of any value.
type condition struct {
	id    uint64
	name  string
	value message.Value
	users int
}

func (h *headerConditions) withValue(v message.Value) *condition {
	if h.byValue == nil {
		return nil
	}
	for _, c := range h.byValue[hashValue(v)] {
		if c.value.Equal(v) {
			return c
		}
	}
	return nil
}

func (cs *conditions) acquire(name string, v message.Value) *condition {
	h := cs.byName[name]
	if h == nil {
		h = new(headerConditions)
		put(&cs.byName, name, h)
	}
	c := h.present
	if !v.IsVoid() {
		c = h.withValue(v)
	}
	if c == nil {
		cs.lastID++
		c = &condition{id: cs.lastID, name: name, value: v}
		if v.IsVoid() {
			h.present = c
		} else {
			hash := hashValue(v)
			put(&h.byValue, hash, append(h.byValue[hash], c))
		}
	}
	c.users++
	return c
}

func (cs *conditions) release(c *condition) {
	if c.users--; c.users > 0 {
		return
	}
	h, hash := cs.byName[c.name], hashValue(c.value)
	switch {
	case c == h.present:
		h.present = nil
	case len(h.byValue[hash]) == 1:
		drop(&h.byValue, hash)
	default:
		h.byValue[hash] = slices.DeleteFunc(h.byValue[hash], func(other *condition) bool { return other == c })
	}
	if h.present == nil && h.byValue == nil {
		drop(&cs.byName, c.name)
	}
}

// metBy returns the ids of the conditions that table meets, in rising order and
// each once. It builds them in room, which is empty.
func (cs *conditions) metBy(table message.Table, room []uint64) []uint64 {
	met := room
	for name, v := range table.All() {
		h := cs.byName[string(name)]
		if h == nil {
			continue
		}
		if h.present != nil {
			met = append(met, h.present.id)
		}
		if c := h.withValue(v); c != nil {
			met = append(met, c.id)
		}
	}
	slices.Sort(met)
	return slices.Compact(met)
}
