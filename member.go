package warren

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/warrenmq/warren/cluster"
	"github.com/warrenmq/warren/cluster/proxy"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/httpapi/management"
)

// member is a Server's part in a cluster. It has an engine only while it leads.
type member struct {
	node  *cluster.Node
	proxy *proxy.Proxy

	leave   context.CancelFunc
	running sync.WaitGroup
}

func (c *Config) checkSingle() error {
	if cluster.IsMember(c.dataDir()) {
		return fmt.Errorf("%s belongs to a node of a cluster: give --node, --peers and the cluster's secret", c.dataDir())
	}
	return nil
}

func (s *Server) join() error {
	c := &s.config
	peers, err := cluster.ParsePeers(c.Peers)
	if err != nil {
		return fmt.Errorf("--peers: %w", err)
	}
	node, err := cluster.Start(cluster.Config{
		Node: c.Node, Peers: peers, Secret: c.ClusterSecret, Bind: c.ClusterBind, Log: s.core.Log, Logger: c.Logger,
		Listener: c.peerListener, Dial: c.peerDial,
	})
	if err != nil {
		return err
	}
	s.member = &member{node: node, proxy: proxy.New(node, c.Node, c.Logger), leave: func() {}}
	s.member.proxy.Limit, s.core.Spare = s.limit, node.FetchBody
	return nil
}

// takePart answers other nodes, and leads or follows. The listeners must be open.
func (s *Server) takePart() {
	m := s.member
	describeService.handle(m.node, func(struct{}) (management.Node, error) { return s.describe(), nil })
	keyService.handle(m.node, func(struct{}) ([]byte, error) { return s.quicKeyPair(), nil })
	loadService.handle(m.node, s.importForFollower)
	passwordService.handle(m.node, func(r passwordReset) (outcome resetOutcome, err error) {
		err = s.withEngine(func(e *engine) (err error) {
			outcome.Created, err = e.broker.ResetPassword(r.User, r.Password, r.Administrator)
			return err
		})
		return outcome, err
	})
	var ctx context.Context
	ctx, m.leave = context.WithCancel(context.Background())
	m.running.Go(func() { s.leadLoop(ctx) })
	m.running.Go(func() { s.followLoop(ctx) })
}

// leadLoop runs an engine for each term in which this node leads.
func (s *Server) leadLoop(ctx context.Context) {
	node := s.member.node
	for {
		select {
		case <-ctx.Done():
			return
		case <-node.Failed():
			s.fail(node.Err())
			return
		case term := <-node.Terms():
			s.lead(ctx, term)
		}
	}
}

func (s *Server) lead(ctx context.Context, term *cluster.Term) {
	// A first start waits for a commit, which must not hold up a shutdown.
	started := context.AfterFunc(ctx, term.Abdicate)
	err := s.startEngine(term.Log)
	if started(); err != nil {
		if _, faulty := errors.AsType[*core.EntryError](err); faulty {
			s.fail(err)
		} else if !errors.Is(err, journal.ErrDeposed) {
			s.config.Logger.Error("cannot serve as the leader", "error", err)
		}
		term.Abdicate()
		return
	}
	term.Serving()
	reason := "shutdown"
	select {
	case <-ctx.Done():
	case <-term.Log.Failed():
		reason = "the cluster's leader has changed"
	}
	_ = s.stopEngine(reason) // the node logs why the term ended
}

const followRetry = 200 * time.Millisecond

// followLoop takes the QUIC key of each leader, so that one pin holds for all
// nodes, and hands this node's definitions to the first.
func (s *Server) followLoop(ctx context.Context) {
	m := s.member
	for ctx.Err() == nil {
		leader, lost, err := m.node.Route(ctx)
		if err == nil {
			err = s.follow(ctx, leader)
		}
		if _, final := errors.AsType[refused](err); final {
			s.fail(err)
			return
		}
		var retry <-chan time.Time
		if err == nil {
			s.loaded.Store(true)
		} else {
			retry = time.After(followRetry)
		}
		select {
		case <-ctx.Done():
		case <-lost:
		case <-retry:
		}
	}
}

func (s *Server) follow(ctx context.Context, leader string) error {
	ctx, cancel := context.WithTimeout(ctx, serviceTimeout)
	defer cancel()
	if leader == s.config.Node {
		return refusedIfFinal(s.importHere())
	}
	dial := s.member.dialer(leader)
	if err := s.importThrough(ctx, dial); err != nil {
		return err
	}
	keyPair, err := keyService.call(ctx, dial, struct{}{})
	if err != nil || len(keyPair) == 0 || s.quic == nil {
		return err
	}
	return s.quic.Adopt(keyPair)
}

func (m *member) dialer(node string) dialer {
	return func(ctx context.Context, service string) (net.Conn, error) { return m.node.Dial(ctx, node, service) }
}

// handOverTimeout bounds a shutdown's wait for another node to take the lead.
const handOverTimeout = 3 * time.Second

// resign passes on the lead, if it has it, and stops its engine.
func (m *member) resign() {
	ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
	defer cancel()
	_ = m.node.HandOver(ctx) // failing that, the others hold an election
	m.leave()
	m.running.Wait()
	m.proxy.Close()
}
