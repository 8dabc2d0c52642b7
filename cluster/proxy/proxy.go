// Package proxy lets clients use any node of a cluster. A node that does not lead
// pipes each connection, and passes each HTTP request, to the one that does.
//
// The client's Peer goes along, so the leader judges a login as if the client had
// connected to it. What has come through a pipe is served or refused, and never
// passed on, so nodes that disagree about the leader make no loop.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/warrenmq/warren/transports"
)

// Node is what a Proxy needs of a *cluster.Node.
type Node interface {
	Route(ctx context.Context) (leader string, lost <-chan struct{}, err error)
	Handle(service string, serve func(conn net.Conn))
	Dial(ctx context.Context, node, service string) (net.Conn, error)
}

const (
	// holdTimeout is how long a new client waits for a leader that answers.
	holdTimeout = 15 * time.Second
	// lastWordsTimeout keeps a pipe open after its leader is lost, since the news of a
	// hand-over can overtake the old leader's goodbye to its clients.
	lastWordsTimeout = 300 * time.Millisecond
	retryPause       = 25 * time.Millisecond
)

var errClosed = errors.New("this node is shutting down")

// Proxy is one node's end of all pipes, as a follower and as the leader.
type Proxy struct {
	// Limit, if set before the first call of a method, counts the pipes that other
	// nodes open to this one among its connections.
	Limit *transports.ConnLimit

	node            Node
	self            string
	logger          *slog.Logger
	hold, lastWords time.Duration
	refusals        transports.Throttle

	ctx     context.Context // ends with Close
	cancel  context.CancelCauseFunc
	running sync.WaitGroup

	requests  *http.Transport
	serveHTTP sync.Once

	mu     sync.Mutex // also orders additions to running against Close
	reigns map[<-chan struct{}]*reign
}

// reign is the time for which one node is known to lead.
type reign struct {
	leading context.Context // ends when the leader is lost
	piping  context.Context // ends a little later
}

// New returns the proxy of the node that is named self.
func New(node Node, self string, logger *slog.Logger) *Proxy {
	p := &Proxy{
		node: node, self: self, logger: logger, hold: holdTimeout, lastWords: lastWordsTimeout,
		reigns: make(map[<-chan struct{}]*reign),
	}
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	p.requests = p.newTransport()
	return p
}

// Close ends the pipes that this node opened, and refuses the clients that wait.
// Pipes from other nodes belong to the handlers that took them.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.cancel(errClosed)
	p.mu.Unlock()
	p.running.Wait()
	p.requests.CloseIdleConnections()
}

// Handler serves a connection with local while this node leads, and otherwise pipes
// it to the same service on the leader. It also registers that service. local returns
// nil while there is no core here.
func (p *Proxy) Handler(service string, local func() transports.Handler) transports.Handler {
	p.node.Handle(service, func(conn net.Conn) { p.accept(conn, local) })
	return func(client net.Conn, peer transports.Peer) {
		serve := local()
		if serve != nil {
			serve(client, peer)
			return
		}
		leader, err := p.open(p.ctx, service, peer, func() bool {
			serve = local()
			return serve != nil
		})
		switch {
		case err != nil:
			p.refused(peer, err)
			_ = client.Close()
		case leader == nil:
			serve(client, peer)
		case !p.spawn(func() { splice(client, leader) }): // a new goroutine sheds the handshake's deep stack
			_, _ = client.Close(), leader.Close()
		}
	}
}

// Pipe opens a stream to the leader's service, which is closed when that leader is
// lost. It waits through an election, and returns nil, nil if this node serves.
func (p *Proxy) Pipe(ctx context.Context, service string, peer transports.Peer) (net.Conn, error) {
	leader, err := p.open(ctx, service, peer, func() bool { return true })
	if leader == nil {
		return nil, err
	}
	return leader, nil
}

// open is Pipe for a caller who checks, once this node leads, that its core is still there.
func (p *Proxy) open(ctx context.Context, service string, peer transports.Peer, servesHere func() bool) (*pipe, error) {
	ctx, cancel := context.WithTimeout(ctx, p.hold)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	for {
		leader, lost, err := p.node.Route(ctx)
		switch {
		case p.ctx.Err() != nil:
			return nil, errClosed
		case err != nil:
			return nil, fmt.Errorf("no leader: %w", err)
		case leader == p.self && servesHere():
			return nil, nil
		case leader == p.self:
			err = errNotServing
		default:
			var opened *pipe
			if opened, err = p.dial(ctx, leader, p.reignOf(lost), service, peer); err == nil {
				return opened, nil
			}
		}
		// A leader that has just died is still named until the election begins.
		if !errors.Is(err, errFull) {
			select {
			case <-time.After(retryPause):
				continue
			case <-ctx.Done():
			}
		}
		return nil, fmt.Errorf("the leader, %s: %w", leader, err)
	}
}

func (p *Proxy) reignOf(lost <-chan struct{}) *reign {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return &reign{p.ctx, p.ctx}
	}
	if r := p.reigns[lost]; r != nil {
		return r
	}
	piping, endPipes := context.WithCancel(p.ctx)
	leading, endLead := context.WithCancel(piping)
	p.reigns[lost] = &reign{leading, piping}
	p.running.Go(func() {
		select {
		case <-lost:
		case <-p.ctx.Done():
		}
		endLead()
		p.requests.CloseIdleConnections()
		select {
		case <-time.After(p.lastWords):
		case <-p.ctx.Done():
		}
		endPipes()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.reigns, lost)
	})
	return p.reigns[lost]
}

// spawn reports false once the proxy is closed.
func (p *Proxy) spawn(run func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return false
	}
	p.running.Go(run)
	return true
}

func (p *Proxy) refused(peer transports.Peer, cause error) {
	if !errors.Is(cause, errClosed) {
		p.refusals.Warn(p.logger, "client refused", slog.Any("remote", peer.Remote), slog.Any("error", cause))
	}
}
