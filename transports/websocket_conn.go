package transports

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"io"
	"math"
	"net"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// webSocketConn reads through a pipe, whose deadline can pass and be set again.
// One that passed inside the library would end the connection.
type webSocketConn struct {
	net.Conn // the pipe's reading end
	ws       *websocket.Conn
	base     *webSocketBase
	cut      func([]byte) int
	masks    bool // it is the client
	running  sync.WaitGroup
}

func (o WebSocket) open(ws *websocket.Conn, base *webSocketBase, client bool) net.Conn {
	ws.SetReadLimit(-1) // messages are never held whole; the protocol limits its frames
	out, in := net.Pipe()
	c := &webSocketConn{Conn: out, ws: ws, base: base, cut: o.Cut, masks: client}
	input := &gathered{pipe: in, buf: make([]byte, webReadBytes)}
	base.beforeRead = input.pass
	c.running.Go(func() { input.readLoop(ws) })
	return c
}

// gathered holds payloads until the next read from the network, which might wait.
type gathered struct {
	pipe net.Conn
	buf  []byte

	mu         sync.Mutex // the library's closing handshake reads too, on another goroutine
	start, end int
}

func (g *gathered) readLoop(ws *websocket.Conn) {
	for {
		_, message, err := ws.Reader(context.Background())
		if err != nil || g.gather(message) != io.EOF {
			break
		}
	}
	g.pass()
	_ = g.pipe.Close()
}

func (g *gathered) gather(message io.Reader) error {
	for {
		n, err := message.Read(g.buf[g.end:])
		g.mu.Lock()
		if g.end += n; g.end == len(g.buf) {
			g.passLocked()
			g.start, g.end = 0, 0
		}
		if g.mu.Unlock(); err != nil {
			return err
		}
	}
}

func (g *gathered) pass() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.passLocked()
}

func (g *gathered) passLocked() {
	if g.start < g.end {
		_, _ = g.pipe.Write(g.buf[g.start:g.end]) // it fails once nobody wants the input
		g.start = g.end
	}
}

// Write frames its messages itself, for one system call in all. Through the library
// each would cost more in locks than the broker spends on routing it.
func (c *webSocketConn) Write(p []byte) (int, error) {
	b := borrowBatch()
	defer returnBatch(b)
	for rest := p; len(rest) > 0; {
		message := rest
		if c.cut != nil {
			message = rest[:c.cut(rest)]
		}
		rest = rest[len(message):]
		if b.Buf = appendDataHeader(b.Buf, message, c.masks); c.masks {
			b.Buf = appendMasked(b.Buf, message)
		} else {
			b.Share(message)
		}
	}
	b.seal()
	c.base.writing.Lock()
	defer c.base.writing.Unlock()
	if err := b.send(c.base.Conn); err != nil {
		return 0, err
	}
	return len(p), nil
}

// appendDataHeader starts a message of one frame (RFC 6455, section 5.2).
func appendDataHeader(buf, payload []byte, masked bool) []byte {
	const final, text, binaryData, mask = 0x80, 1, 2, 0x80
	first, second := byte(final|binaryData), byte(0)
	if utf8.Valid(payload) {
		first = final | text
	}
	if masked {
		second = mask
	}
	switch n := len(payload); {
	case n < 126:
		return append(buf, first, second|byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(buf, first, second|126), uint16(n))
	default:
		return binary.BigEndian.AppendUint64(append(buf, first, second|127), uint64(n))
	}
}

// appendMasked appends a fresh key and the payload under it, as a client must.
func appendMasked(buf, payload []byte) []byte {
	start := len(buf)
	buf = slices.Grow(buf, 4+len(payload))[:start+4+len(payload)]
	keys := buf[start:]
	_, _ = rand.Read(keys[:4]) // it never fails
	for n := 4; n < len(keys); n *= 2 {
		copy(keys[n:], keys[:n])
	}
	subtle.XORBytes(keys[4:], keys[4:], payload)
	return buf
}

// CloseWrite starts the closing handshake. Reads end once the peer has answered.
func (c *webSocketConn) CloseWrite() error {
	c.running.Go(func() { _ = c.ws.Close(websocket.StatusNormalClosure, "") }) // Close follows either way
	return nil
}

func (c *webSocketConn) Close() error {
	_ = c.Conn.Close()
	err := c.base.Close()
	_ = c.ws.CloseNow() // it only repeats that the connection is closed
	c.running.Wait()
	return err
}

func (c *webSocketConn) LocalAddr() net.Addr  { return c.base.LocalAddr() }
func (c *webSocketConn) RemoteAddr() net.Addr { return c.base.RemoteAddr() }

func (c *webSocketConn) SetWriteDeadline(t time.Time) error { return c.base.SetWriteDeadline(t) }

func (c *webSocketConn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t) // it fails once the input has ended, when no read blocks
	return c.SetWriteDeadline(t)
}
