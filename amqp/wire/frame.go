// Package wire turns AMQP 0-9-1, as RabbitMQ speaks it, into values and back, for either end of
// a connection. It keeps no state and does no I/O.
//
// Every method has a struct, whose Decode copies what it keeps. Field tables are passed through
// unchecked: the caller, who knows the nesting limit, runs message.Table.Validate. The Parse and
// Append functions cover publishing, delivering and settling a second time, on views of the
// caller's buffer and without allocating. Every error is an *Error.
package wire

import "encoding/binary"

// ProtocolHeader opens a connection, and answers a header that names another protocol.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// Heartbeat is a whole heartbeat frame.
const Heartbeat = "\x08\x00\x00\x00\x00\x00\x00\xce"

// A frame is a header (u8 type, u16 channel, u32 payload size), the payload and FrameEnd.
const (
	FrameHeaderSize = 7
	FrameOverhead   = FrameHeaderSize + 1
	FrameEnd        = 0xce
	// MinFrameMax is the lowest frame_max that peers may agree on.
	MinFrameMax = 4096
)

// FrameType says what a frame's payload is.
type FrameType uint8

// The types of frame.
const (
	FrameMethod    FrameType = 1
	FrameHeader    FrameType = 2
	FrameBody      FrameType = 3
	FrameHeartbeat FrameType = 8

	knownFrames = 1<<FrameMethod | 1<<FrameHeader | 1<<FrameBody | 1<<FrameHeartbeat
)

// Frame is one frame. Its payload is a view of the buffer it was parsed from.
type Frame struct {
	Type    FrameType
	Channel uint16
	Payload []byte
}

// ParseFrame reads the frame at the start of buf and returns its size n, or 0 if more bytes are
// needed. A frame of an unknown type, or of more than maxFrame bytes in all, is refused as soon
// as its header is there. As elsewhere, maxFrame is a real limit: 0 does not mean "none".
func ParseFrame(buf []byte, maxFrame int) (f Frame, n int, err error) {
	if len(buf) < FrameHeaderSize {
		return Frame{}, 0, nil
	}
	size := FrameSize(buf)
	switch {
	case uint64(knownFrames)>>buf[0]&1 == 0:
		return Frame{}, 0, Errorf(FrameError, "unknown frame type %d", buf[0])
	case size > int64(maxFrame):
		return Frame{}, 0, Errorf(FrameError, "frame of %d bytes is larger than the limit of %d", size, maxFrame)
	case size > int64(len(buf)):
		return Frame{}, 0, nil
	}
	end := int(size) - 1
	if buf[end] != FrameEnd {
		return Frame{}, 0, Errorf(FrameError, "frame ends with %#02x instead of %#02x", buf[end], FrameEnd)
	}
	return Frame{FrameType(buf[0]), binary.BigEndian.Uint16(buf[1:]), buf[FrameHeaderSize:end:end]}, end + 1, nil
}

// FrameSize returns how many bytes buf must hold for ParseFrame to get further: those of the
// whole frame, or of its header while that is incomplete. Trust it only once ParseFrame has
// returned no error for buf.
func FrameSize(buf []byte) int64 {
	if len(buf) < FrameHeaderSize {
		return FrameHeaderSize
	}
	return int64(binary.BigEndian.Uint32(buf[3:])) + FrameOverhead
}

// AppendFrameStart appends a frame's header. The caller follows it with size bytes and FrameEnd,
// which lets a writer send a large body by reference.
func AppendFrameStart(buf []byte, t FrameType, channel uint16, size int) []byte {
	return append(buf, byte(t), byte(channel>>8), byte(channel), byte(size>>24), byte(size>>16), byte(size>>8), byte(size))
}

// Append appends the whole frame.
func (f Frame) Append(buf []byte) []byte {
	return append(append(AppendFrameStart(buf, f.Type, f.Channel, len(f.Payload)), f.Payload...), FrameEnd)
}

var errNoMethodID = Errorf(FrameError, "method frame is too short to name a method")

// Method splits the payload of a method frame into the method's id and its arguments.
func (f Frame) Method() (id MethodID, args []byte, err error) {
	if len(f.Payload) < methodIDSize {
		return 0, nil, errNoMethodID
	}
	return MethodID(binary.BigEndian.Uint32(f.Payload)), f.Payload[methodIDSize:], nil
}
