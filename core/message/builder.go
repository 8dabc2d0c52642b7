package message

import (
	"encoding/binary"
	"math/bits"
)

// Builder encodes properties that are given in any order, and allocates nothing
// once it has been used. The zero value is empty.
type Builder struct {
	flags   Field
	fields  [16][]byte // encoded, by position in the flags
	headers Table
	encoded Properties
}

// Reset empties b.
func (b *Builder) Reset() { b.flags, b.headers = 0, b.headers[:0] }

func (b *Builder) field(f Field) *[]byte { return &b.fields[bits.LeadingZeros16(uint16(f))] }

func (b *Builder) set(f Field, encoded ...byte) *[]byte {
	b.flags |= f
	field := b.field(f)
	*field = append((*field)[:0], encoded...)
	return field
}

// SetText sets a field that is a short string. See MaxShortString.
func (b *Builder) SetText(f Field, text []byte) {
	text = text[:min(len(text), MaxShortString)]
	field := b.set(f.oneOf(textFields), byte(len(text)))
	*field = append(*field, text...)
}

// SetOctet sets DeliveryMode or Priority.
func (b *Builder) SetOctet(f Field, v uint8) { b.set(f.oneOf(octetFields), v) }

// SetTimestamp sets the timestamp, in Unix seconds.
func (b *Builder) SetTimestamp(seconds uint64) {
	field := b.set(Timestamp)
	*field = binary.BigEndian.AppendUint64(*field, seconds)
}

// AddHeader adds a string header, without looking for its name. See MaxShortString.
func (b *Builder) AddHeader(name, text []byte) {
	name = name[:min(len(name), MaxShortString)]
	b.flags |= Headers
	b.headers = Value{KindString, text}.appendTo(append(append(b.headers, byte(len(name))), name...))
}

// Properties returns the encoding, which is valid until the next call.
func (b *Builder) Properties() Properties {
	p := binary.BigEndian.AppendUint16(b.encoded[:0], uint16(b.flags))
	for left := b.flags; left != 0; left &^= left.first() {
		if f := left.first(); f == Headers {
			p = appendLong(p, b.headers)
		} else {
			p = append(p, *b.field(f)...)
		}
	}
	b.encoded = p
	return p
}
