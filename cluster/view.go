package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// leaderlessLimit is longer than any election, so a node past it is in a minority.
const leaderlessLimit = 3 * time.Second

var errNoLeader = errors.New("this node cannot reach a majority of the cluster")

// Status is one node's view of the cluster. Cluster is empty until it has joined one.
type Status struct {
	Cluster, Node, Leader string
	Term, Commit          uint64
	Members               []MemberStatus
}

// MemberStatus is one member in a Status.
type MemberStatus struct {
	Member
	Role      string // leader, follower, learner or candidate
	Reachable bool
	Lag       uint64 // in committed entries that it lacks
}

// view is what the group's loop shows to other goroutines.
type view struct {
	mu         sync.Mutex
	status     Status
	serving    bool          // status.Leader is
	lost       chan struct{} // closed when it serves no more
	changed    chan struct{} // closed when the leader, the term or serving changes
	leaderless time.Time     // since when, if status.Leader is empty
}

func (v *view) init() { v.changed, v.leaderless = make(chan struct{}), time.Now() }

func (v *view) show(status Status, serving bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if old := v.status; status.Leader != old.Leader || status.Term != old.Term || serving != v.serving {
		if v.serving {
			close(v.lost)
		}
		if old.Leader != "" {
			v.leaderless = time.Now()
		}
		close(v.changed)
		v.lost, v.changed = make(chan struct{}), make(chan struct{})
	}
	v.status, v.serving = status, serving
}

// showIdle is the view of a node where Raft is not running.
func (n *Node) showIdle() {
	h := n.hello()
	status := Status{Cluster: h.Cluster, Node: n.self.Name}
	if h.Cluster == "" {
		for _, m := range n.config.Peers {
			h.Members = h.Members.with(seat{Member: m})
		}
	}
	for _, s := range h.Members.Seats {
		status.Members = append(status.Members, MemberStatus{Member: s.Member, Role: s.role(), Reachable: s.Name == n.self.Name})
	}
	n.view.show(status, false)
}

func (s seat) role() string {
	if s.Voter {
		return "follower"
	}
	return "learner"
}

// Status returns this node's own view, without I/O.
func (n *Node) Status() Status {
	n.view.mu.Lock()
	defer n.view.mu.Unlock()
	status := n.view.status
	status.Members = slices.Clone(status.Members)
	return status
}

// Ready reports whether a leader is serving and this node is a member.
func (n *Node) Ready() bool {
	n.view.mu.Lock()
	defer n.view.mu.Unlock()
	return n.view.serving
}

// Route waits, through an election, until some node serves. It fails once this
// node has been without a leader for a few seconds. lost is closed when that
// leader serves no more, as far as this node knows.
func (n *Node) Route(ctx context.Context) (leader string, lost <-chan struct{}, err error) {
	for v := &n.view; ; {
		v.mu.Lock()
		leader, lost = v.status.Leader, v.lost
		serving, changed, left := v.serving, v.changed, leaderlessLimit-time.Since(v.leaderless)
		v.mu.Unlock()
		var limit <-chan time.Time
		switch {
		case serving:
			return leader, lost, nil
		case leader == "" && left <= 0:
			return "", nil, errNoLeader
		case leader == "":
			limit = time.After(left)
		}
		select {
		case <-changed:
		case <-limit:
		case <-ctx.Done():
			return "", nil, ctx.Err()
		case <-n.ctx.Done():
			return "", nil, context.Cause(n.ctx)
		}
	}
}
