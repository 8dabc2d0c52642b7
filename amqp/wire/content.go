package wire

import (
	"encoding/binary"

	"github.com/warrenmq/warren/core/message"
)

const (
	basicClass = uint16(BasicPublishID >> 16)
	// A content header is u16 class, u16 weight, u64 body size, then the properties.
	propertiesAt = 12
)

var errHeader = Errorf(FrameError, "content header is too short")

// ParseHeader reads the payload of a content header frame. The properties are a view, which the
// caller validates.
func ParseHeader(payload []byte) (bodySize uint64, props message.Properties, err error) {
	if len(payload) < propertiesAt+2 {
		return 0, nil, errHeader
	}
	if class := binary.BigEndian.Uint16(payload); class != basicClass {
		return 0, nil, Errorf(UnexpectedFrame, "expected content header for class %d, got one for class %d instead", basicClass, class)
	}
	return binary.BigEndian.Uint64(payload[4:]), payload[propertiesAt:], nil
}

// AppendHeader appends a content header frame.
func AppendHeader(buf []byte, channel uint16, props message.Properties, bodySize int) []byte {
	props = props.Encoded()
	buf = AppendFrameStart(buf, FrameHeader, channel, propertiesAt+len(props))
	buf = binary.BigEndian.AppendUint32(buf, uint32(basicClass)<<16)
	buf = binary.BigEndian.AppendUint64(buf, uint64(bodySize))
	return append(append(buf, props...), FrameEnd)
}

// CutBody splits off as much of a body as one frame of at most maxFrame bytes can carry.
// To send the piece by reference, put AppendFrameStart before it and FrameEnd after.
func CutBody(body []byte, maxFrame int) (piece, rest []byte) {
	n := min(len(body), max(maxFrame-FrameOverhead, 1))
	return body[:n], body[n:]
}

// AppendBody appends a body as frames of at most maxFrame bytes. An empty body has no frame.
func AppendBody(buf []byte, channel uint16, body []byte, maxFrame int) []byte {
	for len(body) > 0 {
		var piece []byte
		piece, body = CutBody(body, maxFrame)
		buf = append(append(AppendFrameStart(buf, FrameBody, channel, len(piece)), piece...), FrameEnd)
	}
	return buf
}

// AppendContent appends the header and body frames that follow a publish, deliver, get-ok or return.
func AppendContent(buf []byte, channel uint16, props message.Properties, body []byte, maxFrame int) []byte {
	return AppendBody(AppendHeader(buf, channel, props, len(body)), channel, body, maxFrame)
}
