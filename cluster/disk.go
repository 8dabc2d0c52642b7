package cluster

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/warrenmq/warren/core/store/journal"
)

// appendJob is what must be on the disk before its responses are sent.
type appendJob struct {
	term, vote uint64 // term is 0 if neither has changed
	snapshot   *incoming
	entries    []*pb.Entry
	responses  []*pb.Message
}

func (g *group) queueAppend(m *pb.Message, votes []*pb.Message) {
	job := appendJob{entries: m.GetEntries(), responses: append(votes, m.GetResponses()...)}
	if s := g.state.current.Load(); m.GetTerm() != s.Term || m.GetVote() != s.Vote {
		job.term, job.vote = m.GetTerm(), m.GetVote()
	}
	if m.GetSnapshot() != nil {
		job.snapshot, g.staged = g.staged, nil
		g.storage.restart(job.snapshot.Point)
		g.setMembers(job.snapshot.members)
	}
	if len(job.entries) > 0 {
		g.storage.remember(job.entries)
		for _, e := range job.entries {
			if e.GetType() != pb.EntryConfChange {
				continue
			}
			if c, err := decodeChange(e); err == nil { // or else the appender fails
				g.applyChange(c.From)
			}
		}
		g.kept.add(g.storage.last, sizeOf(job.entries...), g.node.config.Log.KeepBytes)
	}
	// The commit index alone is not saved.
	if job.term != 0 || job.snapshot != nil || len(job.entries) > 0 || len(job.responses) > 0 {
		g.appends.add(job, sizeOf(job.entries...))
	}
}

// appendAll is the appender. The entries of all the jobs share one sync.
func (g *group) appendAll(batch []appendJob) error {
	var entries []journal.Entry
	var responses []*pb.Message
	for _, job := range batch {
		if err := g.saveVote(job.term, job.vote); err != nil {
			return err
		}
		if job.snapshot != nil {
			// Earlier responses speak of earlier entries, so those are written too.
			if err := g.appendEntries(entries); err != nil {
				return err
			}
			if err := g.install(job.snapshot); err != nil {
				return err
			}
			entries = nil
		}
		for _, e := range job.entries {
			if e.GetType() == pb.EntryConfChange {
				c, err := decodeChange(e)
				if err == nil {
					err = g.state.saveMembers(c.From)
				}
				if err != nil {
					return err
				}
			}
			if n := len(entries); n > 0 && uint64(entries[n-1].Index) >= e.GetIndex() {
				if err := g.appendEntries(entries); err != nil {
					return err
				}
				entries = nil
			}
			entries = append(entries, journal.Entry{Point: pointOf(e), Type: uint8(e.GetType()), Data: e.Data})
		}
		responses = append(responses, job.responses...)
	}
	if err := g.appendEntries(entries); err != nil {
		return err
	}
	g.post(func() {
		for _, m := range responses {
			g.send(m)
		}
	})
	return nil
}

func (g *group) saveVote(term, vote uint64) error {
	if s := g.state.current.Load(); term == 0 || term == s.Term && vote == s.Vote {
		return nil
	}
	held := uint64(g.replica.Applied().Index)
	return g.state.update(func(s *state) { s.Term, s.Vote, s.Held = term, vote, max(s.Held, held) })
}

func (g *group) appendEntries(entries []journal.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	return g.replica.Append(g.ctx, entries)
}

// applyJob is a run of entries that are committed, and synced on this node.
type applyJob struct {
	message *pb.Message
	term    *Term
	batches int // how many of the entries came from term's Log
}

func (g *group) queueApply(m *pb.Message) {
	job := applyJob{message: m, term: g.term}
	for _, e := range m.GetEntries() {
		if g.term != nil && g.term.proposed(e) {
			job.batches++
		}
	}
	g.applies.add(job, 0)
}

// applyAll is the applier.
func (g *group) applyAll(batch []applyJob) error {
	for _, job := range batch {
		entries := job.message.GetEntries()
		var changes []membership
		for _, e := range entries {
			if e.GetType() != pb.EntryConfChange {
				continue
			}
			// Saved first, since a checkpoint or a snapshot may pass the entry once it is applied.
			c, err := decodeChange(e)
			if err == nil {
				err = g.state.saveMembers(c.To)
			}
			if err != nil {
				return err
			}
			changes = append(changes, c.To)
		}
		last := pointOf(entries[len(entries)-1])
		if err := g.replica.Commit(last.Index); err != nil {
			return err
		}
		if job.batches > 0 {
			job.term.leader.Advance(job.batches)
		}
		g.post(func() { g.applied(last, changes, job.message.GetResponses()) })
	}
	return nil
}

func (g *group) applied(last journal.Point, changes []membership, responses []*pb.Message) {
	for _, m := range changes {
		g.applyChange(m)
	}
	for _, m := range responses {
		g.send(m)
	}
	if last.Index > g.storage.applied.Index {
		g.storage.applied = last
	}
	done := uint64(last.Index)
	if g.leads() {
		g.raft.WithProgress(func(_ uint64, _ raft.ProgressType, pr tracker.Progress) {
			if pr.State == tracker.StateReplicate {
				done = min(done, pr.Next-1)
			}
		})
	}
	g.storage.forget(done)
}
