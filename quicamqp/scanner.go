package quicamqp

import (
	"encoding/binary"

	"github.com/warrenmq/warren/amqp/wire"
)

// scanner follows the frames of a channel's stream without holding on to them.
type scanner struct {
	channel uint16 // of the first frame; 0 until then
	header  [wire.FrameHeaderSize]byte
	have    int   // bytes of header
	left    int64 // of the frame, after its header
}

// scan takes the stream's next bytes, and returns how many frames end in them.
func (s *scanner) scan(p []byte) (frames uint64, f *failure) {
	for len(p) > 0 {
		if s.left > 0 {
			n := min(s.left, int64(len(p)))
			if p, s.left = p[n:], s.left-n; s.left == 0 {
				frames++
			}
			continue
		}
		n := copy(s.header[s.have:], p)
		if p, s.have = p[n:], s.have+n; s.have < len(s.header) {
			break
		}
		s.have, s.left = 0, wire.FrameSize(s.header[:])-wire.FrameHeaderSize
		switch channel := channelOf(s.header[:]); {
		case channel == 0:
			return frames, violation("a frame for channel 0 came outside the control stream")
		case s.channel == 0:
			s.channel = channel
		case channel != s.channel:
			return frames, violation("a frame for channel %d came on the stream of channel %d", channel, s.channel)
		}
	}
	return frames, nil
}

func channelOf(header []byte) uint16 { return binary.BigEndian.Uint16(header[1:]) }

// methodOf returns the method that a frame starts with, or 0.
func methodOf(frame []byte) wire.MethodID {
	if len(frame) < methodStart || wire.FrameType(frame[0]) != wire.FrameMethod {
		return 0
	}
	return wire.MethodID(binary.BigEndian.Uint32(frame[wire.FrameHeaderSize:]))
}

// methodStart is the size of a frame's header and a method's id.
const methodStart = wire.FrameHeaderSize + 4
