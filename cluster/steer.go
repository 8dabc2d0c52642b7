package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

const (
	// stuckAfter is how long a leader's disk may trail a majority's.
	stuckAfter = 2 * time.Second
	// fullAfter lets a burst, which makes a disk Full for a moment, pass.
	fullAfter     = time.Second
	abstainTime   = 3 * time.Second
	handOverRetry = 2 * time.Second
	transferLimit = 3 * time.Second
	transferPoll  = 10 * time.Millisecond
	// maxSlowdown is how many times longer than at first an election may take.
	maxSlowdown = 8
)

// steering is what the loop remembers in order to choose who leads.
type steering struct {
	abstainUntil, nextTermAt, nextHandOver time.Time

	ticks       uint64
	ledTerm     uint64 // the last that was seen to have a leader
	campaigns   int    // left to try, after the leader was thought dead
	campaignAt  time.Time
	roomAt      time.Time // when the disk last had room
	keptUpAt    time.Time // when this node last was not holding commits back
	lastApplied uint64    // at the last tick
	lastCommit  uint64
}

// abstains reports whether this node would make a bad leader.
func (g *group) abstains() bool {
	return g.node.retired.Load() || g.now.Before(g.abstainUntil) || g.appends.busyFor(stuckAfter)
}

// tickCounts slows Raft's clock after elections that came to nothing. Each takes
// two syncs in a row, so on slow disks all would be given up before they ended.
func (g *group) tickCounts() bool {
	if g.ticks++; g.status.Lead != raft.None {
		g.ledTerm = g.status.GetTerm()
	}
	failed := max(g.status.GetTerm()-g.ledTerm, 2) - 1
	return g.ticks%min(failed, maxSlowdown) == 0
}

// steer runs at each tick.
func (g *group) steer() {
	applied, commit := g.status.Applied, g.status.GetCommit()
	// A core that is being rebuilt holds the applier up, with no fault of the disk.
	rebuilding := g.term != nil && !g.term.serving.Load() && !g.appends.busyFor(tickInterval)
	if !g.leads() || applied >= commit || applied > g.lastApplied || rebuilding {
		g.keptUpAt = g.now
	}
	if !g.replica.Full() {
		g.roomAt = g.now
	}
	if g.leads() {
		g.govern()
	} else {
		g.watchLeader()
	}
	g.lastApplied, g.lastCommit = applied, commit
}

func (g *group) govern() {
	g.campaigns = 0
	switch {
	case g.term != nil && g.term.Log.Err() != nil:
		g.abdicate()
	case g.now.Before(g.nextHandOver):
	case g.now.Sub(g.keptUpAt) > stuckAfter && g.successorIsAhead():
		g.handOver("its disk does not keep up")
	case g.now.Sub(g.roomAt) > fullAfter && g.members.majority(g.hasRoom):
		g.handOver("its disk is full")
	}
	g.holdPublishers()
	g.promote()
	g.finishForming()
	for _, p := range g.peers {
		if g.now.Sub(p.heard) > linkTimeout {
			p.snapshot.abort()
		}
	}
}

func (g *group) isFull(s seat) bool {
	if p := g.peers[s.ID]; p != nil {
		return p.full
	}
	return s.ID == g.id && g.replica.Full()
}

func (g *group) hasRoom(s seat) bool { return g.reachable(s) && !g.isFull(s) }

// holdPublishers saves the last space of the disks that commits depend on for acks.
func (g *group) holdPublishers() {
	if g.term != nil {
		g.term.leader.SetFull(!g.members.majority(g.hasRoom) && g.members.majority(g.reachable))
	}
}

// watchLeader cuts the election timeout short when the leader has hung up and
// takes no calls. If it is alive after all, those who hear it refuse the pre-vote.
func (g *group) watchLeader() {
	if p := g.peers[g.status.Lead]; p != nil && p.inbound.Load() == 0 && p.control.refused.Load() {
		_ = g.raft.ForgetLeader() // it cannot fail
		// One at a time, so that the vote is not split.
		g.campaigns, g.campaignAt = 2, g.now.Add(tickInterval/2)
		for _, s := range g.members.Seats {
			if s.Voter && s.ID < g.id && g.reachable(s) {
				g.campaignAt = g.campaignAt.Add(3 * tickInterval)
			}
		}
	} else if g.campaigns > 0 && g.now.After(g.campaignAt) {
		// The first try may come before the others have noticed. A node that has
		// voted in the meantime gives its candidate time.
		g.campaigns, g.campaignAt = g.campaigns-1, g.now.Add(5*tickInterval)
		if g.status.Lead == raft.None && g.status.GetTerm() == g.storage.applied.Term {
			_ = g.raft.Campaign() // nor can this
		}
	}
}

// fitToLead says why a node cannot take over now.
func (g *group) fitToLead(s seat) error {
	switch {
	case !s.Voter:
		return fmt.Errorf("node %s is a learner, and cannot lead until it has caught up", s.Name)
	case !g.reachable(s):
		return fmt.Errorf("node %s cannot be reached", s.Name)
	case g.peers[s.ID].abstains:
		return fmt.Errorf("node %s is stopping, or has trouble with its disk", s.Name)
	case g.progress(s.ID).State == tracker.StateSnapshot:
		return fmt.Errorf("node %s is still catching up", s.Name)
	}
	return nil
}

var errNoSuccessor = errors.New("no other node is fit to lead")

// successor prefers a node with room, and then the longest log.
func (g *group) successor() (best seat, err error) {
	err = errNoSuccessor
	for _, s := range g.members.Seats {
		if s.ID == g.id || g.fitToLead(s) != nil {
			continue
		}
		full, bestFull := g.isFull(s), g.isFull(best)
		if err != nil || bestFull && !full || bestFull == full && g.progress(s.ID).Match > g.progress(best.ID).Match {
			best, err = s, nil
		}
	}
	return best, err
}

// successorIsAhead is false while all nodes replay their logs as slowly as this one.
func (g *group) successorIsAhead() bool {
	to, err := g.successor()
	return err == nil && g.peers[to.ID].applied > g.status.Applied
}

func (g *group) handOver(reason string) {
	if to, err := g.successor(); err == nil {
		g.node.logger.Warn("handing over the lead", "to", to.Name, "reason", reason)
		g.nextHandOver = g.now.Add(handOverRetry)
		g.raft.TransferLeader(to.ID)
	}
}

// startTransfer is for the named node, or the best if name is empty.
func (g *group) startTransfer(name string) error {
	if !g.leads() || g.status.LeadTransferee != raft.None {
		return nil
	}
	to, err := g.successor()
	if name != "" {
		var known bool
		if to, known = g.members.named(name); !known {
			return fmt.Errorf("the cluster has no node %q", name)
		}
		err = g.fitToLead(to)
	}
	if err == nil {
		g.raft.TransferLeader(to.ID)
	}
	return err
}

// transfer returns once another node leads. Raft gives up after an election
// timeout and takes the held batches, so it is asked again.
func (g *group) transfer(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, transferLimit)
	defer cancel()
	for {
		if leader := g.node.Status().Leader; leader != "" && leader != g.node.self.Name {
			return nil
		}
		if err := g.ask(func() error { return g.startTransfer(name) }); err != nil {
			return err
		}
		if !pause(ctx, transferPoll, nil) {
			return fmt.Errorf("no other node took the lead in time: %w", ctx.Err())
		}
	}
}

// HandOver passes the lead, if this node has it, to the best follower. From then
// on the node stands for no election. It is for a node that is about to stop.
func (n *Node) HandOver(ctx context.Context) error {
	n.retired.Store(true)
	if g, status := n.group.Load(), n.Status(); g != nil && status.Leader == n.self.Name && len(status.Members) > 1 {
		return g.transfer(ctx, "")
	}
	return nil
}
