package cluster_test

import (
	"testing"
	"time"
)

// inRoomyCluster is inCluster with a log that is seldom checkpointed or cleaned up.
func inRoomyCluster(t *testing.T, test func(*world)) {
	inWorld(t, "a b c", func(w *world) {
		for _, h := range w.hosts {
			log := &h.config.Log
			log.SegmentBytes, log.CheckpointBytes, log.KeepBytes = 0, 0, 0
		}
		w.restore()
		w.awaitHealth()
		test(w)
	})
}

func TestCatchingUpFromSlowDiskCausesNoElection(t *testing.T) {
	t.Parallel()
	inRoomyCluster(t, func(w *world) {
		leader, behind, term := w.leader(), w.follower(), w.term()
		behind.kill()
		time.Sleep(time.Second)
		leader.readTime.Store(int64(300 * time.Millisecond))
		w.rate.Store(0)
		behind.start()
		commit := leader.node.Status().Commit
		w.await("it to catch up", patience, func() bool { return behind.node.Status().Commit >= commit })
		if w.term() != term {
			w.t.Errorf("the term went from %d to %d", term, w.term())
		}
		w.rate.Store(1)
		w.audit()
	})
}

func TestReplayFromSlowDisksCausesNoElection(t *testing.T) {
	t.Parallel()
	inRoomyCluster(t, func(w *world) {
		time.Sleep(time.Second)
		for _, h := range w.hosts {
			h.kill()
		}
		w.restore()
		for _, h := range w.hosts {
			h.readTime.Store(int64(300 * time.Millisecond))
		}
		if w.leader(); w.log.count("leads no more")+w.log.count("handing over") != 0 {
			w.t.Error("a leader was deposed, or tried to hand over")
		}
		w.audit()
	})
}

// Before it campaigns, Raft looks through all that is committed and not yet applied.
func TestElectionDoesNotWaitForAReplay(t *testing.T) {
	t.Parallel()
	inRoomyCluster(t, func(w *world) {
		old := w.leader()
		rest := w.others(old)
		w.rate.Store(0)
		for _, h := range rest {
			h.kill()
			h.start()
			h.readTime.Store(int64(time.Hour))
			w.await("it to hear of the commits", patience, func() bool { return h.node.Status().Commit >= old.node.Status().Commit })
		}
		old.kill()
		w.await("an election", 10*time.Second, func() bool {
			leader := rest[0].node.Status().Leader
			return leader != "" && leader != old.name
		})
		w.rate.Store(1)
		w.audit()
	})
}

func TestElectionOutlastsSlowDisks(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		for _, h := range w.hosts {
			h.voteTime.Store(int64(700 * time.Millisecond))
		}
		w.leader().kill()
		w.awaitConfirms(patience)
	})
}

// Had it forgotten that it was found out, it would vote once that leader is gone.
func TestRolledBackNodeStaysOut(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		h := w.follower()
		old := h.fs.Kill()
		h.kill()
		h.start()
		w.awaitHealth()
		time.Sleep(4 * roundTime)
		h.kill()
		h.fs = old
		h.start()
		w.awaitFailure(h, "wipe data")
		h.stop()
		w.wantError(h.tryStart(), "wipe data")
		h.wipe()
	})
}

// A leader that has restarted sends entries with a commit index from before them.
// A node that stayed two changes behind could be elected beside another.
func TestMembershipIsNeverTwoChangesBehindTheLog(t *testing.T) {
	t.Parallel()
	inRoomyCluster(t, func(w *world) {
		leader, away := w.leader(), w.follower()
		away.kill()
		for _, name := range []string{"d", "e"} {
			w.check(w.admin().Add(w.t.Context(), member(name)))
		}
		for _, h := range w.hosts {
			h.kill()
		}
		leader.start()
		leader.syncTime.Store(int64(time.Hour)) // so that nothing commits
		away.start()
		w.await("the first change", 10*time.Second, func() bool { return len(away.node.Status().Members) == 4 })
	})
}

func TestFormingOutlivesANodeThatNeverCatchesUp(t *testing.T) {
	t.Parallel()
	inWorld(t, "a b c", func(w *world) {
		w.runAlone(w.hosts[0])
		w.restore()
		w.await("the founding", patience, func() bool { return w.hosts[0].node.Status().Cluster != "" })
		w.hosts[2].kill()
		w.awaitConfirms(patience)
		if w.log.count("not yet voting: c") == 0 {
			w.t.Error("the wait was not explained")
		}
		w.audit()
	})
}

func TestSnapshotFromLostLeaderGivesWay(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		leader, behind := w.leader(), w.follower()
		behind.kill()
		w.rate.Store(16)
		time.Sleep(time.Second)
		w.rate.Store(0)
		w.net.limit(50 << 10)
		behind.start()
		w.await("a snapshot", patience, func() bool { return leader.log.count("sending a snapshot") > 0 })
		time.Sleep(100 * time.Millisecond)
		w.isolate(leader)
		w.net.limit(1 << 29)
		w.rate.Store(1)
		w.awaitConfirms(20 * time.Second)
	})
}
