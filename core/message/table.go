package message

import (
	"bytes"
	"iter"
	"slices"
)

// Table is an AMQP field table without its length prefix: a short string and a Value for each
// field. Nil is empty. If a name occurs twice, the first counts. Reading a table that Validate
// would refuse is safe, and stops at the first malformed field.
type Table []byte

// cutField splits b after its first field.
func cutField(b []byte) (name []byte, v Value, rest []byte, ok bool) {
	if len(b) == 0 || len(b) <= int(b[0]) {
		return nil, Value{}, nil, false
	}
	n := 1 + int(b[0])
	v, rest, ok = cutValue(b[n:])
	return b[1:n:n], v, rest, ok
}

// All yields each name and value in the order of encoding.
func (t Table) All() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		for b := []byte(t); ; {
			name, v, rest, ok := cutField(b)
			if !ok || !yield(name, v) {
				return
			}
			b = rest
		}
	}
}

// Get returns the value of a field, and whether there is one.
func (t Table) Get(name string) (Value, bool) {
	for n, v := range t.All() {
		if string(n) == name {
			return v, true
		}
	}
	return Value{}, false
}

// Append adds a field in the manner of the built-in append, without looking for its name.
// See MaxShortString.
func (t Table) Append(name string, v Value) Table {
	return v.appendTo(AppendShortString(t, name))
}

// With returns a copy of t in which name has the value v, as the last field.
func (t Table) With(name string, v Value) Table {
	room := len(name) + len(v.data) + 6
	return t.appendWithout(make(Table, 0, len(t)+room), shorten(name)).Append(name, v)
}

// Without returns a copy of t that has no field of this name.
func (t Table) Without(name string) Table {
	return t.appendWithout(make(Table, 0, len(t)), name)
}

func (t Table) appendWithout(dst Table, name string) Table {
	for n, v := range t.All() {
		if string(n) != name {
			dst = v.appendTo(append(append(dst, byte(len(n))), n...))
		}
	}
	return dst
}

// Canonical returns a key that two tables share exactly when they are equal by value, whatever
// the order of their fields (see Value.Equal). The key is itself the encoding of such a table.
func (t Table) Canonical() string { return string(t.canonical()) }

func (t Table) canonical() Table {
	type field struct {
		name  []byte
		value Value
	}
	var fields []field
	for name, v := range t.All() {
		fields = append(fields, field{name, v})
	}
	slices.SortStableFunc(fields, func(a, b field) int { return bytes.Compare(a.name, b.name) })
	var out Table
	for _, f := range slices.CompactFunc(fields, func(a, b field) bool { return bytes.Equal(a.name, b.name) }) {
		out = out.Append(string(f.name), f.value.canonical())
	}
	return out
}
