package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/core/store/journal"
)

const (
	tickInterval    = 50 * time.Millisecond
	heartbeatTicks  = 2
	electionTicks   = 10
	electionTimeout = electionTicks * tickInterval

	// A leader's Log bounds what is uncommitted. These bound a follower that catches up.
	maxMessageBytes  = 1 << 20
	maxInflightBytes = 8 << 20
	maxInflight      = 256
	maxApplyBytes    = 8 << 20
	inboxFrames      = 64
)

// group is one life of Raft on an open data directory.
type group struct {
	node    *Node
	id      uint64
	cluster string
	replica *journal.Replica
	state   *stateFile

	ctx    context.Context
	cancel context.CancelCauseFunc
	tasks  sync.WaitGroup
	inbox  chan arrival
	posts  chan func()
	wake   chan struct{}
	beacon atomic.Pointer[beacon]

	appends   jobs[appendJob]
	applies   jobs[applyJob]
	receiving atomic.Pointer[peerConn] // a snapshot

	// The loop owns the rest.
	raft     *raft.RawNode
	storage  *storage
	status   raft.BasicStatus
	now      time.Time
	members  membership
	seated   time.Time // when members was set
	peers    map[uint64]*peer
	shown    outline
	term     *Term      // nil unless a Log is open for this Raft term
	changing chan error // told the outcome of the membership that this leader has proposed
	staged   *incoming  // the snapshot that Raft is being asked about
	kept     window     // the last KeepBytes of the log
	steering
}

// runGroup returns why Raft stopped. A shaky node has just had a storage failure.
func (n *Node) runGroup(dir *dataDir, shaky bool) error {
	s := dir.state.current.Load()
	if err := dir.replica.Commit(journal.Mark(s.Inherited)); err != nil {
		return err
	}
	g := &group{
		node: n, id: s.ID, cluster: s.Cluster, replica: dir.replica, state: dir.state,
		inbox: make(chan arrival, inboxFrames), posts: make(chan func(), inboxFrames), wake: make(chan struct{}, 1),
		peers: map[uint64]*peer{}, now: time.Now(),
	}
	g.storage, g.ledTerm = newStorage(dir.replica, s, g.startFetch), s.Term
	g.appends.wake, g.applies.wake = make(chan struct{}, 1), make(chan struct{}, 1)
	g.ctx, g.cancel = context.WithCancelCause(n.ctx)
	g.beacon.Store(new(beacon))
	if shaky {
		g.abstainUntil = g.now.Add(abstainTime)
	}
	g.cancel(g.loop(s.Members))
	n.group.Store(nil)
	n.showIdle()
	g.endTerm()
	g.tasks.Wait()

	err := context.Cause(g.ctx)
	if short, ok := errors.AsType[shortLog](err); ok {
		// Only this leader knows. Under the next, the node would vote as if nothing were amiss.
		return mustWipe(dir.opts.Dir, errors.Join(err, g.state.update(func(s *state) { s.Held = max(s.Held, short.reached) })))
	}
	if errors.Is(err, journal.ErrDamaged) || errors.Is(err, journal.ErrCorrupt) || errors.Is(err, errContradiction) {
		return mustWipe(dir.opts.Dir, err)
	}
	return err
}

func (g *group) start(members membership) (err error) {
	g.raft, err = raft.NewRawNode(&raft.Config{
		ID: g.id, Storage: g.storage, Applied: uint64(g.storage.applied.Index), Logger: raftLogger{g.node.logger},
		HeartbeatTick: heartbeatTicks, ElectionTick: electionTicks,
		MaxSizePerMsg: maxMessageBytes, MaxInflightMsgs: maxInflight, MaxInflightBytes: maxInflightBytes,
		MaxCommittedSizePerReady: maxApplyBytes,
		PreVote:                  true, CheckQuorum: true, DisableProposalForwarding: true, AsyncStorageWrites: true, StepDownOnRemoval: true,
	})
	if err != nil {
		return err
	}
	g.node.group.Store(g)
	g.setMembers(members)
	g.tasks.Go(func() { g.cancel(g.appends.run(g.ctx, g.appendAll)) })
	g.tasks.Go(func() { g.cancel(g.applies.run(g.ctx, g.applyAll)) })
	if members.majority(func(s seat) bool { return s.ID == g.id }) {
		return g.raft.Campaign()
	}
	return nil
}

func (g *group) loop(members membership) (err error) {
	defer func() {
		if r := recover(); r != nil {
			h, ok := r.(halt)
			if !ok {
				panic(r)
			}
			err = h.error
		}
	}()
	if err := g.start(members); err != nil {
		return err
	}
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for g.ctx.Err() == nil {
		g.settle()
		var offer chan<- *Term
		if g.term != nil && !g.term.taken {
			offer = g.node.terms
		}
		select {
		case <-g.ctx.Done():
		case <-g.wake:
		case offer <- g.term:
			g.term.taken = true
		case <-ticker.C:
			g.now = time.Now()
			g.tick()
		case do := <-g.posts:
			g.now = time.Now()
			do()
		case a := <-g.inbox:
			g.now = time.Now()
			g.receive(a)
			g.drainInbox()
		}
	}
	return nil
}

func (g *group) drainInbox() {
	for range len(g.inbox) {
		g.receive(<-g.inbox)
	}
}

func (g *group) tick() {
	if err := g.replica.Err(); err != nil {
		g.cancel(err)
		return
	}
	g.drainInbox() // a heartbeat that has arrived must count
	if g.tickCounts() {
		g.raft.Tick()
	}
	g.settle()
	g.steer()
	g.keep()
	g.storage.expireFetches(g.now)
	g.show()
}

// post has the loop run do, unless the group stops first.
func (g *group) post(do func()) {
	select {
	case g.posts <- do:
	case <-g.ctx.Done():
	}
}

// ask is post that waits for the result.
func (g *group) ask(do func() error) error {
	result := make(chan error, 1)
	g.post(func() { result <- do() })
	return g.await(result)
}

func (g *group) await(result <-chan error) error {
	select {
	case err := <-result:
		return err
	case <-g.ctx.Done():
		return later{fmt.Errorf("node %s is stopping", g.node.self.Name)}
	}
}

func (g *group) leads() bool { return g.status.RaftState == raft.StateLeader }

// settle acts on all that has happened to Raft.
func (g *group) settle() {
	was := g.status
	g.status = g.raft.BasicStatus()
	if was.RaftState == raft.StateLeader && (!g.leads() || was.GetTerm() != g.status.GetTerm()) {
		g.stepDown()
	}
	if s, ok := g.members.withID(g.status.Lead); ok && g.status.Lead != was.Lead {
		g.node.logger.Info("the cluster has a leader", "leader", s.Name, "term", g.status.GetTerm())
	}
	g.proposeBatches()
	for messages := g.ready(); len(messages) > 0; messages = g.ready() {
		g.dispatch(messages)
	}
	g.beginTerm()
	if g.outline() != g.shown {
		g.show()
	}
}

// ready returns nothing if Raft has only entries to apply that are still being read.
func (g *group) ready() []*pb.Message {
	if !g.raft.HasReady() {
		return nil
	}
	g.storage.readying = true
	defer func() { g.storage.readying = false }()
	return g.raft.Ready().Messages
}

func (g *group) stepDown() {
	g.node.logger.Info("this node leads no more", "term", g.status.GetTerm())
	g.endTerm()
	g.finishChange(later{errors.New("the leader changed")})
	for _, p := range g.peers {
		p.snapshot.abort()
	}
}

func (g *group) dispatch(messages []*pb.Message) {
	// Raft would ask for votes before its new term is saved. Were it to win and
	// then crash, it could win the same term twice.
	var votes []*pb.Message
	for _, m := range messages {
		switch m.GetType() {
		case pb.MsgVote:
			votes = append(votes, m)
		case pb.MsgStorageAppend:
			g.queueAppend(m, votes)
		case pb.MsgStorageApply:
			g.queueApply(m)
		default:
			g.send(m)
		}
	}
}
