package transports

import (
	"crypto/tls"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// tcpConn is an accepted socket, counted until it is closed. Embedding the
// concrete type keeps SyscallConn, CloseWrite and net.Buffers' writev.
type tcpConn struct {
	*net.TCPConn
	limit  *ConnLimit
	bytes  int64 // that it counts as
	closed atomic.Bool
	early  []byte // the client's bytes that were read while looking for a PROXY header
}

func (c *tcpConn) Read(p []byte) (int, error) {
	if len(c.early) == 0 {
		return c.TCPConn.Read(p)
	}
	n := copy(p, c.early)
	if c.early = c.early[n:]; len(c.early) == 0 {
		c.early = nil
	}
	return n, nil
}

// WriteTo hides the socket's own, through which io.Copy would skip the early bytes.
func (c *tcpConn) WriteTo(w io.Writer) (int64, error) {
	return io.Copy(w, struct{ io.Reader }{c})
}

func (c *tcpConn) Close() error {
	if !c.closed.Swap(true) {
		c.limit.leave(c.bytes)
	}
	return c.TCPConn.Close()
}

// plainTCP returns the socket if conn is nothing more than that. It goes by
// type, since going around a wrapper of unknown purpose could corrupt the stream.
func plainTCP(conn net.Conn) *net.TCPConn {
	switch c := conn.(type) {
	case *net.TCPConn:
		return c
	case *tcpConn:
		return c.TCPConn
	}
	return nil
}

// CloseGently closes conn so that the peer can still read what was written.
// Closing a socket that has unread input resets it, which may destroy the last
// words on their way. So it half-closes where conn can, and discards input until
// the peer closes too or the deadline passes. Nothing else may be reading conn.
func CloseGently(conn net.Conn, deadline time.Time) {
	// Errors are of no use here: each means that the peer has gone or time is up.
	socket := conn
	if secure, ok := conn.(*tls.Conn); ok {
		socket = secure.NetConn()
		// The closing alert is sent under a deadline of crypto/tls's own.
		abort := time.AfterFunc(time.Until(deadline), func() { _ = socket.Close() })
		_ = secure.CloseWrite()
		abort.Stop()
	}
	_ = socket.SetDeadline(deadline)
	if half, ok := socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	_, _ = io.Copy(io.Discard, socket)
	_ = conn.Close()
}
