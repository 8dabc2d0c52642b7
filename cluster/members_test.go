package cluster_test

import (
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/warrenmq/warren/cluster"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
)

// runAlone gives a host the data of a single node.
func (w *world) runAlone(h *host) {
	options := core.Options{Log: h.config.Log, Logger: slog.New(slog.DiscardHandler)}
	options.Log.FS = h.fs
	b, err := core.Open(options)
	w.check(err)
	stop := make(chan struct{})
	time.AfterFunc(time.Second, func() { close(stop) })
	w.check((&client{host: h}).run(b, stop))
	w.check(b.Close())
}

// wantComplaint checks that each host logs the cause, and then leaves it at that.
func (w *world) wantComplaint(phrase string, hosts ...*host) {
	w.t.Helper()
	defer w.rate.Store(w.rate.Swap(0))
	time.Sleep(4500 * time.Millisecond)
	for _, h := range hosts {
		if h.log.count(phrase) == 0 {
			w.t.Errorf("%s did not log %q", h.name, phrase)
		}
	}
	before := w.log.count(phrase)
	if time.Sleep(1500 * time.Millisecond); w.log.count(phrase) != before {
		w.t.Errorf("%q is logged again and again", phrase)
	}
}

func (w *world) wantNoCluster(hosts ...*host) {
	w.t.Helper()
	for _, h := range hosts {
		if s := h.node.Status(); s.Cluster != "" || h.node.Ready() {
			w.t.Errorf("%s is in a cluster: %+v", h.name, s)
		}
	}
}

func TestFormingNeedsEveryNode(t *testing.T) {
	t.Parallel()
	inWorld(t, "a b c", func(w *world) {
		w.hosts[0].start()
		w.hosts[1].start()
		w.wantComplaint("not yet met: c", w.hosts[:2]...)
		w.wantNoCluster(w.hosts[:2]...)
		w.audit()
	})
}

func TestPowerLossWhileForming(t *testing.T) {
	t.Parallel()
	for i := range 5 {
		inWorld(t, "a b c", func(w *world) {
			w.restore()
			time.Sleep(time.Duration(i*i) * 8 * time.Millisecond)
			w.cutPower(w.hosts[i%3:]...)
			w.audit()
		})
	}
}

func TestSingleNodeGrows(t *testing.T) {
	t.Parallel()
	inWorld(t, "a b c", func(w *world) {
		w.runAlone(w.hosts[1])
		if _, _, owed := w.ledger.counts(); owed == 0 {
			w.t.Fatal("the single node holds nothing")
		}
		w.restore()
		w.awaitHealth()
		w.hosts[1].wipe()
		w.audit()
	})
}

func TestClusterOfOneGrowsAndShrinks(t *testing.T) {
	t.Parallel()
	inCluster(t, "a", func(w *world) {
		w.wantError(w.admin().Remove(w.t.Context(), "a"), "no majority")
		w.grow("b")
		w.grow("c")
		for range 2 {
			w.awaitHealth()
			w.shrink(w.leader())
		}
	})
}

func TestNodeAtAnotherAddressSaysSo(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b", func(w *world) {
		if w.log.count("may not reach this one") != 0 {
			w.t.Error("a node at its own address warned")
		}
		w.check(w.admin().Add(w.t.Context(), member("c")))
		h := w.newHost("c", "c", "a")
		h.config.Peers[0].Addr = "elsewhere:1"
		w.hosts = append(w.hosts, h)
		h.start()
		w.wantComplaint("the cluster has node c at c:1, but it listens at elsewhere:1", h)
	})
}

func TestWipedNodeRejoinsUnderNewID(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		h := w.leader()
		id, oldDisk := h.node.RaftID(), h.fs.Kill()
		h.wipe()
		h.start()
		if w.awaitHealth(); h.node.RaftID() == id {
			w.t.Error("the id was used again")
		}
		h.stop()
		h.fs, oldDisk = oldDisk, h.fs
		h.start()
		w.awaitFailure(h, "replaced by a node of the same name")
		h.stop()
		h.fs = oldDisk
	})
}

func TestWipedMajorityFoundsNoSecondCluster(t *testing.T) {
	t.Parallel()
	inWorld(t, "a b c", func(w *world) {
		w.restore()
		w.awaitHealth()
		w.hosts[0].wipe()
		w.hosts[1].wipe()
		w.restore()
		w.wantComplaint("needs a leader", w.hosts[:2]...)
		w.wantNoCluster(w.hosts[:2]...)
	})
}

func TestUnknownNodeWaitsToBeAdded(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		d := w.newHost("d", "a", "b", "c", "d")
		d.start()
		w.wantComplaint("warren cluster add d=d:1", d, w.leader())
		w.wantError(w.admin().Add(w.t.Context(), cluster.Member{Name: "d", Addr: "a:1"}), "both have the address")
		w.wantError(w.admin().Add(w.t.Context(), cluster.Member{Name: "a", Addr: "d:1"}), "a member already")
		w.check(w.admin().Add(w.t.Context(), member("d")))
		w.hosts = append(w.hosts, d)
	})
}

func TestNamesakeDoesNotEvictRunningNode(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		twin := w.newHost("twin", "a", "b")
		twin.config.Node, twin.config.Peers = "c", append(twin.config.Peers, cluster.Member{Name: "c", Addr: "twin:1"})
		twin.start()
		w.wantComplaint("node c is running already", w.leader())
		w.wantNoCluster(twin)
		twin.stop()
	})
}

func TestRemoval(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		ctx, leader := w.t.Context(), w.leader()
		away, other := w.others(leader)[0], w.others(leader)[1]
		away.kill()
		w.awaitConfirms(patience)
		w.wantError(w.admin().Remove(ctx, other.name), "no majority")
		w.wantError(w.admin().Remove(ctx, leader.name), "no majority")
		w.wantError(w.admin().Remove(ctx, "x"), `no node "x"`)
		w.check(w.admin().Remove(ctx, away.name))
		w.hosts = w.others(away)
		away.start()
		w.awaitFailure(away, "was removed")
		w.await("the other side to log it", patience, func() bool {
			return leader.log.count("was removed")+other.log.count("was removed") > 0
		})
	})
}

func TestNodeCatchesUpFromLeaderItNeverKnew(t *testing.T) {
	t.Parallel()
	inCluster(t, "a b c", func(w *world) {
		away := w.follower()
		away.kill()
		d := w.grow("d")
		w.await("d to lead", patience, func() bool { return w.admin().Transfer(w.t.Context(), d.name) == nil })
	})
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	t.Run("wrong secret", func(t *testing.T) {
		inWorld(t, "a b", func(w *world) {
			w.hosts[1].config.Secret = wrongSecret
			w.restore()
			w.wantComplaint("secrets differ", w.hosts...)
			w.wantNoCluster(w.hosts...)
			admin := w.admin()
			admin.Addrs = admin.Addrs[1:]
			_, err := admin.Status(w.t.Context())
			w.wantError(err, "secrets differ")
		})
	})
	t.Run("peer lists", func(t *testing.T) {
		inWorld(t, "a b", func(w *world) {
			w.hosts[1].config.Peers = append(w.hosts[1].config.Peers, member("c"))
			w.restore()
			w.wantComplaint("peer lists disagree", w.hosts...)
			w.wantNoCluster(w.hosts...)
		})
	})
	t.Run("another cluster", func(t *testing.T) {
		inCluster(t, "a b c", func(w *world) {
			w.hosts[2].stop()
			stranger := w.newHost("c", "c")
			stranger.noCore.Store(true)
			stranger.start()
			w.wantComplaint("another cluster", w.hosts[0], stranger)
			stranger.stop()
		})
	})
	t.Run("two with data", func(t *testing.T) {
		inWorld(t, "a b c", func(w *world) {
			w.runAlone(w.hosts[0])
			w.runAlone(w.hosts[2])
			w.restore()
			w.awaitFailure(w.hosts[0], "both hold data")
			w.awaitFailure(w.hosts[2], "both hold data")
		})
	})
	t.Run("data, and a cluster", func(t *testing.T) {
		inWorld(t, "a b", func(w *world) {
			w.restore()
			w.awaitHealth()
			w.hosts[1].wipe()
			w.runAlone(w.hosts[1])
			w.restore()
			w.awaitFailure(w.hosts[1], "holds data of its own")
		})
	})
}

func TestRefusalsAtStart(t *testing.T) {
	t.Parallel()
	// damage flips a bit in each file with that extension.
	damage := func(w *world, h *host, ext string, offsets ...int64) {
		files, err := h.fs.List("data")
		w.check(err)
		for _, f := range files {
			for _, offset := range offsets {
				if filepath.Ext("."+f.Name) == ext && f.Size > offset {
					w.check(h.fs.FlipBit(filepath.Join("data", f.Name), offset, 0))
				}
			}
		}
	}
	for _, test := range []struct {
		name, want string
		spoil      func(*world, *host)
	}{
		{"no secret", "needs a secret", func(_ *world, h *host) { h.config.Secret = "" }},
		{"short secret", "at least 16", func(_ *world, h *host) { h.config.Secret = "fifteen letters" }},
		{"unlisted name", "is not in --peers", func(_ *world, h *host) { h.config.Node = "x" }},
		{"another's directory", "belongs to node a", func(_ *world, h *host) { h.config.Node = "b" }},
		{"damaged state", "wipe data", func(w *world, h *host) { damage(w, h, ".cluster", 20, 16<<10+20) }},
		{"damaged log", "wipe data", func(w *world, h *host) { damage(w, h, ".checkpoint", 20) }},
		{"repaired log", "`warren repair` has changed", func(w *world, h *host) {
			damage(w, h, ".seg", 30)
			options := h.config.Log
			options.FS = h.fs
			_, err := core.Repair(options)
			w.wantError(err, "belongs to a node of a cluster")
			// Only with the node's state out of sight does a repair go ahead.
			state := filepath.Join(options.Dir, journal.MemberFile)
			w.check(h.fs.Rename(state, state+".hidden"))
			_, err = core.Repair(options)
			w.check(err)
			w.check(h.fs.Rename(state+".hidden", state))
			w.check(h.fs.SyncDir(options.Dir))
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			inWorld(t, "a b", func(w *world) {
				w.restore()
				w.awaitHealth()
				h := w.hosts[0]
				h.kill()
				test.spoil(w, h)
				w.wantError(h.tryStart(), test.want)
			})
		})
	}
}
