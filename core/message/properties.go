package message

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
)

// Properties are encoded as in an AMQP content header: 16 flag bits, then the fields that are
// present. Nil has no fields. Methods that change a field return a copy.
type Properties []byte

// Field names a property by its flag bit. Fields can be or-ed into a mask for Has.
type Field uint16

// The properties of the basic class, in the order of their encoding.
const (
	ContentType Field = 1 << (15 - iota)
	ContentEncoding
	Headers
	DeliveryMode
	Priority
	CorrelationID
	ReplyTo
	Expiration
	MessageID
	Timestamp
	Type
	UserID
	AppID
	ClusterID
)

// The values of DeliveryMode.
const (
	ModeTransient  = 1
	ModePersistent = 2
)

const (
	flagsLen      = 2
	unknownFields = ClusterID - 1
	octetFields   = DeliveryMode | Priority
	textFields    = ^(Headers | octetFields | Timestamp | unknownFields)
)

var (
	noProperties = Properties{0, 0}

	errPropertiesShort = errors.New("malformed properties: a field runs past the end")
	errPropertiesLong  = errors.New("malformed properties: bytes follow the last field")
)

// Encoded returns p as it goes on the wire, where no fields still take the two bytes of flags.
func (p Properties) Encoded() Properties {
	if len(p) == 0 {
		return noProperties
	}
	return p
}

func (p Properties) flags() Field {
	if len(p) < flagsLen {
		return 0
	}
	return Field(p[0])<<8 | Field(p[1])
}

// first returns the field of a non-empty mask that is encoded first.
func (f Field) first() Field { return ContentType >> bits.LeadingZeros16(uint16(f)) }

// end returns where field f ends if it starts at offset at. The result may lie beyond p.
func (p Properties) end(f Field, at int) int {
	switch {
	case at >= len(p) || f&octetFields != 0:
		return at + 1
	case f&textFields != 0:
		return at + 1 + int(p[at])
	case f == Timestamp:
		return at + 8
	}
	if _, rest, ok := cutLong(p[at:]); ok {
		return len(p) - len(rest)
	}
	return len(p) + 1
}

// start returns the offset at which field f is, or would be inserted.
func (p Properties) start(f Field) int {
	at := flagsLen
	for before := p.flags() &^ (f | (f - 1)); before != 0; {
		next := before.first()
		at = p.end(next, at)
		before &^= next
	}
	return at
}

// field returns the encoding of f, with any length prefix, or nil.
func (p Properties) field(f Field) []byte {
	if !p.Has(f) {
		return nil
	}
	at := p.start(f)
	if end := p.end(f, at); end <= len(p) {
		return p[at:end:end]
	}
	return nil
}

// Validate checks the whole structure, with headers nested at most maxDepth deep. It returns p
// itself, or a copy if a header of type L had to become l (see Table.Validate).
func (p Properties) Validate(maxDepth int) (Properties, error) {
	if len(p) == 0 {
		return p, nil
	}
	flags, at := p.flags(), flagsLen
	if flags&unknownFields != 0 {
		return nil, fmt.Errorf("malformed properties: unknown flags %#04x", uint16(flags&unknownFields))
	}
	for left := flags; left != 0; {
		f := left.first()
		at = p.end(f, at)
		left &^= f
	}
	switch {
	case at > len(p):
		return nil, errPropertiesShort
	case at < len(p):
		return nil, errPropertiesLong
	case flags&Headers == 0:
		return p, nil
	}
	headers, changed, err := p.Headers().validate(maxDepth)
	if err != nil {
		return nil, fmt.Errorf("headers: %w", err)
	}
	if changed {
		return p.WithHeaders(headers), nil
	}
	return p, nil
}

// Has reports whether any field in mask is present.
func (p Properties) Has(mask Field) bool { return p.flags()&mask != 0 }

// Persistent reports whether the delivery mode asks for the message to survive a restart.
func (p Properties) Persistent() bool {
	return p.Has(DeliveryMode) && p.octet(DeliveryMode) == ModePersistent
}

// Priority returns the priority, or 0 if there is none.
func (p Properties) Priority() uint8 { return p.octet(Priority) }

// Octet returns DeliveryMode or Priority, and whether it is present.
func (p Properties) Octet(f Field) (uint8, bool) { return p.octet(f), p.Has(f & octetFields) }

func (p Properties) octet(f Field) uint8 {
	if b := p.field(f & octetFields); b != nil {
		return b[0]
	}
	return 0
}

// Headers returns the application headers, or nil if there are none.
func (p Properties) Headers() Table {
	if b := p.field(Headers); b != nil {
		return b[4:]
	}
	return nil
}

// Text returns a field that is a short string, and whether it is present.
func (p Properties) Text(f Field) ([]byte, bool) {
	if b := p.field(f & textFields); b != nil {
		return b[1:], true
	}
	return nil, false
}

// Timestamp returns the timestamp, in Unix seconds, and whether it is present.
func (p Properties) Timestamp() (uint64, bool) {
	if b := p.field(Timestamp); b != nil {
		return binary.BigEndian.Uint64(b), true
	}
	return 0, false
}

// WithText sets a field that is a short string. See MaxShortString.
func (p Properties) WithText(f Field, s string) Properties {
	var buf [1 + MaxShortString]byte
	return p.replace(f.oneOf(textFields), AppendShortString(buf[:0], s))
}

// WithHeaders sets the headers. An empty table is still present; Without removes it.
func (p Properties) WithHeaders(t Table) Properties {
	return p.replace(Headers, appendLong(nil, t))
}

// WithOctet sets DeliveryMode or Priority.
func (p Properties) WithOctet(f Field, v uint8) Properties {
	return p.replace(f.oneOf(octetFields), []byte{v})
}

// WithTimestamp sets the timestamp, in Unix seconds.
func (p Properties) WithTimestamp(seconds uint64) Properties {
	var buf [8]byte
	return p.replace(Timestamp, binary.BigEndian.AppendUint64(buf[:0], seconds))
}

// Without removes the fields in mask.
func (p Properties) Without(mask Field) Properties {
	mask &= p.flags()
	if mask == 0 {
		return slices.Clone(p.Encoded())
	}
	for ; mask != 0; mask &^= mask.first() {
		p = p.replace(mask.first(), nil)
	}
	return p
}

func (f Field) oneOf(allowed Field) Field {
	if f&allowed == 0 || f != f.first() {
		panic(fmt.Sprintf("message: property %#04x does not have this type", uint16(f)))
	}
	return f
}

// replace copies p with a new encoding of field f, or without f if that is nil.
func (p Properties) replace(f Field, encoded []byte) Properties {
	p = p.Encoded()
	at, flags := p.start(f), p.flags()|f
	if encoded == nil {
		flags &^= f
	}
	out := slices.Concat(p[:at], encoded, p[at+len(p.field(f)):])
	binary.BigEndian.PutUint16(out, uint16(flags))
	return out
}
