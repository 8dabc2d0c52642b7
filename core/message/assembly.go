package message

import (
	"slices"
	"strings"
	"unsafe"
)

// Assembly builds a message whose body arrives in pieces.
type Assembly struct{ data []byte }

// Assemble starts a message with an empty body.
func Assemble(route []byte, props Properties) Assembly { return Assembly{Build(route, props, nil)} }

// Len returns the message's size so far.
func (a *Assembly) Len() int { return len(a.data) }

// Cap returns the size that it can reach without moving.
func (a *Assembly) Cap() int { return cap(a.data) }

// Resize moves the message to a buffer of this size. It takes that of a
// strings.Builder, the one buffer that is not zeroed before it is filled.
func (a *Assembly) Resize(size int) {
	var moved strings.Builder
	moved.Grow(size)
	moved.Write(a.data)
	a.data = unsafe.Slice(unsafe.StringData(moved.String()), moved.Cap())[:moved.Len()]
}

// Append adds to the body.
func (a *Assembly) Append(piece []byte) { a.data = append(a.data, piece...) }

// Extend adds n bytes to the body, within Cap, and returns them. They hold stale
// memory, so the caller must fill them all before it uses the message.
func (a *Assembly) Extend(n int) []byte {
	a.data = a.data[:len(a.data)+n]
	return a.data[len(a.data)-n:]
}

// Message returns the message so far, without copying.
func (a *Assembly) Message() Message { return slices.Clip(a.data) }
