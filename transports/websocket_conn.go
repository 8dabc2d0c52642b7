package transports

import (
	"context"
	"io"
	"net"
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
	running  sync.WaitGroup
	writing  sync.Mutex
}

func (o WebSocket) open(ws *websocket.Conn, base *webSocketBase, readBytes int) net.Conn {
	ws.SetReadLimit(-1) // messages are never held whole; the protocol limits its frames
	out, in := net.Pipe()
	c := &webSocketConn{Conn: out, ws: ws, base: base, cut: o.Cut}
	input := &gathered{pipe: in, buf: make([]byte, readBytes)}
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

func (c *webSocketConn) Write(p []byte) (n int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.base.cork()
	for n < len(p) && err == nil {
		message, kind := p[n:], websocket.MessageBinary
		if c.cut != nil {
			message = message[:c.cut(message)]
		}
		if utf8.Valid(message) {
			kind = websocket.MessageText
		}
		err = c.ws.Write(context.Background(), kind, message)
		n += len(message)
	}
	if flushed := c.base.uncork(); err == nil {
		err = flushed
	}
	if err != nil {
		return 0, err
	}
	return n, nil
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
