package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// peer is another node. The loop owns all but its links, ctx and inbound.
type peer struct {
	seat
	control, entries *link
	ctx              context.Context // ends when it is a peer no more
	cancel           context.CancelFunc
	inbound          atomic.Int32 // its control links to this node

	beacon
	heard    time.Time
	advanced time.Time // when it was last seen to apply something
	lag      uint64
	snapshot outgoing
}

func (g *group) addPeer(s seat) *peer {
	p := &peer{seat: s, control: newLink(), entries: newLink()}
	p.ctx, p.cancel = context.WithCancel(g.ctx)
	g.peers[s.ID] = p
	g.tasks.Go(func() { p.control.dialLoop(p.ctx, g, s, forControl) })
	g.tasks.Go(func() { p.entries.dialLoop(p.ctx, g, s, forEntries) })
	return p
}

// setMembers follows a membership that Raft already has.
func (g *group) setMembers(m membership) {
	g.members, g.seated = m, g.now
	if !m.has(g.id) {
		g.cancel(permanent{errRemoved(g.node.self.Name, g.cluster)})
		return
	}
	for id, p := range g.peers {
		if !m.has(id) {
			p.cancel() // it calls again, and the hellos tell it why
			delete(g.peers, id)
		}
	}
	for _, s := range m.Seats {
		if s.ID != raft.None && s.ID != g.id && g.peers[s.ID] == nil {
			g.addPeer(s)
		}
	}
}

// linked returns the peer that has opened a link, or nil if it has just been removed.
func (g *group) linked(h *hello) *peer {
	p := g.peers[h.ID]
	if p != nil {
		signal(p.control.redial)
		signal(p.entries.redial)
	} else if s, ok := h.Members.withID(h.ID); ok && h.Members.Index > g.members.Index && h.ID != g.id {
		p = g.addPeer(s) // it joined while this node was away, and may be the leader
	}
	return p
}

func (g *group) receive(a arrival) {
	p, m := a.from, a.message
	if p.ctx.Err() != nil {
		return
	}
	if a.control {
		if a.applied > p.applied {
			p.advanced = g.now
		}
		p.beacon, p.heard, p.lag = a.beacon, g.now, behind(a.applied, g.status.GetCommit())
	}
	switch {
	case m == nil:
	case m.GetType() == pb.MsgTimeoutNow && g.node.retired.Load():
	case m.GetType() == pb.MsgHeartbeat && m.GetTerm() >= g.status.GetTerm() && m.GetCommit() > g.storage.last:
		g.cancel(shortLog{g.storage.last, m.GetCommit()}) // a heartbeat commits only what was acknowledged
	case m.GetType() == pb.MsgApp && g.appends.backlogged():
	default:
		m.From, m.To = new(p.ID), new(g.id)
		_ = g.raft.Step(m) // it refuses only answers from nodes that it does not know
	}
}

func behind(index, commit uint64) uint64 { return commit - min(index, commit) }

func (g *group) send(m *pb.Message) {
	switch p := g.peers[m.GetTo()]; {
	case m.GetTo() == g.id:
		_ = g.raft.Step(m) // as above
	case p == nil:
	case m.GetType() == pb.MsgSnap:
		g.sendSnapshot(p, m.GetTerm())
	case m.GetType() == pb.MsgPreVote && g.abstains():
	case m.GetType() != pb.MsgApp:
		p.control.send(m)
	case !p.entries.send(m):
		g.raft.ReportUnreachable(p.ID)
	}
}

// reachable reports whether frames pass both ways. A leader hears more often.
func (g *group) reachable(s seat) bool {
	p, limit := g.peers[s.ID], 3*pingInterval
	if g.leads() {
		limit = electionTimeout
	}
	return s.ID == g.id || p != nil && p.control.up.Load() && g.now.Sub(p.heard) < limit
}

// progress is what a leader knows of a node's log.
func (g *group) progress(id uint64) (found tracker.Progress) {
	g.raft.WithProgress(func(each uint64, _ raft.ProgressType, pr tracker.Progress) {
		if each == id {
			found = pr
		}
	})
	return found
}

// show publishes the group's state to this node's callers and to its peers.
func (g *group) show() {
	mine := beacon{applied: g.status.Applied, full: g.replica.Full(), abstains: g.abstains(), serving: g.servingTerm(g.id)}
	if old := g.beacon.Swap(&mine); old.serving != mine.serving || old.full != mine.full || old.abstains != mine.abstains {
		for _, p := range g.peers {
			p.control.send(nil)
		}
	}
	status := Status{Cluster: g.cluster, Node: g.node.self.Name, Term: g.status.GetTerm(), Commit: g.status.GetCommit()}
	for _, s := range g.members.Seats {
		m := MemberStatus{Member: s.Member, Role: s.role(), Reachable: g.reachable(s)}
		switch p := g.peers[s.ID]; {
		case s.ID == g.status.Lead && s.ID != raft.None:
			m.Role, status.Leader = "leader", s.Name
		case s.ID == g.id:
			if m.Lag = behind(mine.applied, status.Commit); g.status.RaftState != raft.StateFollower {
				m.Role = "candidate"
			}
			if leader := g.peers[g.status.Lead]; leader != nil {
				m.Lag = behind(mine.applied, leader.applied)
			}
		case p == nil:
			m.Lag = status.Commit
		case g.leads():
			m.Lag = behind(max(g.progress(s.ID).Match, p.applied), status.Commit)
		case m.Reachable:
			m.Lag = p.lag
		default:
			m.Lag = behind(p.applied, status.Commit)
		}
		status.Members = append(status.Members, m)
	}
	g.shown = g.outline()
	g.node.view.show(status, g.shown.serving && status.Leader != "")
}

// outline is what must be shown at once, rather than at the next tick.
type outline struct {
	leader, term, members uint64
	serving               bool
}

func (g *group) outline() outline {
	leader, term := g.status.Lead, g.status.GetTerm()
	return outline{leader, term, g.members.Index, term != 0 && g.servingTerm(leader) == term}
}

func (g *group) servingTerm(id uint64) uint64 {
	if id == g.id && g.term != nil && g.term.serving.Load() {
		return g.term.number
	}
	if p := g.peers[id]; p != nil {
		return p.serving
	}
	return 0
}
