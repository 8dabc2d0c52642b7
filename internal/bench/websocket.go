package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
)

// webSocket carries STOMP frames of text as a browser does, one in each message (RFC 6455). A
// library's client costs as much for each message as the broker does; this one works in place on
// a whole batch. One goroutine at a time may write.
type webSocket struct {
	net.Conn

	out  []byte
	mask []byte // the masking key, repeated

	header  []byte // the start of a frame's header, from the last read
	left    uint64 // of the current frame's payload
	control bool   // the payload is not data
	closed  bool
}

// upgrade makes the opening handshake, after which a STOMP broker waits for the client.
func upgrade(c *conn, e endpoint) error {
	key := base64.StdEncoding.EncodeToString([]byte(rand.Text()[:16]))
	err := c.write(fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\nSec-WebSocket-Protocol: v12.stomp\r\n\r\n", cmp.Or(e.path, "/ws"), e.address, key))
	if err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(c.sock), nil) //nolint:bodyclose // the body holds nothing but c
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusSwitchingProtocols {
		return fmt.Errorf("the broker answered %q", response.Status)
	}
	c.sock = &webSocket{Conn: c.sock, mask: bytes.Repeat([]byte(rand.Text()[:4]), 1024)}
	return nil
}

const (
	wsFinal, wsText, wsControl, wsClose = 0x80, 0x1, 0x8, 0x8
	wsMasked, wsLength16, wsLength64    = 0x80, 126, 127
)

// Write takes whole frames, each of which ends at its only NUL.
func (w *webSocket) Write(p []byte) (int, error) {
	out := w.out[:0]
	for frame := range bytes.SplitAfterSeq(p, []byte{0}) {
		switch size := len(frame); {
		case size == 0:
			continue
		case size < wsLength16:
			out = append(out, wsFinal|wsText, wsMasked|byte(size))
		case size < 1<<16:
			out = binary.BigEndian.AppendUint16(append(out, wsFinal|wsText, wsMasked|wsLength16), uint16(size))
		default:
			out = binary.BigEndian.AppendUint64(append(out, wsFinal|wsText, wsMasked|wsLength64), uint64(size))
		}
		out = append(append(out, w.mask[:4]...), frame...)
		for rest := out[len(out)-len(frame):]; len(rest) > 0; {
			rest = rest[subtle.XORBytes(rest, rest, w.mask):]
		}
	}
	w.out = out
	if _, err := w.Conn.Write(out); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Read returns payloads as one stream. p must be larger than a frame's header.
func (w *webSocket) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if w.closed {
			return 0, io.EOF
		}
		kept := copy(p, w.header)
		n, err = w.Conn.Read(p[kept:])
		n = w.unframe(p[:kept+n])
	}
	return n, err
}

// unframe moves the data in buf to its start, and returns how much that is.
func (w *webSocket) unframe(buf []byte) (n int) {
	rest := buf
	for !w.closed {
		payload := min(w.left, uint64(len(rest)))
		if !w.control {
			n += copy(buf[n:], rest[:payload])
		}
		if rest, w.left = rest[payload:], w.left-payload; len(rest) < 2 {
			break
		}
		size, length := 2, uint64(rest[1]&^wsMasked)
		switch length {
		case wsLength16:
			size, length = 4, 0
		case wsLength64:
			size, length = 10, 0
		}
		if len(rest) < size {
			break
		}
		for _, b := range rest[2:size] {
			length = length<<8 | uint64(b)
		}
		w.left, w.control, w.closed = length, rest[0]&wsControl != 0, rest[0]&0xf == wsClose
		rest = rest[size:]
	}
	w.header = append(w.header[:0], rest...)
	return n
}
