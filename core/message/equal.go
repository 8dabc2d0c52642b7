package message

import (
	"bytes"
	"math"
)

// Equal compares by value: integers whatever their width, floats likewise, strings with byte
// arrays, and tables whatever their order. An integer never equals a float, a string or a time.
// Only tables and arrays allocate.
func (v Value) Equal(w Value) bool {
	if v.Kind == KindTable || v.Kind == KindArray {
		return v.Kind == w.Kind && bytes.Equal(v.canonical().data, w.canonical().data)
	}
	if a, ok := v.Text(); ok {
		b, ok := w.Text()
		return ok && bytes.Equal(a, b)
	}
	vKind, vBits := v.scalar()
	wKind, wBits := w.scalar()
	return vKind == wKind && vBits == wBits
}

// scalar returns the one form that all equal values of a fixed size share.
func (v Value) scalar() (Kind, uint64) {
	if n, ok := v.Int(); ok {
		return KindInt64, uint64(n)
	}
	if f, ok := v.Float(); ok {
		if f == 0 { // of either sign
			return KindFloat64, 0
		}
		return KindFloat64, math.Float64bits(f)
	}
	switch v.Kind {
	case KindBool:
		return KindBool, min(v.bits(), 1)
	case KindTime:
		return KindTime, v.bits()
	}
	return v.Kind, 0
}

func (v Value) canonical() Value {
	switch v.Kind {
	case KindString, KindBytes:
		return Value{KindString, v.data}
	case KindTable:
		return Nested(Table(v.data).canonical())
	case KindArray:
		var data []byte
		items, _ := v.Array()
		for item := range items {
			data = item.canonical().appendTo(data)
		}
		return Value{KindArray, data}
	}
	return word(v.scalar())
}
