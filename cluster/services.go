package cluster

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"
)

// serviceWait is how long a stream waits for its service to be registered.
const serviceWait = 2 * time.Second

type services struct {
	mu       sync.Mutex
	handlers map[string]func(net.Conn)
	added    chan struct{} // closed when there is a new one; may be nil
}

// Handle has serve called, on a goroutine of its own, with each stream that
// another node or an Admin opens to the service. serve owns conn.
func (n *Node) Handle(service string, serve func(conn net.Conn)) {
	s := &n.services
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handlers == nil {
		s.handlers = map[string]func(net.Conn){}
	}
	s.handlers[service] = serve
	if s.added != nil {
		close(s.added)
		s.added = nil
	}
}

// await returns nil if ctx ends before the service is registered.
func (s *services) await(ctx context.Context, service string) func(net.Conn) {
	for {
		s.mu.Lock()
		if s.added == nil {
			s.added = make(chan struct{})
		}
		serve, added := s.handlers[service], s.added
		s.mu.Unlock()
		if serve != nil || !pause(ctx, serviceWait, added) {
			return serve
		}
	}
}

func (n *Node) answerService(c *peerConn) {
	ctx, cancel := context.WithTimeout(n.ctx, serviceWait)
	defer cancel()
	var r reply
	serve := n.services.await(ctx, c.theirs.Service)
	if serve == nil {
		r.Error = fmt.Sprintf("node %s has no service %q", n.self.Name, c.theirs.Service)
	}
	if err := writeNote(c, &r); err != nil || serve == nil {
		c.abort()
		return
	}
	go serve(c.Conn) // its owner ends it, so Close does not wait for it
}

// Dial opens a stream to a service on a member. ctx bounds only the opening.
func (n *Node) Dial(ctx context.Context, node, service string) (net.Conn, error) {
	for _, m := range n.Status().Members {
		if m.Name != node {
			continue
		}
		c, err := n.connectInTurn(ctx, m.Member, service)
		if err != nil {
			return nil, fmt.Errorf("dial node %s: %w", node, err)
		}
		return openService(ctx, c)
	}
	return nil, fmt.Errorf("the cluster has no node %q", node)
}

func (n *Node) connectInTurn(ctx context.Context, to Member, service string) (*peerConn, error) {
	select {
	case n.opening <- struct{}{}:
		defer func() { <-n.opening }()
		return n.connect(ctx, seat{Member: to}, forService, service)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func openService(ctx context.Context, c *peerConn) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, c.abort)
	var r reply
	err := readNote(c, &r)
	if !stop() {
		err = ctx.Err()
	} else if err == nil {
		err = r.err()
	}
	if err != nil {
		c.abort()
		return nil, err
	}
	return c.Conn, nil
}
