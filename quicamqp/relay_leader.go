package quicamqp

import (
	"context"
	"encoding/binary"
	"net"

	"github.com/hashicorp/yamux"

	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/transports"
)

// ServeRelayed serves a connection that another node's Listener has given to its
// Forward stream, of which pipe is the other end. It returns when the connection
// has ended, and closes pipe. With a nil server the client is told that the broker is not ready.
func ServeRelayed(pipe net.Conn, peer transports.Peer, server *amqp.Server, memory *Memory) {
	c := &leader{account: memory.open(peer.Remote.String(), 0)}
	defer c.account.close()
	c.ctx, c.cancel = context.WithCancelCause(context.WithValue(context.Background(), accountKey{}, c.account))
	defer c.cancel(net.ErrClosed)
	c.mux, _ = yamux.Server(&meteredPipe{Conn: pipe, account: c.account}, relayConfig()) // it fails only for a bad configuration
	defer c.close()
	var err error
	if c.signals, err = c.mux.AcceptStream(); err != nil {
		return
	}
	go func() {
		c.cancel(c.receive(func() {}, "the node that relayed the connection was lost"))
		c.close()
	}()
	defer c.account.onEviction(c.abort)()
	if first, err := c.accept(c.ctx); err == nil {
		newSession(c, first, net.UDPAddrFromAddrPort(peer.Local), net.UDPAddrFromAddrPort(peer.Remote)).serve(server, peer)
	}
	<-c.mux.CloseChan()
}

// leader is the carrier of a relayed connection.
type leader struct {
	relay
	account *account
	ctx     context.Context
	cancel  context.CancelCauseFunc
}

func (c *leader) Context() context.Context { return c.ctx }

func (c *leader) accept(ctx context.Context) (stream, error) {
	stop, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	s, err := c.mux.AcceptStreamWithContext(stop)
	if err != nil {
		<-c.ctx.Done()
		return nil, context.Cause(c.ctx)
	}
	return relayedStream{s, c.ctx, func(n int) { c.account.add(-relayCost * int64(n)) }}, nil
}

func (c *leader) loggedIn() {
	c.account.known.Store(true)
	c.send(signal{LoggedIn: true})
}

func (c *leader) abort(f *failure) {
	if c.ctx.Err() == nil {
		c.cancel(f)
		go c.end(f, relayGrace+finTimeout) // the follower may have the last words still to send
	}
}

func (c *leader) finish() { c.abort(&failure{codeDone, "the connection is closed"}) }

// relayCost is the memory that a byte may take in yamux's buffers, which grow by doubling.
const relayCost = 2

// meteredPipe counts the bytes that arrive for streams, which yamux does not tell.
// By its specification a header of 12 bytes has the type second, with 0 for data, and ends in the length.
type meteredPipe struct {
	net.Conn
	account *account

	header [12]byte
	have   int // bytes of header
	left   int // of data
}

func (m *meteredPipe) Read(p []byte) (int, error) {
	n, err := m.Conn.Read(p)
	m.count(p[:n])
	return n, err
}

func (m *meteredPipe) count(rest []byte) {
	data := 0
	for len(rest) > 0 {
		k := min(m.left, len(rest))
		data, m.left, rest = data+k, m.left-k, rest[k:]
		k = copy(m.header[m.have:], rest)
		if m.have, rest = m.have+k, rest[k:]; m.have == len(m.header) {
			if m.have = 0; m.header[1] == 0 {
				m.left = int(binary.BigEndian.Uint32(m.header[8:]))
			}
		}
	}
	m.account.add(relayCost * int64(data))
}
