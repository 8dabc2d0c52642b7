package stomp

import (
	"errors"
	"io"
	"net"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/stomp/wire"
	"github.com/warrenmq/warren/transports"
)

const (
	maxHeaders = 256
	// pieceBytes is the size past which a body is taken as it arrives.
	pieceBytes = 64 << 10
)

// connection is a transports.Protocol. All but Fail runs on its reading goroutine.
type connection struct {
	server *Server
	conn   net.Conn
	peer   transports.Peer
	link   *transports.Link
	heart  transports.Heart
	parser wire.Parser
	sink   sink

	// Settled by the handshake.
	core     *core.Connection
	session  *core.Session
	clientID string

	sender
	subscriptions map[string]subscription // by subscriptionKey
	transactions  map[string]*core.Tx

	resumed    bool // the next input is the parked frames
	lastParked bool // DISCONNECT is among the parked frames
}

func newConnection(s *Server, conn net.Conn, peer transports.Peer) *connection {
	c := &connection{server: s, conn: conn, peer: peer}
	c.parser = wire.Parser{Version: wire.V12, MaxHeadBytes: s.options.MaxHeaderBytes, MaxHeaders: maxHeaders}
	c.link = transports.NewLink(conn, s.broker, c, &c.heart)
	c.sink.link, c.sink.whole = c.link, peer.Transport == "ws" || peer.Transport == "wss"
	return c
}

func (c *connection) Fail(err error) {
	if errors.Is(err, transports.ErrSilent) {
		err = failf(titleSilent, "nothing has come from the client for over two of the agreed heart-beat intervals")
	} else if errors.Is(err, core.ErrExhausted) {
		err = translate(err)
	}
	c.link.Interrupt(err)
}

func (c *connection) evict(reason string) {
	c.Fail(failf(titleForced, "the broker closed the connection: %s", reason))
}

// Blocked tells the client nothing, as STOMP has no frame for it.
func (c *connection) Blocked(reason string) { c.core.SetBlocked(reason != "") }

func (c *connection) Resume() {
	c.resumed, c.lastParked = true, false
	c.parser.Reset()
}

// disconnected ends a connection whose client has sent DISCONNECT.
type disconnected struct{ receipt *string }

func (*disconnected) Error() string { return "closed by the client" }

func (c *connection) Handle(input []byte) (used int, err error) {
	if used, err = c.handleFrames(input); err == nil {
		c.trim()
		return used, nil
	}
	// The receipts of earlier frames go out first, and that of DISCONNECT covers them all.
	if bye, ok := errors.AsType[*disconnected](err); c.session.AwaitSafe() != nil && ok {
		err = blame(errors.New("the broker stopped before all messages were safe"), bye.receipt)
	}
	return used, err
}

func (c *connection) handleFrames(input []byte) (used int, err error) {
	c.batch++
	if c.resumed {
		c.resumed = false
		if err := c.finishLarge(); err != nil {
			return 0, err
		}
	}
	for {
		f, n, err := c.parser.Parse(input[used:])
		raw := input[used : used+n]
		switch used += n; {
		case f == nil:
			return used, nil
		case err != nil:
			return used, c.blame(err, f)
		case c.link.Parked() && c.mustWait(f):
			c.link.ParkBehind(raw)
			continue
		}
		if err = c.handle(f); err == nil {
			continue
		}
		if blocked, ok := errors.AsType[*core.Blocked](err); ok {
			c.link.Park(raw, blocked)
		} else if _, ok := errors.AsType[*disconnected](err); ok {
			return used, err
		} else if !errors.Is(err, core.ErrClosed) { // else the broker has closed the session, and says why itself
			return used, c.blame(err, f)
		}
	}
}

func (c *connection) blame(err error, f *wire.Frame) error {
	if e, ok := errors.AsType[*failure](err); ok && e.receipt != nil {
		return e
	}
	if f.Command == "" && !errors.Is(err, wire.ErrCommand) && c.large != nil {
		return blame(err, c.large.receipt)
	}
	return blame(err, receiptOf(f))
}

// mustWait reports whether f has to stay behind the parked frames. An ack may pass,
// unless it is in a transaction or its receipt would vouch for the frames before it.
func (c *connection) mustWait(f *wire.Frame) bool {
	c.lastParked = c.lastParked || f.Command == wire.Disconnect
	_, transacted := f.Get("transaction")
	_, receipted := f.Get("receipt")
	return c.lastParked || transacted || receipted || f.Command != wire.Ack && f.Command != wire.Nack
}

func (c *connection) handle(f *wire.Frame) (err error) {
	if f.More && f.Command != wire.Send && f.Command != "" {
		return failf(titleFrame, "only SEND can have a body")
	}
	switch f.Command {
	case wire.Send:
		return c.send(f)
	case "":
		return c.continueLarge(f)
	case wire.Subscribe:
		return c.subscribe(f)
	case wire.Disconnect:
		return &disconnected{receiptOf(f)}
	case wire.Ack, wire.Nack:
		err = c.settle(f)
	case wire.Unsubscribe:
		err = c.unsubscribe(f)
	case wire.Begin, wire.Commit, wire.Abort:
		err = c.transact(f)
	default:
		err = failf(titleCommand, "a client that is connected cannot send %s", f.Command)
	}
	if err == nil {
		c.reply(receiptOf(f))
	}
	return err
}

// reply sends a receipt, if one was asked for, once all before it is safe.
func (c *connection) reply(receipt *string) {
	if receipt != nil {
		c.session.Reply(c.sink.appendReceipt(nil, receipt))
	}
}

// finish frees what the connection holds before it says so, so that a client
// that reconnects finds its messages requeued and its private queues gone.
func (c *connection) finish(reason error) {
	defer c.server.connections.Remove(c)
	c.heart.Stop()
	if c.session != nil {
		c.session.Close()
		c.link.Output().Flush()
		c.core.Close()
	}
	bye, left := errors.AsType[*disconnected](reason)
	e, failed := errors.AsType[*failure](reason)
	if !left && !failed {
		c.log(reason)
		c.link.Close(nil, nil)
		return
	}
	// The last frame is chosen once all else is out, which may bring a refusal to light.
	c.link.Close([]byte{}, func() {
		var last []byte
		switch {
		case c.sink.refusal != nil:
			reason, last = c.sink.refusal, c.sink.refusal.frame(c.sink.version)
		case failed:
			last = e.frame(c.sink.version)
		default:
			last = c.sink.appendReceipt(nil, bye.receipt)
		}
		_, _ = c.conn.Write(last) // the connection ends either way
	})
	c.log(reason)
}

func (c *connection) log(reason error) {
	logger := c.server.options.Logger
	_, left := errors.AsType[*disconnected](reason)
	switch e, failed := errors.AsType[*failure](reason); {
	case left || errors.Is(reason, io.EOF) || failed && e.title == titleForced:
		logger.Debug("STOMP connection closed", "peer", c.peer.Remote, "reason", reason)
	case failed && e.title == titleFrame: // the detail quotes a header line, which may be a mistyped passcode
		logger.Warn("STOMP connection closed", "peer", c.peer.Remote, "reason", e.title)
	case failed:
		logger.Warn("STOMP connection closed", "peer", c.peer.Remote, "reason", reason)
	default:
		logger.Info("STOMP connection lost", "peer", c.peer.Remote, "reason", reason)
	}
}
