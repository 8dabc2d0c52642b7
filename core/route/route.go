// Package route matches messages against the bindings of one exchange. It has
// no I/O or clock, and does not know what a target is.
package route

import (
	"errors"
	"fmt"

	"github.com/warrenmq/warren/core/message"
)

// ErrUnknownKind is wrapped by New's error for an exchange type that it does not have.
var ErrUnknownKind = errors.New("unknown exchange type")

// Binding leads from an exchange to a target. While it is in an Index it must
// not be changed or added to another.
type Binding[T comparable] struct {
	Key    string
	Args   message.Table
	Target T
	// Name identifies the target across restarts. Consistent hashing places by it.
	Name string

	slot int // its place in a bag
}

// Index holds the bindings of one exchange. Calls to Match may run concurrently
// with each other, but not with Add or Remove.
type Index[T comparable] interface {
	// Add adds a binding that equals none in the Index, or says why it is invalid.
	Add(b *Binding[T]) error
	// Remove removes the very binding that was added, and ignores any other.
	Remove(b *Binding[T])
	// Match appends the targets for a message to out. A target may appear more
	// than once. The order changes only with the bindings.
	Match(key []byte, props message.Properties, out []T) []T
	// KeyOnly reports whether Match depends on the key alone.
	KeyOnly() bool
}

// New returns an empty Index for an exchange of the given type and arguments.
func New[T comparable](kind string, args message.Table) (Index[T], error) {
	switch kind {
	case "direct":
		return &direct[T]{}, nil
	case "fanout":
		return &fanout[T]{}, nil
	case "topic":
		return &cached[T]{Index: &topic[T]{}}, nil
	case "headers":
		return &headers[T]{}, nil
	case "x-consistent-hash":
		return newConsistentHash[T](args)
	}
	return nil, fmt.Errorf("%w %q: use direct, fanout, topic, headers or x-consistent-hash", ErrUnknownKind, kind)
}
