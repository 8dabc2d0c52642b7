package message

import (
	"strings"
	"unsafe"
)

// Assembly builds a message whose body arrives in pieces. It is a strings.Builder
// underneath, as that is the one buffer that is not zeroed before it is filled.
type Assembly struct{ data *strings.Builder }

// Assemble starts a message with an empty body.
func Assemble(route []byte, props Properties) Assembly {
	a := Assembly{new(strings.Builder)}
	a.Append(Build(route, props, nil))
	return a
}

// Len returns the message's size so far.
func (a Assembly) Len() int { return a.data.Len() }

// Cap returns the size that it can reach without moving.
func (a Assembly) Cap() int { return a.data.Cap() }

// Resize moves the message to a buffer of this size.
func (a *Assembly) Resize(size int) {
	moved := new(strings.Builder)
	moved.Grow(size)
	moved.WriteString(a.data.String())
	a.data = moved
}

// Append adds to the body.
func (a Assembly) Append(piece []byte) { a.data.Write(piece) }

// Message returns the message so far, without copying: a Message is as immutable as a string.
func (a Assembly) Message() Message {
	return unsafe.Slice(unsafe.StringData(a.data.String()), a.data.Len())
}
