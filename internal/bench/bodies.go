package bench

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"

	"github.com/warrenmq/warren/amqp/wire"
)

const (
	stampSize = 16
	windows   = 4096
)

var errCorrupt = errors.New("verification failed: a body is not what was published")

// bodies makes and checks one publisher's bodies. Each is a stamp (the message's number, and the
// same under a random mask) over a window into random bytes. The window moves with the number,
// so a piece of another message does not pass, and making a body costs only a copy.
type bodies struct {
	size   int
	text   bool // only letters and digits, which JSON and WebSocket carry as they are
	mask   uint64
	random []byte
}

func newBodies(size int, text bool) *bodies {
	random := make([]byte, size+windows)
	_, _ = rand.Read(random) // never fails
	mask := binary.LittleEndian.Uint64(random)
	if text {
		for i, b := range random {
			random[i] = 'a' + b%26
		}
	}
	return &bodies{size, text, mask, random}
}

func (b *bodies) window(n int64) []byte { return b.random[n*61&(windows-1):][:b.size] }

// A stamp in text is in hexadecimal, and so has room for only a part of the masked number.
const textCheckBits = 24

func (b *bodies) textStamp(n int64) uint64 {
	return uint64(n)<<textCheckBits | (uint64(n)^b.mask)&(1<<textCheckBits-1)
}

// stamp writes n over the start of a body.
func (b *bodies) stamp(body []byte, n int64) {
	if b.text {
		var raw [8]byte
		binary.BigEndian.PutUint64(raw[:], b.textStamp(n))
		hex.Encode(body, raw[:])
		return
	}
	binary.LittleEndian.PutUint64(body, uint64(n))
	binary.LittleEndian.PutUint64(body[8:], uint64(n)^b.mask)
}

// number reads a stamp, and reports whether it is one of these bodies'.
func (b *bodies) number(body []byte) (n int64, ok bool) {
	if b.text {
		var raw [8]byte
		_, err := hex.Decode(raw[:], body[:stampSize])
		stamp := binary.BigEndian.Uint64(raw[:])
		n = int64(stamp >> textCheckBits)
		return n, err == nil && stamp == b.textStamp(n)
	}
	n = int64(binary.LittleEndian.Uint64(body))
	return n, binary.LittleEndian.Uint64(body[8:]) == uint64(n)^b.mask
}

// append appends the body of message n.
func (b *bodies) append(buf []byte, n int64) []byte {
	buf = append(buf, b.window(n)...)
	b.stamp(buf[len(buf)-b.size:], n)
	return buf
}

// check returns the number of a whole body.
func (b *bodies) check(body []byte) (int64, error) {
	if len(body) == b.size {
		if n, ok := b.number(body); ok && bytes.Equal(body[stampSize:], b.window(n)[stampSize:]) {
			return n, nil
		}
	}
	return 0, errCorrupt
}

// appendFrames appends the body frames of message n.
func (b *bodies) appendFrames(buf []byte, n int64, maxFrame int) []byte {
	at := len(buf) + wire.FrameHeaderSize
	buf = wire.AppendBody(buf, channel, b.window(n), maxFrame)
	b.stamp(buf[at:], n)
	return buf
}

// read checks the content frames that follow a deliver, and returns the message's number.
func (b *bodies) read(c *conn) (int64, error) {
	header, err := c.frame(wire.FrameHeader)
	if err != nil {
		return 0, err
	}
	size, _, err := wire.ParseHeader(header)
	if err != nil {
		return 0, err
	}
	if size != uint64(b.size) {
		return 0, errCorrupt
	}
	piece, err := c.frame(wire.FrameBody)
	for err == nil && len(piece) < stampSize { // a broker may split a body anywhere
		start := bytes.Clone(piece)
		piece, err = c.frame(wire.FrameBody)
		piece = append(start, piece...)
	}
	if err != nil {
		return 0, err
	}
	n, ok := b.number(piece)
	if !ok {
		return 0, errCorrupt
	}
	want := b.window(n)[stampSize:]
	for piece = piece[stampSize:]; bytes.HasPrefix(want, piece); {
		if want = want[len(piece):]; len(want) == 0 {
			return n, nil
		}
		if piece, err = c.frame(wire.FrameBody); err != nil {
			return 0, err
		}
	}
	return 0, errCorrupt
}
