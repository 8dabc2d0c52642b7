package transports

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/gobwas/ws"
)

var errWebSocketFrame = errors.New("bad WebSocket frame")

// webSocketDecoder turns frames into their payloads in place, however the input
// is cut. So a connection needs no buffer or goroutine of its own, and a read
// that times out loses nothing.
type webSocketDecoder struct {
	state  ws.State
	onPing func(payload []byte)

	head    [ws.MaxHeaderSize]byte // as much of the next header as has come
	headLen int
	parsing bytes.Reader
	scratch [ws.MaxHeaderSize]byte

	frame   ws.Header
	left    int64 // of its payload
	control []byte
}

// decode leaves the payloads at the start of p and returns their size. The error
// is io.EOF after a close frame.
func (d *webSocketDecoder) decode(p []byte) (n int, err error) {
	for rest := p; len(rest) > 0 && err == nil; {
		if d.left == 0 {
			var whole bool
			if rest, whole, err = d.readHeader(rest); !whole {
				break
			}
		}
		piece := rest[:min(int64(len(rest)), d.left)]
		if rest = rest[len(piece):]; d.frame.Masked {
			ws.Cipher(piece, d.frame.Mask, int((d.frame.Length-d.left)%4))
		}
		if d.left -= int64(len(piece)); d.frame.OpCode.IsData() {
			n += copy(p[n:], piece)
		} else if d.control = append(d.control, piece...); d.left == 0 {
			err = d.handleControl()
		}
	}
	return n, err
}

func (d *webSocketDecoder) readHeader(p []byte) (rest []byte, whole bool, err error) {
	had := d.headLen
	d.headLen += copy(d.head[had:], p)
	d.parsing.Reset(d.head[:d.headLen])
	d.frame, err = ws.ReadHeaderBuffer(&d.parsing, d.scratch[:])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, false, nil
	}
	if err == nil {
		err = ws.CheckHeader(d.frame, d.state)
	}
	if err != nil {
		return nil, false, fmt.Errorf("%w: %w", errWebSocketFrame, err)
	}
	if d.frame.OpCode.IsData() {
		if d.state = d.state.Clear(ws.StateFragmented); !d.frame.Fin {
			d.state = d.state.Set(ws.StateFragmented)
		}
	}
	rest = p[d.headLen-d.parsing.Len()-had:]
	d.headLen, d.left = 0, d.frame.Length
	return rest, true, nil
}

func (d *webSocketDecoder) handleControl() error {
	payload := d.control
	d.control = nil
	switch d.frame.OpCode {
	case ws.OpClose:
		return io.EOF
	case ws.OpPing:
		d.onPing(payload)
	}
	return nil
}
