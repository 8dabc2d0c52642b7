package transports

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/gobwas/ws"
)

// webSocketConn is a WebSocket as a byte stream. Its deadlines are the socket's.
type webSocketConn struct {
	net.Conn
	cut   func([]byte) int
	masks bool // it is the client

	// Of the reading goroutine.
	early   []byte
	decoder webSocketDecoder
	readErr error

	broken   atomic.Bool            // the peer has broken the protocol
	lastPing atomic.Pointer[[]byte] // not nil while a pong is owed

	writing sync.Mutex
	closed  bool // the close frame has been written, or nothing more can be
}

func (c *webSocketConn) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if c.readErr != nil {
			return 0, c.readErr
		}
		if n = copy(p, c.early); n > 0 {
			c.early = c.early[n:]
		} else {
			n, err = c.Conn.Read(p)
		}
		if n, c.readErr = c.decoder.decode(p[:n]); errors.Is(c.readErr, errWebSocketFrame) {
			c.broken.Store(true)
		}
	}
	return n, err
}

// pong answers on another goroutine, as the peer may not be reading. Of pings
// that pile up, only the latest needs an answer (RFC 6455, section 5.5.3).
func (c *webSocketConn) pong(payload []byte) {
	if c.lastPing.Swap(&payload) != nil {
		return
	}
	go func() {
		c.writing.Lock()
		defer c.writing.Unlock()
		_ = c.writeControl(ws.OpPong, *c.lastPing.Swap(nil)) // the next write fails too
	}()
}

// Write makes one system call, however many messages it cuts p into.
func (c *webSocketConn) Write(p []byte) (int, error) {
	b := borrowBatch()
	for rest := p; len(rest) > 0; {
		message, op := rest, ws.OpBinary
		if c.cut != nil {
			message = rest[:c.cut(rest)]
		}
		if rest = rest[len(message):]; utf8.Valid(message) {
			op = ws.OpText
		}
		c.appendFrame(b, op, message)
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := c.send(b); err != nil {
		return 0, err
	}
	return len(p), nil
}

// batchWriter appends to a Batch.
type batchWriter Batch

func (w *batchWriter) Write(p []byte) (int, error) {
	w.Buf = append(w.Buf, p...)
	return len(p), nil
}

func (c *webSocketConn) appendFrame(b *Batch, op ws.OpCode, payload []byte) {
	header := ws.Header{Fin: true, OpCode: op, Length: int64(len(payload)), Masked: c.masks}
	if c.masks {
		header.Mask = ws.NewMask()
	}
	_ = ws.WriteHeader((*batchWriter)(b), header) // appending cannot fail
	if !c.masks {
		b.Share(payload)
		return
	}
	b.Buf = append(b.Buf, payload...)
	ws.Cipher(b.Buf[len(b.Buf)-len(payload):], header.Mask, 0)
}

// send takes over b, and needs the writing lock. Nothing may follow a frame that was cut short.
func (c *webSocketConn) send(b *Batch) error {
	if c.closed {
		return net.ErrClosed
	}
	b.seal()
	err := b.send(c.Conn)
	c.closed = err != nil
	return err
}

func (c *webSocketConn) writeControl(op ws.OpCode, payload []byte) error {
	b := borrowBatch()
	c.appendFrame(b, op, payload)
	return c.send(b)
}

func (c *webSocketConn) writeClose() error {
	status := ws.StatusNormalClosure
	if c.broken.Load() {
		status = ws.StatusProtocolError
	}
	err := c.writeControl(ws.OpClose, ws.NewCloseFrameBody(status, ""))
	c.closed = true
	return err
}

// CloseWrite starts the closing handshake. Reads end once the peer has answered.
func (c *webSocketConn) CloseWrite() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.writeClose()
}

// Close says goodbye if that takes no waiting to speak of.
func (c *webSocketConn) Close() error {
	if c.writing.TryLock() {
		_ = c.SetWriteDeadline(time.Now().Add(100 * time.Millisecond)) // a dead conn fails the write
		_ = c.writeClose()
		c.writing.Unlock()
	}
	return c.Conn.Close()
}
