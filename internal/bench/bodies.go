package bench

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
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
	mask   uint64
	random []byte
}

func newBodies(size int) *bodies {
	random := make([]byte, size+windows)
	_, _ = rand.Read(random) // never fails
	return &bodies{size, binary.LittleEndian.Uint64(random), random}
}

func (b *bodies) window(n int64) []byte { return b.random[n*61&(windows-1):][:b.size] }

// appendFrames appends the body frames of message n.
func (b *bodies) appendFrames(buf []byte, n int64, maxFrame int) []byte {
	at := len(buf) + wire.FrameHeaderSize
	buf = wire.AppendBody(buf, channel, b.window(n), maxFrame)
	binary.LittleEndian.PutUint64(buf[at:], uint64(n))
	binary.LittleEndian.PutUint64(buf[at+8:], uint64(n)^b.mask)
	return buf
}

// read checks the content frames that follow a deliver, and returns the message's number.
func (b *bodies) read(c *conn) (n int64, err error) {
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
	n = int64(binary.LittleEndian.Uint64(piece))
	if binary.LittleEndian.Uint64(piece[8:]) != uint64(n)^b.mask {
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
