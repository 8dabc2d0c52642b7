package wire

import (
	"encoding/binary"

	"github.com/warrenmq/warren/core/message"
)

// codec walks a method's arguments in either direction, so that each method lists them once.
type codec struct {
	decoding bool
	short    bool   // the input ran out
	buf      []byte // the input that is left, or the output so far
	start    int    // of the frame in the output
}

func decoder(args []byte) codec { return codec{decoding: true, buf: args} }

func (c *codec) decoded(id MethodID) error {
	if c.short || len(c.buf) > 0 {
		return malformed(id)
	}
	return nil
}

func encoder(buf []byte, channel uint16, id MethodID) codec {
	return codec{buf: appendMethodStart(buf, channel, id, 0), start: len(buf)}
}

func (c *codec) encoded() []byte {
	frame := c.buf[c.start:]
	binary.BigEndian.PutUint32(frame[3:], uint32(len(frame)-FrameHeaderSize))
	return append(c.buf, FrameEnd)
}

func appendMethodStart(buf []byte, channel uint16, id MethodID, argsSize int) []byte {
	return binary.BigEndian.AppendUint32(AppendFrameStart(buf, FrameMethod, channel, methodIDSize+argsSize), uint32(id))
}

func (c *codec) take(n uint64) []byte {
	if n > uint64(len(c.buf)) {
		c.short = true
		return nil
	}
	b := c.buf[:n]
	c.buf = c.buf[n:]
	return b
}

// number appends v in size bytes and returns it, or returns the next size bytes of input.
func (c *codec) number(v, size uint64) uint64 {
	if !c.decoding {
		for ; size > 0; size-- {
			c.buf = append(c.buf, byte(v>>(8*size-8)))
		}
		return v
	}
	v = 0
	for _, b := range c.take(size) {
		v = v<<8 | uint64(b)
	}
	return v
}

func (c *codec) u8(p *uint8)   { *p = uint8(c.number(uint64(*p), 1)) }
func (c *codec) u16(p *uint16) { *p = uint16(c.number(uint64(*p), 2)) }
func (c *codec) u32(p *uint32) { *p = uint32(c.number(uint64(*p), 4)) }
func (c *codec) u64(p *uint64) { *p = c.number(*p, 8) }

// bits packs neighbouring flags into one octet, the first lowest.
func (c *codec) bits(flags ...*bool) {
	var octet uint8
	for i, p := range flags {
		if *p {
			octet |= 1 << i
		}
	}
	c.u8(&octet)
	for i, p := range flags {
		*p = octet>>i&1 != 0
	}
}

func (c *codec) shortStr(p *string) {
	if c.decoding {
		*p = string(c.take(c.number(0, 1)))
	} else {
		c.buf = message.AppendShortString(c.buf, *p)
	}
}

func (c *codec) longStr(p *string) {
	if n := c.number(uint64(len(*p)), 4); c.decoding {
		*p = string(c.take(n))
	} else {
		c.buf = append(c.buf, *p...)
	}
}

func (c *codec) table(p *message.Table) {
	if n := c.number(uint64(len(*p)), 4); c.decoding {
		*p = append(message.Table(nil), c.take(n)...)
	} else {
		c.buf = append(c.buf, *p...)
	}
}

// ticket skips the reserved field that starts many methods.
func (c *codec) ticket() { c.number(0, 2) }
