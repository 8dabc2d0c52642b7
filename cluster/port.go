package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"
)

const acceptRetry = 100 * time.Millisecond

// hello describes this node as it is now.
func (n *Node) hello() hello {
	h := n.newcomer
	if f := n.state.Load(); f != nil {
		s := f.current.Load()
		h = hello{ID: s.ID, Cluster: s.Cluster, Members: s.Members, Running: n.group.Load() != nil}
	}
	h.Version, h.Member = protocolVersion, n.self
	return h
}

// connect calls another node, and returns the connection if both ends accept it.
func (n *Node) connect(ctx context.Context, to seat, p purpose, service string) (*peerConn, error) {
	mine := n.hello()
	mine.Purpose, mine.Service, mine.Wants = p, service, to
	c, err := call(ctx, n.creds, n.config.Dial, to.Addr, &mine)
	if errors.Is(err, errWrongSecret) {
		n.refused(&refusal{error: err}, mine.ID)
	}
	if err != nil {
		return nil, err
	}
	if r := judge(&mine, &c.theirs); r != nil {
		c.abort()
		n.refused(r, mine.ID)
		return nil, r
	}
	return c, nil
}

func (n *Node) refused(r *refusal, self uint64) {
	if slices.Contains(r.ends, self) {
		n.cancel(r)
	} else if !r.passing {
		n.complaints.warn("a peer connection was refused", r.Error())
	}
}

func (n *Node) acceptLoop() {
	for {
		raw, err := n.config.Listener.Accept()
		switch {
		case err == nil:
			n.welcome(raw)
		case errors.Is(err, net.ErrClosed):
			n.cancel(fmt.Errorf("accept peers: %w", err))
			return
		case pause(n.ctx, acceptRetry, nil):
			n.complaints.warn("cannot accept a peer", err.Error())
		default:
			return
		}
	}
}

func (n *Node) welcome(raw net.Conn) {
	unwanted := n.lobby.enter(raw)
	if unwanted != nil {
		_ = unwanted.Close() // it has been told nothing
		n.complaints.warn("callers of the peer port are turned away", "too many handshakes are under way")
	}
	if unwanted != raw {
		n.tasks.Go(func() { n.answer(raw) })
	}
}

func (n *Node) answer(raw net.Conn) {
	var mine hello
	c, err := greet(n.ctx, n.creds, raw, tls.Server, func(c *peerConn) error {
		n.lobby.leave(raw)
		if err := readHello(c, &c.theirs); err != nil {
			return err
		}
		mine = n.hello()
		return writeNote(c, &mine)
	})
	if errors.Is(err, errWrongSecret) {
		n.refused(refuse("a caller from %s: %w", hostOf(raw), err), 0)
	}
	if err != nil {
		n.lobby.leave(raw)
		return
	}
	if c.theirs.Members.has(mine.ID) {
		signal(n.met)
	}
	if r := judge(&c.theirs, &mine); r != nil {
		c.abort()
		n.refused(r, mine.ID)
		return
	}
	if c.theirs.Purpose == forService {
		n.answerService(c)
		return
	}
	defer c.until(n.ctx)()
	switch g := n.group.Load(); {
	case c.theirs.Purpose == forAdmin:
		n.answerAdmin(c)
	case g == nil:
	case c.theirs.Purpose == forMeeting:
		g.post(func() { g.admit(c.theirs.Member, c.theirs.ID) })
	case c.theirs.Purpose == forSnapshot:
		g.receiveSnapshot(c)
	case c.theirs.Purpose == forControl || c.theirs.Purpose == forEntries:
		g.receiveFrames(c)
	}
}
