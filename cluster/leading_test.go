package cluster_test

import (
	"io"
	"net"
	"testing"
	"time"
)

func (w *world) term() uint64 { return w.leader().node.Status().Term }

func TestFailover(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fail  func(*world, *host)
		limit time.Duration
	}{
		"a killed leader is replaced before any election timeout": {func(_ *world, h *host) { h.kill() }, 450 * time.Millisecond},
		// Raft's random timeouts can split a vote, and then another.
		"a silent leader is replaced": {func(w *world, h *host) { w.isolate(h) }, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, "a b c", func(w *world) {
				old, follower := w.leader(), w.follower()
				name, lost, err := follower.node.Route(w.t.Context())
				if w.check(err); name != old.name {
					w.t.Fatalf("routed to %s, want %s", name, old.name)
				}
				test.fail(w, old)
				w.awaitConfirms(test.limit)
				<-lost
				if name, _, err = follower.node.Route(w.t.Context()); err != nil || name == old.name {
					w.t.Fatalf("routed to %q: %v", name, err)
				}
			})
		})
	}
}

func TestBlackholedConnectionsAreReplaced(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		w.isolate(w.leader())
		w.net.blackhole()
		// The links that replace them are caught in their handshakes.
		time.Sleep(2 * time.Second)
		dials := w.net.dials.Load()
		for w.net.dials.Load() == dials {
			time.Sleep(latency / 2)
		}
		w.net.blackhole()
		w.awaitConfirms(15 * time.Second)
	})
}

func TestMinorityRefusesClients(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		old := w.leader()
		_, lost, err := old.node.Route(w.t.Context())
		w.check(err)
		w.isolate(old)
		<-lost
		_, _, err = old.node.Route(w.t.Context())
		if w.wantError(err, "majority"); old.node.Ready() {
			w.t.Error("a node in a minority is ready")
		}
	})
}

func TestNoNeedlessElection(t *testing.T) {
	t.Parallel()
	for name, trouble := range map[string]func(*world){
		"slow disks": func(w *world) {
			for _, h := range w.hosts {
				h.syncTime.Store(int64(900 * time.Millisecond))
			}
		},
		"a slow network":          func(w *world) { w.net.limit(20 << 10) },
		"an isolated follower":    func(w *world) { w.isolate(w.follower()) },
		"a follower's stuck disk": func(w *world) { w.follower().syncTime.Store(int64(time.Hour)) },
		"a follower that cannot reach the leader": func(w *world) {
			w.net.bar(w.follower().name, w.leader().name)
			w.net.bar(w.leader().name, w.follower().name)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, "a b c", func(w *world) {
				term := w.term()
				trouble(w)
				time.Sleep(3 * time.Second)
				w.awaitConfirms(patience)
				w.net.limit(1 << 29)
				w.restore()
				if w.awaitHealth(); w.term() != term {
					w.t.Errorf("the term went from %d to %d", term, w.term())
				}
			})
		})
	}
}

func TestAilingLeaderHandsOver(t *testing.T) {
	t.Parallel()
	for name, ail := range map[string]func(*host){
		"stuck disk": func(h *host) { h.syncTime.Store(int64(time.Hour)) },
		"full disk":  (*host).fill,
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, "a b c", func(w *world) {
				old := w.leader()
				ail(old)
				w.await("another leader", 8*time.Second, func() bool { return w.leader() != old })
				w.awaitConfirms(time.Second)
			})
		})
	}
}

func TestFullMajorityHoldsPublishersButCommitsAcks(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		leader := w.leader()
		for _, h := range w.others(leader) {
			h.fill()
		}
		w.await("publishers to be held back", patience, func() bool { return w.blocked.Load() > 0 })
		time.Sleep(time.Second)
		confirms, _, _ := w.ledger.counts()
		commit := leader.node.Status().Commit
		w.draining.Store(true)
		w.await("acks to commit", patience, func() bool { return leader.node.Status().Commit > commit })
		if now, _, _ := w.ledger.counts(); now != confirms {
			w.t.Errorf("%d more messages were confirmed", now-confirms)
		}
	})
}

// A transfer to a node that never answers makes Raft drop proposals for a while.
func TestFailedTransferLeavesNoHole(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		term, target := w.term(), w.follower()
		target.syncTime.Store(int64(time.Hour))
		time.Sleep(4 * roundTime)
		if err := w.admin().Transfer(w.t.Context(), target.name); err == nil {
			w.t.Fatal("a node with a stuck disk took the lead")
		}
		w.awaitConfirms(time.Second)
		w.rate.Store(0)
		time.Sleep(time.Second)
		w.ledger.mu.Lock()
		sent := int(w.ledger.sent[0]) * publishers
		w.ledger.mu.Unlock()
		if confirms, _, _ := w.ledger.counts(); confirms != sent || w.term() != term {
			w.t.Errorf("%d of %d were confirmed, and the term went from %d to %d", confirms, sent, term, w.term())
		}
		w.rate.Store(1)
	})
}

func TestTransfer(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		for _, h := range w.hosts {
			if w.check(w.admin().Transfer(w.t.Context(), h.name)); w.leader() != h {
				w.t.Fatalf("%s leads, want %s", w.leader().name, h.name)
			}
			w.awaitHealth()
		}
		w.wantError(w.admin().Transfer(w.t.Context(), "x"), `no node "x"`)
		w.hosts[0].kill()
		w.awaitConfirms(patience)
		w.wantError(w.admin().Transfer(w.t.Context(), "a"), "cannot be reached")
	})
}

func TestRollingRestart(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		for range w.hosts {
			old := w.leader()
			w.check(old.node.HandOver(w.t.Context()))
			w.awaitConfirms(300 * time.Millisecond)
			w.wantError(w.admin().Transfer(w.t.Context(), old.name), "is stopping")
			old.stop()
			old.start()
			w.awaitHealth()
		}
	})
}

func TestNodeWithoutCoreAbdicates(t *testing.T) {
	t.Parallel()
	inWorld(t, "a b c", func(w *world) {
		w.hosts[0].noCore.Store(true)
		w.hosts[1].noCore.Store(true)
		w.restore()
		if w.awaitHealth(); w.leader() != w.hosts[2] {
			w.t.Errorf("%s leads", w.leader().name)
		}
	})
}

func TestServices(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		leader, ctx := w.leader(), w.t.Context()
		time.AfterFunc(time.Second, func() {
			leader.node.Handle("name", func(c net.Conn) {
				_, _ = io.WriteString(c, leader.name)
				_ = c.Close()
			})
		})
		read := func(c net.Conn, err error) {
			w.check(err)
			defer func() { _ = c.Close() }()
			if got, err := io.ReadAll(c); err != nil || string(got) != leader.name {
				w.t.Errorf("read %q, %v", got, err)
			}
		}
		read(w.follower().node.Dial(ctx, leader.name, "name"))
		viaFollower := w.admin()
		viaFollower.Addrs = []string{member(w.follower().name).Addr}
		read(viaFollower.DialLeader(ctx, "name"))
		_, err := w.follower().node.Dial(ctx, leader.name, "other")
		w.wantError(err, `no service "other"`)
	})
}

func TestSnapshotsDoNotRepeat(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		leader, behind := w.leader(), w.follower()
		behind.kill()
		w.rate.Store(4)
		time.Sleep(5 * time.Second)
		// Far more than KeepBytes is published and consumed while the snapshot is on its way.
		w.liveOnly.Store(true)
		w.net.limit(200 << 10)
		behind.start()
		w.awaitHealth()
		if sent, installed := leader.log.count("sending a snapshot"), behind.log.count("installed a snapshot"); sent != 1 || installed != 1 {
			w.t.Errorf("%d snapshots were sent and %d installed, want 1", sent, installed)
		}
		w.rate.Store(1)
		w.check(w.admin().Transfer(w.t.Context(), behind.name))
	})
}
