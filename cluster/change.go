package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

// later marks an error that asking again, perhaps another node, may cure.
type later struct{ error }

var errBusy = later{errors.New("the leader is busy with an election or another change of members")}

// mayChange is stricter than Raft, which would turn the entry into an empty one in silence.
func (g *group) mayChange() bool {
	return g.established() && g.changing == nil && g.status.LeadTransferee == raft.None
}

// proposeMembers needs mayChange.
func (g *group) proposeMembers(next membership) error {
	next.Forming = next.Forming && slices.ContainsFunc(next.Seats, func(s seat) bool { return !s.Voter })
	if err := next.check(); err != nil {
		return err
	}
	if err := g.raft.ProposeConfChange(change{From: g.members, To: next}.encode()); err != nil {
		return later{err}
	}
	g.changing = make(chan error, 1)
	return nil
}

func (g *group) finishChange(err error) {
	if g.changing != nil {
		g.changing <- err
		g.changing = nil
	}
}

func (g *group) applyChange(next membership) {
	if next.Index <= g.members.Index {
		return // known already, from the state file or a snapshot
	}
	for _, step := range g.members.stepsTo(next) {
		g.raft.ApplyConfChange(step)
	}
	var voters, learners []Member
	for _, s := range next.Seats {
		if s.Voter {
			voters = append(voters, s.Member)
		} else {
			learners = append(learners, s.Member)
		}
	}
	g.node.logger.Info("the members have changed", "voters", formatPeers(voters), "learners", formatPeers(learners))
	g.setMembers(next)
	g.show()
	g.finishChange(nil)
}

// changeMembers returns once the result of edit is applied. edit runs in the loop.
func (g *group) changeMembers(edit func() (membership, error)) error {
	var result chan error
	err := g.ask(func() error {
		if !g.mayChange() {
			return errBusy
		}
		next, err := edit()
		if err != nil || slices.Equal(next.Seats, g.members.Seats) {
			return err
		}
		err = g.proposeMembers(next)
		result = g.changing
		return err
	})
	if err != nil || result == nil {
		return err
	}
	return g.await(result)
}

// add reserves a seat, which the node takes when it calls.
func (g *group) add(m Member) error {
	return g.changeMembers(func() (membership, error) {
		s, known := g.members.named(m.Name)
		if !known {
			s = seat{Member: m}
		} else if s.Addr != m.Addr {
			return g.members, fmt.Errorf("node %s is a member already, at %s", s.Name, s.Addr)
		}
		return g.members.with(s), nil
	})
}

var errRemovesLeader = later{errors.New("the leader must hand over before it is removed")}

// remove accepts an unknown name if an earlier try may have removed it.
func (g *group) remove(name string, again bool) error {
	return g.changeMembers(func() (membership, error) {
		s, known := g.members.named(name)
		next := g.members.without(name)
		switch {
		case !known && !again:
			return next, fmt.Errorf("the cluster has no node %q", name)
		case s.Voter && !next.majority(g.reachable):
			return next, fmt.Errorf("removing node %s would leave no majority that can be reached", name)
		case s.ID == g.id:
			return next, errRemovesLeader
		}
		return next, nil
	})
}

// admit gives an empty node the seat that has its name, as a learner. If the
// seat had an id, the node has been wiped, and that id goes in the same entry.
func (g *group) admit(m Member, id uint64) {
	s, known := g.members.named(m.Name)
	if !known || g.members.has(id) || !g.mayChange() {
		return
	}
	if g.reachable(s) {
		g.node.complaints.warn("an empty node was not admitted", "node "+m.Name+" is running already")
		return
	}
	if s.ID == raft.None {
		m = s.Member // the operator's address for it
	}
	if err := g.proposeMembers(g.members.with(seat{Member: m, ID: id})); err != nil {
		g.node.complaints.warn("an empty node was not admitted", err.Error())
		return
	}
	g.node.logger.Info("admitting an empty node as a learner", "node", m.Name, "wiped", s.ID != raft.None)
}

// promote gives a vote to a learner that has what was committed a tick ago.
func (g *group) promote() {
	for _, s := range g.members.Seats {
		if s.Voter || !g.mayChange() || !g.reachable(s) {
			continue
		}
		if pr := g.progress(s.ID); pr.State == tracker.StateReplicate && pr.Match >= max(g.lastCommit, g.members.Index) {
			s.Voter = true
			_ = g.proposeMembers(g.members.with(s)) // or else at the next tick
		}
	}
}

// finishForming stops waiting for the last founding nodes, once a commit needs
// as many nodes as it will with them.
func (g *group) finishForming() {
	if !g.members.Forming || g.now.Sub(g.seated) < formPatience {
		return
	}
	var late []string
	for _, s := range g.members.Seats {
		if !s.Voter {
			late = append(late, s.Name)
		}
	}
	g.node.complaints.warn("the new cluster waits for its nodes to copy the log", "not yet voting: "+strings.Join(late, ", "))
	if all := len(g.members.Seats); (all-len(late))/2 == all/2 && g.mayChange() {
		next := g.members
		next.Forming = false
		_ = g.proposeMembers(next) // or else at the next tick
	}
}
