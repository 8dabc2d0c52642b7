package httpapi

import (
	"net"
	"sync"

	"github.com/warrenmq/warren/transports"
)

// intake passes connections that were accepted elsewhere to net/http, which
// takes them only from a listener.
type intake struct {
	conns   chan arrival
	closed  chan struct{}
	closing sync.Once

	// accepted is the peer of the last connection. net/http asks for it between
	// two calls to Accept, on the same goroutine.
	accepted transports.Peer
}

type arrival struct {
	conn net.Conn
	peer transports.Peer
}

func newIntake() *intake { return &intake{conns: make(chan arrival), closed: make(chan struct{})} }

func (in *intake) offer(conn net.Conn, peer transports.Peer) {
	select {
	case in.conns <- arrival{conn, peer}:
	case <-in.closed:
		_ = conn.Close()
	}
}

func (in *intake) Accept() (net.Conn, error) {
	select {
	case a := <-in.conns:
		in.accepted = a.peer
		return a.conn, nil
	case <-in.closed:
		return nil, net.ErrClosed
	}
}

func (in *intake) Close() error {
	in.closing.Do(func() { close(in.closed) })
	return nil
}

func (*intake) Addr() net.Addr { return &net.TCPAddr{} }
