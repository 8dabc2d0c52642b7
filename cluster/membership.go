package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// seat is a member's place in the cluster.
type seat struct {
	Member
	ID    uint64 // 0 from `warren cluster add` until the node shows up
	Voter bool
}

// membership is never changed in place.
type membership struct {
	Index uint64 // of the entry that made it
	Seats []seat
	// Forming is set until the founding nodes vote. No core runs meanwhile,
	// since the founder alone would be a majority.
	Forming bool
}

func (m membership) find(match func(seat) bool) (seat, bool) {
	if i := slices.IndexFunc(m.Seats, match); i >= 0 {
		return m.Seats[i], true
	}
	return seat{}, false
}

func (m membership) named(name string) (seat, bool) {
	return m.find(func(s seat) bool { return s.Name == name })
}

func (m membership) withID(id uint64) (seat, bool) {
	return m.find(func(s seat) bool { return s.ID == id && id != raft.None })
}

func (m membership) has(id uint64) bool {
	_, ok := m.withID(id)
	return ok
}

// with replaces the seat of that name, or adds one.
func (m membership) with(s seat) membership {
	m.Seats = slices.Clone(m.Seats)
	if i := slices.IndexFunc(m.Seats, func(old seat) bool { return old.Name == s.Name }); i >= 0 {
		m.Seats[i] = s
	} else {
		m.Seats = append(m.Seats, s)
	}
	return m
}

func (m membership) without(name string) membership {
	m.Seats = slices.DeleteFunc(slices.Clone(m.Seats), func(s seat) bool { return s.Name == name })
	return m
}

// majority reports whether more than half of the voters pass the test.
func (m membership) majority(test func(seat) bool) bool {
	margin := 0
	for _, s := range m.Seats {
		switch {
		case !s.Voter:
		case test(s):
			margin++
		default:
			margin--
		}
	}
	return margin > 0
}

func (m membership) newer(other membership) membership {
	if other.Index > m.Index {
		return other
	}
	return m
}

// check refuses what would make Raft panic.
func (m membership) check() error {
	var members []Member
	for i, s := range m.Seats {
		if raft.IsLocalMsgTarget(s.ID) || s.Voter && s.ID == raft.None || (membership{Seats: m.Seats[:i]}).has(s.ID) {
			return fmt.Errorf("node %q has an invalid id", s.Name)
		}
		members = append(members, s.Member)
	}
	if !m.majority(func(seat) bool { return true }) {
		return errors.New("a cluster needs a voting node")
	}
	return checkMembers(members)
}

func (m membership) confState() *pb.ConfState {
	cs := &pb.ConfState{AutoLeave: new(false)}
	for _, s := range m.Seats {
		if s.Voter {
			cs.Voters = append(cs.Voters, s.ID)
		} else if s.ID != raft.None {
			cs.Learners = append(cs.Learners, s.ID)
		}
	}
	return cs
}

// stepsTo tells Raft of the next membership, which differs by one voter at most.
func (m membership) stepsTo(next membership) (steps []*pb.ConfChange) {
	for _, s := range next.Seats {
		switch old, known := m.withID(s.ID); {
		case s.Voter && !old.Voter:
			steps = append(steps, &pb.ConfChange{Type: pb.ConfChangeAddNode.Enum(), NodeId: new(s.ID)})
		case s.ID != raft.None && !known:
			steps = append(steps, &pb.ConfChange{Type: pb.ConfChangeAddLearnerNode.Enum(), NodeId: new(s.ID)})
		}
	}
	for _, s := range m.Seats {
		if s.ID != raft.None && !next.has(s.ID) {
			steps = append(steps, &pb.ConfChange{Type: pb.ConfChangeRemoveNode.Enum(), NodeId: new(s.ID)})
		}
	}
	return steps
}

// change is what a membership entry holds. From was committed when it was
// proposed. A node adopts and saves From before it appends the entry, and so is never
// two changes behind its own log, though all forget the commit index at a restart.
type change struct{ From, To membership }

func (c change) encode() *pb.ConfChange {
	text, _ := json.Marshal(c) // plain data
	return &pb.ConfChange{Type: pb.ConfChangeUpdateNode.Enum(), Context: text}
}

func decodeChange(e *pb.Entry) (c change, err error) {
	var cc pb.ConfChange
	if err = proto.Unmarshal(e.GetData(), &cc); err == nil {
		err = json.Unmarshal(cc.GetContext(), &c)
	}
	if err == nil {
		err = errors.Join(c.From.check(), c.To.check())
	}
	if err != nil {
		return c, fmt.Errorf("the membership in entry %d: %w", e.GetIndex(), err)
	}
	c.To.Index = e.GetIndex()
	return c, nil
}
