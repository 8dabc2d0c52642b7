// Package message holds the immutable message, its properties and its field tables.
//
// All three are plain bytes in the encoding that AMQP 0-9-1 uses, so a message passes from a
// publisher to the log and to consumers without being decoded. Accessors return views, which
// must not be written to; appending to a view is safe, as it has no spare capacity.
package message

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unicode/utf8"
)

// MaxShortString is the most bytes that a name, a routing key or a text property can hold.
// Front ends refuse longer input; this package cuts it, so that an encoding is always well formed.
const MaxShortString = 255

// Message is one immutable pointer-free allocation, and also the form stored in the log:
//
//	u8 length, exchange, u8 length, routing key, u32 length, properties, body
type Message []byte

var errLengths = errors.New("malformed message: its lengths do not fit its size")

// New copies its arguments into a message.
func New(exchange, key string, props Properties, body []byte) Message {
	var route [2 * (1 + MaxShortString)]byte
	return Build(AppendRoute(route[:0], exchange, key), props, body)
}

// Build copies its arguments into a message, with one allocation.
// The route is the exchange and the routing key, encoded as in basic.publish.
func Build(route []byte, props Properties, body []byte) Message {
	props = props.Encoded()
	// Join allocates without zeroing, which make cannot; below this size its loops cost more.
	const worthNotZeroing = 256
	if len(body) >= worthNotZeroing {
		var size [lengthBytes]byte
		binary.BigEndian.PutUint32(size[:], uint32(len(props)))
		return bytes.Join([][]byte{route, size[:], props, body}, nil)
	}
	m := make(Message, len(route)+lengthBytes+len(props)+len(body))
	m.fill(route, props, body)
	return m
}

// lengthBytes is the size of the length of the properties.
const lengthBytes = 4

func (m Message) fill(route []byte, props Properties, body []byte) {
	m = m[copy(m, route):]
	binary.BigEndian.PutUint32(m, uint32(len(props)))
	copy(m[lengthBytes+copy(m[lengthBytes:], props):], body)
}

// AppendRoute appends an exchange and a routing key in the form that Build takes.
func AppendRoute(dst []byte, exchange, key string) []byte {
	return AppendShortString(AppendShortString(dst, exchange), key)
}

// AppendShortString appends s after a length octet.
// A string over MaxShortString bytes is cut to fit, between two runes.
func AppendShortString(dst []byte, s string) []byte {
	s = shorten(s)
	return append(append(dst, byte(len(s))), s...)
}

func shorten(s string) string {
	if len(s) <= MaxShortString {
		return s
	}
	n := MaxShortString
	for n > MaxShortString-utf8.UTFMax+1 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// Parse returns data as a message, without copying. It checks only that the lengths fit,
// which is what makes the accessors safe.
func Parse(data []byte) (Message, error) {
	if len(data) == 0 || len(data) < 2+int(data[0]) {
		return nil, errLengths
	}
	m := Message(data)
	n := m.routeLen()
	if n > len(m) {
		return nil, errLengths
	}
	if props, _, ok := cutLong(m[n:]); !ok || len(props) < flagsLen {
		return nil, errLengths
	}
	return m, nil
}

func (m Message) routeLen() int {
	n := 1 + int(m[0])
	return n + 1 + int(m[n])
}

// Route returns the exchange and the routing key, encoded as in basic.publish and basic.deliver.
func (m Message) Route() []byte {
	n := m.routeLen()
	return m[:n:n]
}

// Exchange returns the name of the exchange that m was published to.
func (m Message) Exchange() []byte {
	n := 1 + int(m[0])
	return m[1:n:n]
}

// Key returns the routing key that m was published with.
func (m Message) Key() []byte {
	n := m.routeLen()
	return m[2+int(m[0]) : n : n]
}

// Properties returns the encoded properties, which are never shorter than their flags.
func (m Message) Properties() Properties {
	n := m.routeLen()
	end := n + 4 + int(binary.BigEndian.Uint32(m[n:]))
	return Properties(m[n+4 : end : end])
}

// Body returns the payload.
func (m Message) Body() []byte {
	n := m.routeLen()
	return m[n+4+int(binary.BigEndian.Uint32(m[n:])) : len(m) : len(m)]
}

// Parts returns Route, Properties and Body at once.
func (m Message) Parts() (route []byte, props Properties, body []byte) {
	n := m.routeLen()
	end := n + 4 + int(binary.BigEndian.Uint32(m[n:]))
	return m[:n:n], Properties(m[n+4 : end : end]), m[end:len(m):len(m)]
}

// WithProperties returns a copy of m that has other properties.
func (m Message) WithProperties(props Properties) Message {
	return Build(m.Route(), props, m.Body())
}

// cutLong splits b after a string with a 32-bit length.
func cutLong(b []byte) (s, rest []byte, ok bool) {
	if len(b) < 4 {
		return nil, nil, false
	}
	n := uint64(binary.BigEndian.Uint32(b))
	if b = b[4:]; n > uint64(len(b)) {
		return nil, nil, false
	}
	return b[:n:n], b[n:], true
}

func appendLong(dst, s []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(s))), s...)
}
