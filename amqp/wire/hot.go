package wire

import (
	"encoding/binary"
	"slices"

	"github.com/warrenmq/warren/core/message"
)

// Route is a view of an exchange and a routing key, each a short string, as message.Build takes
// them and message.Message.Route returns them.
type Route []byte

// Exchange returns the exchange's name.
func (r Route) Exchange() []byte { return r[1 : 1+int(r[0])] }

// Key returns the routing key.
func (r Route) Key() []byte { return r[2+int(r[0]):] }

// isRoute reports whether b is exactly two short strings.
func isRoute(b []byte) bool {
	if len(b) == 0 {
		return false
	}
	key := 1 + int(b[0])
	return key < len(b) && key+1+int(b[key]) == len(b)
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// ParsePublish reads the arguments of basic.publish.
func ParsePublish(args []byte) (route Route, mandatory, immediate bool, err error) {
	last := len(args) - 1
	if last < 2 || !isRoute(args[2:last]) {
		return nil, false, false, malformed(BasicPublishID)
	}
	return args[2:last:last], args[last]&1 != 0, args[last]&2 != 0, nil
}

// AppendPublish appends a basic.publish frame, which AppendContent must follow.
func AppendPublish(buf []byte, channel uint16, route Route, mandatory bool) []byte {
	buf = append(appendMethodStart(buf, channel, BasicPublishID, 3+len(route)), 0, 0)
	return append(append(buf, route...), bit(mandatory), FrameEnd)
}

// ParseDeliver reads the arguments of basic.deliver.
func ParseDeliver(args []byte) (consumerTag []byte, tag uint64, redelivered bool, route Route, err error) {
	if len(args) > 0 {
		if n := 1 + int(args[0]); n+9 < len(args) && isRoute(args[n+9:]) {
			return args[1:n:n], binary.BigEndian.Uint64(args[n:]), args[n+8]&1 != 0, args[n+9:], nil
		}
	}
	return nil, 0, false, nil, malformed(BasicDeliverID)
}

// AppendDeliver appends a basic.deliver frame, which AppendContent must follow.
// The consumer tag must fit a short string.
func AppendDeliver(buf []byte, channel uint16, consumerTag string, tag uint64, redelivered bool, route Route) []byte {
	size := byte(len(consumerTag))
	buf = appendMethodStart(buf, channel, BasicDeliverID, 10+int(size)+len(route))
	buf = append(append(buf, size), consumerTag[:size]...)
	buf = append(binary.BigEndian.AppendUint64(buf, tag), bit(redelivered))
	return append(append(buf, route...), FrameEnd)
}

// AppendDelivery is AppendDeliver and AppendContent in one pass, for a message whose body fits
// one frame.
func AppendDelivery(buf []byte, channel uint16, consumerTag string, tag uint64, redelivered bool, m message.Message) []byte {
	route, props, body := m.Parts()
	methodSize, headerSize := methodIDSize+10+len(consumerTag)+len(route), propertiesAt+len(props)
	size := 2*FrameOverhead + methodSize + headerSize
	if len(body) > 0 {
		size += FrameOverhead + len(body)
	}
	at := len(buf)
	buf = slices.Grow(buf, size)[:at+size]

	p := putFrame(buf[at:], FrameMethod, channel, methodSize)
	binary.BigEndian.PutUint32(p, uint32(BasicDeliverID))
	p[4] = byte(len(consumerTag))
	p = p[5+copy(p[5:], consumerTag):]
	binary.BigEndian.PutUint64(p, tag)
	p[8] = bit(redelivered)
	p = putFrame(p[9+copy(p[9:], route)+1:], FrameHeader, channel, headerSize)
	binary.BigEndian.PutUint32(p, uint32(basicClass)<<16)
	binary.BigEndian.PutUint64(p[4:], uint64(len(body)))
	if copy(p[propertiesAt:], props); len(body) > 0 {
		copy(putFrame(p[headerSize+1:], FrameBody, channel, len(body)), body)
	}
	return buf
}

// putFrame writes all of a frame but its payload, and returns p from where that goes.
func putFrame(p []byte, t FrameType, channel uint16, size int) []byte {
	binary.BigEndian.PutUint64(p, uint64(t)<<56|uint64(channel)<<40|uint64(size)<<8)
	p = p[FrameHeaderSize:]
	p[size] = FrameEnd
	return p
}

// Ack, nack and reject all carry a delivery tag and an octet of flags.
const settleSize = 9

// ParseAck reads the arguments of basic.ack.
func ParseAck(args []byte) (tag uint64, multiple bool, err error) {
	if len(args) != settleSize {
		return 0, false, malformed(BasicAckID)
	}
	return binary.BigEndian.Uint64(args), args[8]&1 != 0, nil
}

// ParseNack reads the arguments of basic.nack.
func ParseNack(args []byte) (tag uint64, multiple, requeue bool, err error) {
	if len(args) != settleSize {
		return 0, false, false, malformed(BasicNackID)
	}
	return binary.BigEndian.Uint64(args), args[8]&1 != 0, args[8]&2 != 0, nil
}

// ParseReject reads the arguments of basic.reject.
func ParseReject(args []byte) (tag uint64, requeue bool, err error) {
	if len(args) != settleSize {
		return 0, false, malformed(BasicRejectID)
	}
	return binary.BigEndian.Uint64(args), args[8]&1 != 0, nil
}

// AppendAck appends a basic.ack frame.
func AppendAck(buf []byte, channel uint16, tag uint64, multiple bool) []byte {
	buf = appendMethodStart(buf, channel, BasicAckID, settleSize)
	return append(binary.BigEndian.AppendUint64(buf, tag), bit(multiple), FrameEnd)
}
