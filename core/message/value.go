package message

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Kind is a value's type letter. These are RabbitMQ's letters, which differ from the spec's.
type Kind byte

// The types of value.
const (
	KindBool    Kind = 't'
	KindInt8    Kind = 'b'
	KindUint8   Kind = 'B'
	KindInt16   Kind = 's'
	KindUint16  Kind = 'u'
	KindInt32   Kind = 'I'
	KindUint32  Kind = 'i'
	KindInt64   Kind = 'l'
	KindFloat32 Kind = 'f'
	KindFloat64 Kind = 'd'
	KindDecimal Kind = 'D'
	KindString  Kind = 'S'
	KindBytes   Kind = 'x'
	KindArray   Kind = 'A'
	KindTime    Kind = 'T'
	KindTable   Kind = 'F'
	KindVoid    Kind = 'V'

	kindSpecInt64 Kind = 'L' // read as KindInt64
)

// prefixed is the size of a kind whose bytes follow a 32-bit length.
const prefixed = -1

var kinds = [256]struct {
	name string
	size int
}{
	KindBool: {"bool", 1}, KindInt8: {"byte", 1}, KindUint8: {"unsignedbyte", 1},
	KindInt16: {"short", 2}, KindUint16: {"unsignedshort", 2},
	KindInt32: {"signedint", 4}, KindUint32: {"unsignedint", 4},
	KindInt64: {"long", 8}, kindSpecInt64: {"long", 8},
	KindFloat32: {"float", 4}, KindFloat64: {"double", 8}, KindDecimal: {"decimal", 5},
	KindString: {"longstr", prefixed}, KindBytes: {"binary", prefixed},
	KindArray: {"array", prefixed}, KindTable: {"table", prefixed},
	KindTime: {"timestamp", 8}, KindVoid: {"void", 0},
}

// Value is one value of a table or an array, as a view of its encoding. The zero Value, which
// Table.Get returns for a missing field, has no type, and is encoded as void.
type Value struct {
	Kind Kind
	data []byte // without the type letter and any length
}

// cutValue splits b after its first value.
func cutValue(b []byte) (v Value, rest []byte, ok bool) {
	if len(b) == 0 {
		return Value{}, nil, false
	}
	kind, info := Kind(b[0]), &kinds[b[0]]
	b = b[1:]
	switch {
	case info.size == prefixed:
		data, rest, ok := cutLong(b)
		return Value{kind, data}, rest, ok
	case info.name == "" || len(b) < info.size:
		return Value{}, nil, false
	case kind == kindSpecInt64:
		kind = KindInt64
	}
	return Value{kind, b[:info.size:info.size]}, b[info.size:], true
}

func (v Value) appendTo(dst []byte) []byte {
	if v.Kind == 0 {
		v = Void()
	}
	dst = append(dst, byte(v.Kind))
	if kinds[v.Kind].size == prefixed {
		return appendLong(dst, v.data)
	}
	return append(dst, v.data...)
}

func word(kind Kind, bits uint64) Value {
	return Value{kind, binary.BigEndian.AppendUint64(make([]byte, 0, 8), bits)[8-kinds[kind].size:]}
}

// bits returns the bytes of a fixed-size value as a number.
func (v Value) bits() (n uint64) {
	for _, b := range v.data {
		n = n<<8 | uint64(b)
	}
	return n
}

// String makes a long string.
func String(s string) Value { return Value{KindString, []byte(s)} }

// Bytes makes a byte array that refers to b.
func Bytes(b []byte) Value { return Value{KindBytes, slices.Clip(b)} }

// Int32 makes a signed 32-bit integer.
func Int32(n int32) Value { return word(KindInt32, uint64(n)) }

// Int64 makes a signed 64-bit integer.
func Int64(n int64) Value { return word(KindInt64, uint64(n)) }

// Float64 makes a double.
func Float64(f float64) Value { return word(KindFloat64, math.Float64bits(f)) }

// Time makes a timestamp from Unix seconds.
func Time(seconds uint64) Value { return word(KindTime, seconds) }

// Bool makes a boolean.
func Bool(b bool) Value {
	if b {
		return word(KindBool, 1)
	}
	return word(KindBool, 0)
}

// Nested makes a table value that refers to t.
func Nested(t Table) Value { return Value{KindTable, slices.Clip(t)} }

// Array makes an array.
func Array(items ...Value) Value {
	var data []byte
	for _, item := range items {
		data = item.appendTo(data)
	}
	return Value{KindArray, data}
}

// Void makes the value that stands for none.
func Void() Value { return Value{Kind: KindVoid} }

// Int returns an integer of any width.
func (v Value) Int() (int64, bool) {
	switch v.Kind {
	case KindInt8:
		return int64(int8(v.bits())), true
	case KindInt16:
		return int64(int16(v.bits())), true
	case KindInt32:
		return int64(int32(v.bits())), true
	case KindUint8, KindUint16, KindUint32, KindInt64:
		return int64(v.bits()), true
	}
	return 0, false
}

// Float returns a float, a double or a decimal.
func (v Value) Float() (float64, bool) {
	switch v.Kind {
	case KindFloat32:
		return float64(math.Float32frombits(uint32(v.bits()))), true
	case KindFloat64:
		return math.Float64frombits(v.bits()), true
	case KindDecimal:
		return float64(int32(v.bits())) / math.Pow10(int(v.bits()>>32)), true
	}
	return 0, false
}

// Text returns a long string or a byte array. Neither need be UTF-8.
func (v Value) Text() ([]byte, bool) {
	if v.Kind != KindString && v.Kind != KindBytes {
		return nil, false
	}
	return v.data, true
}

// Bool returns a boolean.
func (v Value) Bool() (value, ok bool) {
	return v.Kind == KindBool && v.bits() != 0, v.Kind == KindBool
}

// Time returns a timestamp, in Unix seconds.
func (v Value) Time() (uint64, bool) {
	if v.Kind != KindTime {
		return 0, false
	}
	return v.bits(), true
}

// Table returns a nested table.
func (v Value) Table() (Table, bool) {
	if v.Kind != KindTable {
		return nil, false
	}
	return v.data, true
}

// Array returns the items of an array. For any other kind the sequence is empty.
func (v Value) Array() (iter.Seq[Value], bool) {
	return func(yield func(Value) bool) {
		for b := v.data; v.Kind == KindArray; {
			item, rest, ok := cutValue(b)
			if !ok || !yield(item) {
				return
			}
			b = rest
		}
	}, v.Kind == KindArray
}

// IsVoid reports whether v is the value that stands for none.
func (v Value) IsVoid() bool { return v.Kind == KindVoid }

// TypeName returns the word that RabbitMQ's error texts use for the type.
func (v Value) TypeName() string { return kinds[v.Kind].name }

// String renders v for people. A string appears as it is, without quotes.
func (v Value) String() string {
	if n, ok := v.Int(); ok {
		return strconv.FormatInt(n, 10)
	}
	var parts []string
	switch v.Kind {
	case KindString, KindBytes:
		return string(v.data)
	case KindBool:
		return strconv.FormatBool(v.bits() != 0)
	case KindTime:
		return strconv.FormatUint(v.bits(), 10)
	case KindFloat32:
		return fmt.Sprint(math.Float32frombits(uint32(v.bits())))
	case KindFloat64, KindDecimal:
		f, _ := v.Float()
		return fmt.Sprint(f)
	case KindTable:
		for name, item := range Table(v.data).All() {
			parts = append(parts, string(name)+": "+item.String())
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case KindArray:
		items, _ := v.Array()
		for item := range items {
			parts = append(parts, item.String())
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return "void"
}
