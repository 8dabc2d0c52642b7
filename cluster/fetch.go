package cluster

import (
	"maps"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/core/store/journal"
)

// fetchLife is how long entries that were read wait for Raft to ask again.
const fetchLife = time.Second

// fetch is one read of the log, away from the loop.
type fetch struct {
	entries []*pb.Entry
	err     error
	ended   time.Time // zero until then
}

// fetched returns the first entries of [lo, hi) if they have been read, and
// otherwise none. Either way it sees to the read that will be wanted next.
func (s *storage) fetched(lo, hi uint64) ([]*pb.Entry, error) {
	f := s.fetches[lo]
	if f == nil || f.ended.IsZero() {
		s.want(lo, hi)
		return nil, nil
	}
	delete(s.fetches, lo)
	if f.err != nil {
		return nil, forRaft(f.err)
	}
	n := min(uint64(len(f.entries)), hi-lo)
	if lo+n < hi && !s.isRecent(lo+n) {
		s.want(lo+n, hi)
	}
	return f.entries[:n:n], nil
}

func (s *storage) want(lo, hi uint64) {
	if s.fetches[lo] == nil {
		s.fetches[lo] = new(fetch)
		s.startFetch(s.fetches[lo], lo, hi)
	}
}

func (s *storage) expireFetches(now time.Time) {
	maps.DeleteFunc(s.fetches, func(_ uint64, f *fetch) bool { return !f.ended.IsZero() && now.Sub(f.ended) > fetchLife })
}

func (g *group) startFetch(f *fetch, lo, hi uint64) {
	g.tasks.Go(func() {
		entries, err := readLog(g.replica, lo, hi)
		g.post(func() {
			*f = fetch{entries, err, g.now}
			// Raft looks for entries to apply by itself, but sends only on an answer.
			for _, p := range g.peers {
				if pr := g.progress(p.ID); g.leads() && g.reachable(p.seat) && pr.Next == lo && !pr.IsPaused() {
					g.send(&pb.Message{Type: pb.MsgHeartbeatResp.Enum(), From: new(p.ID), To: new(g.id), Term: new(g.status.GetTerm())})
				}
			}
		})
	})
}

func readLog(r *journal.Replica, lo, hi uint64) ([]*pb.Entry, error) {
	read, err := r.Read(journal.Mark(lo), journal.Mark(hi), maxMessageBytes)
	entries := make([]*pb.Entry, len(read))
	for i, e := range read {
		entries[i] = &pb.Entry{Index: new(uint64(e.Index)), Term: new(e.Term), Type: new(pb.EntryType(e.Type)), Data: e.Data}
	}
	return entries, err
}
