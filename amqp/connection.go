package amqp

import (
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/transports"
)

// Connection is one client's connection.
type Connection struct {
	server  *Server
	peer    transports.Peer
	control *stream // carries channel 0

	// Settled by the handshake.
	greeted          bool
	core             *core.Connection
	clientProperties message.Table
	mechanism        string
	frameMax         int
	maxIncoming      int
	channelMax       int

	heart   transports.Heart
	reason  atomic.Pointer[error] // why it ends; nil until it does
	readers sync.WaitGroup        // of the other streams

	mu       sync.Mutex
	others   []*stream
	closing  bool                // connection.close has come
	channels map[uint16]struct{} // open on any stream
	blocked  int                 // streams that have parked frames
}

func newConnection(s *Server, conn net.Conn, peer transports.Peer) *Connection {
	c := &Connection{server: s, peer: peer, maxIncoming: s.options.MaxLoginFrameBytes}
	c.control = newStream(c, conn)
	return c
}

// Attach takes over a further byte stream of the connection, on which the client
// can open channels. Streams are read and written independently of each other.
func (c *Connection) Attach(conn net.Conn) {
	s := newStream(c, conn)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing || c.reason.Load() != nil {
		_ = conn.Close()
		return
	}
	c.others = append(c.others, s)
	c.readers.Go(func() {
		err := s.link.Run()
		if err == nil {
			err = s.awaitSafe()
		}
		if s.finished.Store(err == nil); err != nil {
			c.Abort(err)
		}
		s.closeChannels()
		s.link.Close([]byte{}, nil) // the control stream has the last word
	})
}

// finishOthers waits until the other streams have handled what they have read,
// and made it safe.
func (c *Connection) finishOthers() {
	c.mu.Lock()
	c.closing = true
	for _, s := range c.others {
		s.link.Finish()
	}
	c.mu.Unlock()
	c.readers.Wait()
}

// Abort makes the connection end, for the first reason given. Any goroutine may
// call it, and it does not wait.
func (c *Connection) Abort(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.reason.CompareAndSwap(nil, &reason) {
		return
	}
	for _, s := range append(slices.Clip(c.others), c.control) {
		s.link.Interrupt(reason)
	}
}

func (c *Connection) evict(reason string) { c.Abort(wire.Errorf(wire.ConnectionForced, "%s", reason)) }

func (c *Connection) run() {
	c.Abort(c.control.link.Run())
	c.finish()
}

// finish frees what the connection holds before it says so, so that a client
// that reconnects finds its messages requeued and its exclusive queues gone.
func (c *Connection) finish() {
	defer c.server.connections.Remove(c)
	s, reason := c.control, *c.reason.Load()
	c.heart.Stop()
	s.closeChannels()
	c.readers.Wait()
	if c.core != nil {
		c.core.Close()
	}

	e, report := reportable(reason)
	var last []byte
	var farewell func()
	switch {
	case errors.Is(reason, errClientClosed):
		last = wire.ConnectionCloseOk{}.Append(nil, 0)
	case errors.Is(reason, errNotAMQP):
		last = []byte(wire.ProtocolHeader)
	case report && c.greeted:
		last = wire.ConnectionClose{ReplyCode: e.code, ReplyText: e.text, Cause: e.cause}.Append(nil, 0)
		farewell = s.awaitCloseOk
	}
	c.log(reason)
	s.link.Close(last, farewell)
}

func (c *Connection) log(reason error) {
	logger := c.server.options.Logger
	e, report := reportable(reason)
	switch {
	case errors.Is(reason, errClientClosed) || errors.Is(reason, io.EOF) || report && (e.code == wire.AccessRefused || e.code == wire.ConnectionForced):
		logger.Debug("AMQP connection closed", "peer", c.peer.Remote, "reason", reason)
	case report || errors.Is(reason, errNotAMQP) || errors.Is(reason, transports.ErrSilent):
		logger.Warn("AMQP connection closed", "peer", c.peer.Remote, "reason", reason)
	default:
		logger.Info("AMQP connection lost", "peer", c.peer.Remote, "reason", reason)
	}
}

// handle takes a method on channel 0.
func (c *Connection) handle(s *stream, id wire.MethodID, args []byte) error {
	m, err := wire.DecodeMethod(id, args)
	if err != nil {
		return err
	}
	if s != c.control {
		return wire.Errorf(wire.ChannelError, "channel 0 belongs on the connection's first stream")
	}
	switch m.(type) {
	case *wire.ConnectionClose:
		if err := s.awaitSafe(); err != nil {
			return err
		}
		c.finishOthers() // one that fails gives the connection its reason first
		return errClientClosed
	case *wire.ConnectionUpdateSecret:
		// A password login does not expire, so there is nothing to renew.
		// The answer takes a session, which holds up a client that reads none.
		ch := s.newChannel(0)
		ch.reply(wire.ConnectionUpdateSecretOk{})
		ch.end()
		return nil
	case *wire.ConnectionBlocked, *wire.ConnectionUnblocked:
		return nil
	}
	if id.Class() == wire.ConnectionOpenID.Class() {
		return wire.Errorf(wire.CommandInvalid, "unexpected '%s' on an open connection", id)
	}
	return wire.Errorf(wire.ChannelError, "unexpected '%s' on channel 0", id)
}

// claimChannel reserves a channel number among all streams.
func (c *Connection) claimChannel(number uint16) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, open := c.channels[number]; open {
		return wire.Errorf(wire.ChannelError, "second 'channel.open' seen")
	}
	if len(c.channels) >= c.channelMax {
		return wire.Errorf(wire.NotAllowed, "number of channels opened (%d) has reached the negotiated channel_max (%d)", len(c.channels), c.channelMax)
	}
	if c.channels == nil {
		c.channels = make(map[uint16]struct{})
	}
	c.channels[number] = struct{}{}
	return nil
}

func (c *Connection) releaseChannel(number uint16) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.channels, number)
}

// setBlocked counts a stream in or out of the blocked ones, and tells the client
// of the first and the last.
func (c *Connection) setBlocked(reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if reason == "" {
		c.blocked--
	} else {
		c.blocked++
	}
	c.core.SetBlocked(c.blocked > 0)
	switch {
	case !c.understands("connection.blocked"):
	case c.blocked == 0:
		c.control.link.Send(wire.ConnectionUnblocked{}.Append(nil, 0))
	case c.blocked == 1 && reason != "":
		c.control.link.Send(wire.ConnectionBlocked{Reason: reason}.Append(nil, 0))
	}
}
