package cluster

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/core/store/journal"
)

const (
	maxRecentBytes = 16 << 20
	// entryOverhead is about what an entry takes in memory besides its data.
	entryOverhead = 128
	// maxBlanks is how many blank entries Entries gives at once.
	maxBlanks = 4096
)

// storage shows the Replica to Raft. It belongs to the loop, which must not
// wait for a slow disk while heartbeats are due.
type storage struct {
	replica *journal.Replica
	initial *state
	applied journal.Point
	last    uint64 // of Raft's log, synced or not

	recent      []*pb.Entry // the end of that log
	recentBytes int

	fetches    map[uint64]*fetch // by first index
	startFetch func(f *fetch, lo, hi uint64)
	readying   bool // Raft is asking for entries to apply
}

func newStorage(r *journal.Replica, s *state, startFetch func(f *fetch, lo, hi uint64)) *storage {
	return &storage{
		replica: r, initial: s, applied: r.Applied(), last: uint64(r.Last().Index),
		fetches: map[uint64]*fetch{}, startFetch: startFetch,
	}
}

func pointOf(e *pb.Entry) journal.Point {
	return journal.Point{Index: journal.Mark(e.GetIndex()), Term: e.GetTerm()}
}

func sizeOf(entries ...*pb.Entry) (n int) {
	for _, e := range entries {
		n += entryOverhead + len(e.Data)
	}
	return n
}

func (s *storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	hard := &pb.HardState{Term: new(s.initial.Term), Vote: new(s.initial.Vote), Commit: new(uint64(s.applied.Index))}
	return hard, s.initial.Members.confState(), nil
}

func (s *storage) FirstIndex() (uint64, error) {
	return max(uint64(s.replica.Base().Index), s.initial.Inherited) + 1, nil
}

func (s *storage) LastIndex() (uint64, error) { return uint64(s.replica.Last().Index), nil }

func (s *storage) Term(i uint64) (uint64, error) {
	term, err := s.replica.Term(journal.Mark(i))
	return term, forRaft(err)
}

// forRaft leaves Raft only the error that it can handle.
func forRaft(err error) error {
	if errors.Is(err, journal.ErrGone) {
		return raft.ErrCompacted
	} else if err != nil {
		panic(halt{fmt.Errorf("read the log: %w", err)})
	}
	return nil
}

func (s *storage) isRecent(index uint64) bool {
	return len(s.recent) > 0 && index >= s.recent[0].GetIndex()
}

// Entries never waits for the disk. When Raft sends or applies it may give none,
// which Raft takes for "not now". Its only other use is to look for changes of
// members before it campaigns, and then old entries are shown as blank.
func (s *storage) Entries(lo, hi, maxSize uint64) ([]*pb.Entry, error) {
	limit := int(min(maxSize, math.MaxInt32))
	if s.isRecent(lo) {
		first := s.recent[0].GetIndex()
		wanted := s.recent[lo-first : hi-first]
		for i, e := range wanted {
			if limit -= sizeOf(e); limit < 0 && i > 0 {
				return slices.Clone(wanted[:i]), nil
			}
		}
		return slices.Clone(wanted), nil
	}
	if campaigning := maxSize == maxApplyBytes && !s.readying; campaigning {
		// Reading a long backlog would stop the loop for seconds at every campaign,
		// and elections with it. Safety does not rest on this look; see change.
		return slices.Repeat([]*pb.Entry{{}}, int(min(hi-lo, maxBlanks))), nil
	}
	return s.fetched(lo, hi)
}

// Snapshot only stands for the one that is taken when it can be sent, at this point or later.
func (s *storage) Snapshot() (*pb.Snapshot, error) {
	if s.applied.Term == 0 {
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return snapshotAt(s.applied, membership{}), nil
}

func snapshotAt(p journal.Point, m membership) *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(uint64(p.Index)), Term: new(p.Term), ConfState: m.confState()}}
}

// remember takes entries that are on their way to the disk, in place of any that they replace.
func (s *storage) remember(entries []*pb.Entry) {
	if entries[0].GetIndex() <= s.last {
		clear(s.fetches)
	}
	keep := len(s.recent)
	for keep > 0 && s.recent[keep-1].GetIndex() >= entries[0].GetIndex() {
		keep--
	}
	s.recentBytes += sizeOf(entries...) - sizeOf(s.recent[keep:]...)
	s.recent = append(s.recent[:keep], entries...)
	s.last = entries[len(entries)-1].GetIndex()
	s.forget(0)
}

// forget drops the recent entries up to an index, and any over the budget.
func (s *storage) forget(index uint64) {
	for len(s.recent) > 0 && (s.recent[0].GetIndex() <= index || s.recentBytes > maxRecentBytes) {
		s.recentBytes -= sizeOf(s.recent[0])
		s.recent[0], s.recent = nil, s.recent[1:]
	}
}

// restart follows Raft, which has dropped its log for a snapshot.
func (s *storage) restart(p journal.Point) {
	s.forget(math.MaxUint64)
	clear(s.fetches)
	s.applied, s.last = p, uint64(p.Index)
}
