package wire

import "fmt"

//go:generate go run gen.go

// MethodID is a class id and a method id, as they start a method frame: class<<16 | method.
type MethodID uint32

const methodIDSize = 4

// Method is a pointer to the struct of any method.
type Method interface {
	ID() MethodID
	// Decode reads the arguments that Frame.Method returned.
	Decode(args []byte) error
	// Append appends a whole frame. A short string over 255 bytes is cut between two runes.
	Append(buf []byte, channel uint16) []byte
}

type methodInfo struct {
	name string
	new  func() Method
}

// Class returns the class id.
func (id MethodID) Class() uint16 { return uint16(id >> 16) }

// Method returns the id within the class.
func (id MethodID) Method() uint16 { return uint16(id) }

// String returns the spec's name, such as "queue.declare".
func (id MethodID) String() string {
	if info, ok := methods[id]; ok {
		return info.name
	}
	return fmt.Sprintf("method %d of class %d", id.Method(), id.Class())
}

// DecodeMethod decodes the arguments of any method.
func DecodeMethod(id MethodID, args []byte) (Method, error) {
	info, ok := methods[id]
	if !ok {
		return nil, Errorf(NotImplemented, "unknown %v", id)
	}
	m := info.new()
	if err := m.Decode(args); err != nil {
		return nil, err
	}
	return m, nil
}

func malformed(id MethodID) error {
	return Errorf(FrameError, "the arguments of %v do not fit the size of its frame", id)
}
