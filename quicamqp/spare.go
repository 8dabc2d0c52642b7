package quicamqp

import (
	"context"
	"slices"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/quicvarint"
)

// spare is a copy of bytes that were also written to a stream.
type spare struct {
	stream quic.StreamID
	offset uint64
	data   []byte
}

func (c spare) end() uint64 { return c.offset + uint64(len(c.data)) }

func (c spare) datagram() []byte {
	buf := make([]byte, 0, 16+len(c.data))
	return append(quicvarint.Append(quicvarint.Append(buf, uint64(c.stream)), c.offset), c.data...)
}

func parseSpare(datagram []byte) (spare, *failure) {
	var fields [2]uint64
	for i := range fields {
		value, n, err := quicvarint.Parse(datagram)
		if err != nil {
			return spare{}, violation("a datagram is too short for a stream and an offset")
		}
		fields[i], datagram = value, datagram[n:]
	}
	return spare{quic.StreamID(fields[0]), fields[1], datagram}, nil
}

func (s *session) receiveSpares(conn *quic.Conn) {
	for {
		datagram, err := conn.ReceiveDatagram(context.Background())
		if err != nil {
			return
		}
		c, f := parseSpare(datagram)
		if f != nil {
			s.fail(f)
			return
		}
		s.mu.Lock()
		l := s.lanes[c.stream]
		s.mu.Unlock()
		if l != nil { // a copy can overtake the opening of its stream
			l.offer(c)
		}
	}
}

// maxHeldSpares bounds the copies that wait, for a reader or behind a gap, on one stream.
const maxHeldSpares = 8

// inbox gives out each byte of a stream once, from whichever source has it first.
type inbox struct {
	given uint64
	held  []spare
}

// put reports whether the copy has the very next byte.
func (in *inbox) put(c spare) bool {
	in.held = slices.DeleteFunc(in.held, func(c spare) bool { return c.end() <= in.given })
	if c.end() <= in.given || len(in.held) == maxHeldSpares {
		return false
	}
	in.held = append(in.held, c)
	return c.offset <= in.given
}

// take fills p from a copy that has the next byte, if there is one.
func (in *inbox) take(p []byte) int {
	for _, c := range in.held {
		if c.offset <= in.given && in.given < c.end() {
			return copy(p, in.fresh(c.offset, c.data[:min(uint64(len(c.data)), in.given-c.offset+uint64(len(p)))]))
		}
	}
	return 0
}

// fresh gives out the part of data that is new. It must leave no gap.
func (in *inbox) fresh(offset uint64, data []byte) []byte {
	data = data[min(in.given-offset, uint64(len(data))):]
	in.given += uint64(len(data))
	return data
}
