package httpapi

import (
	"net"
	"sync"
)

// intake passes connections that were accepted elsewhere to net/http, which
// takes them only from a listener.
type intake struct {
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func newIntake() *intake { return &intake{conns: make(chan net.Conn), closed: make(chan struct{})} }

func (in *intake) offer(conn net.Conn) {
	select {
	case in.conns <- conn:
	case <-in.closed:
		_ = conn.Close()
	}
}

func (in *intake) Accept() (net.Conn, error) {
	select {
	case conn := <-in.conns:
		return conn, nil
	case <-in.closed:
		return nil, net.ErrClosed
	}
}

func (in *intake) Close() error {
	in.closing.Do(func() { close(in.closed) })
	return nil
}

func (*intake) Addr() net.Addr { return &net.TCPAddr{} }
