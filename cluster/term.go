package cluster

import (
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/core/store/journal"
)

// retryTermAfter is the pause before a node that could not hand over tries a core again.
const retryTermAfter = time.Second

// Term is one spell of leading. Its Log fails with journal.ErrDeposed when that ends.
type Term struct {
	Log *journal.Log

	leader *journal.Leader
	number uint64 // Raft's
	after  uint64 // the last index before the Log's own entries
	wake   chan<- struct{}
	taken  bool // from Terms; the loop's

	serving, abdicated atomic.Bool

	mu      sync.Mutex
	batches []*pb.Entry // not yet accepted by Raft; the Log bounds them
}

// Terms yields a Term each time this node leads and has applied all of its log.
// The receiver opens a core on its Log, calls Serving, and closes the Log when
// it fails or at shutdown, before it receives again. The channel is never closed.
func (n *Node) Terms() <-chan *Term { return n.terms }

// Serving says that clients can be sent to this node.
func (t *Term) Serving() {
	t.serving.Store(true)
	signal(t.wake)
}

// Abdicate says that no core could start, so that another node should lead. The
// Log must still be closed.
func (t *Term) Abdicate() {
	t.abdicated.Store(true)
	signal(t.wake)
}

func (t *Term) propose(data []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.batches = append(t.batches, &pb.Entry{Data: data})
	signal(t.wake)
}

// proposed reports whether e is one of the Log's batches.
func (t *Term) proposed(e *pb.Entry) bool {
	return e.GetTerm() == t.number && e.GetIndex() > t.after && e.GetType() == pb.EntryNormal && len(e.Data) > 0
}

// established reports whether this node leads and has applied its term's first entry.
func (g *group) established() bool {
	return g.leads() && g.storage.applied.Term == g.status.GetTerm()
}

func (g *group) beginTerm() {
	if g.term != nil || !g.established() || uint64(g.storage.applied.Index) != g.storage.last ||
		g.members.Forming || g.status.LeadTransferee != raft.None || g.now.Before(g.nextTermAt) {
		return
	}
	t := &Term{number: g.status.GetTerm(), after: g.storage.last, wake: g.wake}
	leader, err := g.replica.Lead(t.propose)
	if err != nil {
		g.cancel(err)
		return
	}
	t.leader, t.Log = leader, leader.Log
	g.term = t
	g.holdPublishers()
}

// proposeBatches runs just after settle has ended a Term whose Raft term is over.
// Batches that Raft drops, as it does during a transfer, stay first in line.
func (g *group) proposeBatches() {
	t := g.term
	if t == nil {
		return
	}
	if t.abdicated.Load() {
		g.abdicate()
		return
	}
	t.mu.Lock()
	batches := t.batches
	t.mu.Unlock()
	if len(batches) == 0 || g.raft.Step(&pb.Message{Type: pb.MsgProp.Enum(), From: new(g.id), Entries: batches}) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.batches[:len(batches)])
	t.batches = t.batches[len(batches):]
}

func (g *group) abdicate() {
	g.endTerm()
	g.abstainUntil, g.nextTermAt = g.now.Add(abstainTime), g.now.Add(retryTermAfter)
	g.handOver("its core cannot run")
}

func (g *group) endTerm() {
	t := g.term
	if t == nil {
		return
	}
	g.term = nil
	if t.leader.Resign(); !t.taken {
		g.tasks.Go(func() { _ = t.Log.Close() }) // it can only say that it was deposed
	}
}
