package cluster_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var (
	seeds     = flag.Uint64("seeds", 2, "how many seeds the fault test runs")
	firstSeed = flag.Uint64("seed", 1, "the first of them")
)

// victim is the leader half of the time.
func (w *world) victim() *host {
	if w.rng.IntN(2) == 0 {
		return w.leader()
	}
	return w.hosts[w.rng.IntN(len(w.hosts))]
}

// minority is as many hosts as the cluster can do without.
func (w *world) minority() []*host {
	first := w.victim()
	rest := w.others(first)
	w.rng.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	return append(rest[:(len(w.hosts)-1)/2-1], first)
}

func (w *world) linger(most time.Duration) { time.Sleep(time.Duration(w.rng.Int64N(int64(most)))) }

// midWrite has the disks stop within a few operations, so that a crash finds work half done.
func (w *world) midWrite(hosts []*host) []*host {
	for _, h := range hosts {
		h.fs.CrashAt(1 + w.rng.IntN(12))
	}
	w.linger(4 * roundTime)
	return hosts
}

type fault struct {
	name   string
	inject func(*world)
}

var faults = []fault{
	{"kill", func(w *world) { w.victim().kill() }},
	{"power loss", func(w *world) { w.cutPower(w.midWrite(w.minority())...) }},
	{"power loss everywhere", func(w *world) { w.cutPower(w.midWrite(w.hosts)...) }},
	{"power loss in an election", func(w *world) {
		w.leader().kill()
		w.linger(200 * time.Millisecond)
		w.cutPower(w.hosts...)
	}},
	{"partition", func(w *world) { w.isolate(w.minority()...) }},
	{"partition, then power loss", func(w *world) {
		w.isolate(w.leader())
		w.linger(2 * time.Second)
		w.cutPower(w.midWrite(w.hosts)...)
	}},
	{"one-way partition", func(w *world) {
		h := w.victim()
		cut := []func(from, to string){w.net.lose, w.net.bar}[w.rng.IntN(2)]
		outward := w.rng.IntN(2) == 0
		for _, other := range w.others(h)[w.rng.IntN(2):] {
			if outward {
				cut(h.name, other.name)
			} else {
				cut(other.name, h.name)
			}
		}
		time.Sleep(time.Second)
		w.awaitConfirms(10 * time.Second)
	}},
	{"failed write", func(w *world) { w.victim().fs.FailAt(1 + w.rng.IntN(20)) }},
	{"full disk", func(w *world) {
		h := w.victim()
		h.fs.SetCapacity(h.fs.Used() + w.rng.Int64N(minFree/8))
		time.Sleep(2 * time.Second)
		w.awaitConfirms(10 * time.Second)
	}},
	{"wipe", func(w *world) {
		w.awaitHealth()
		h := w.victim()
		h.wipe()
		h.start()
		w.linger(time.Second)
		w.cutPower(w.midWrite([]*host{h})...)
		h.start()
		w.awaitHealth()
	}},
	{"transfer", func(w *world) {
		w.awaitHealth()
		_ = w.admin().Transfer(w.t.Context(), w.victim().name) // it may abstain after a fault
	}},
	{"change of members", func(w *world) {
		w.awaitHealth()
		if n := len(w.hosts); n == 3 || n == 4 && w.rng.IntN(2) == 0 {
			w.grow(fmt.Sprint("n", len(w.all)))
			w.linger(300 * time.Millisecond)
			w.cutPower(w.victim())
			w.restore()
		} else {
			w.shrink(w.victim())
		}
		w.awaitHealth()
	}},
}

// A seed fixes the faults and what a power loss keeps. The order of goroutines,
// and Raft's election timeouts, still vary.
func TestFaults(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			inCluster(t, []string{"a b c d e", "a b c"}[seed%2], func(w *world) {
				w.rng = rand.New(rand.NewPCG(seed, 0))
				order := slices.Clone(faults)
				w.rng.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
				for _, f := range order {
					w.note("%s", f.name)
					f.inject(w)
					w.linger(1500 * time.Millisecond)
					w.note("restore")
					w.restore()
					w.linger(time.Second)
				}
			})
		})
	}
}

func TestCheckerFailsWithoutSync(t *testing.T) {
	t.Parallel()
	caught := false
	// Some power losses spare what was not synced, and some leave damage that stops a node.
	for seed := uint64(0); seed < 100 && !caught; seed++ {
		inWorld(t, "a b c", func(w *world) {
			for _, h := range w.hosts {
				h.config.Log.SegmentBytes, h.config.Log.CheckpointBytes = 0, 0 // so that little else is written
			}
			w.restore()
			w.awaitHealth()
			for _, h := range w.hosts {
				h.lying.Store(true)
			}
			w.awaitConfirms(patience)
			for _, h := range w.hosts {
				h.fs = h.fs.Crash(seed)
			}
			for _, h := range w.hosts {
				h.halt()
			}
			for _, h := range w.hosts {
				if h.tryStart() != nil {
					return
				}
			}
			caught = within(5*time.Second, w.hosts[0].node.Ready) && w.drain()[lost] != ""
		})
	}
	if !caught {
		t.Error("the checker missed every loss")
	}
}

func TestCheckerFailsWithoutMajority(t *testing.T) {
	t.Parallel()
	inWorld(t, "a b c", func(w *world) {
		w.restore()
		w.awaitHealth()
		leader := w.leader()
		w.isolate(leader)
		for range 10 {
			time.Sleep(roundTime)
			leader.node.ForgeAcks()
		}
		leader.kill()
		w.leader()
		if found := w.drain(); found[lost] == "" || found[minority] == "" {
			w.t.Errorf("the checker found only %v", found)
		}
	})
}

func TestCheckerSeesInventionAndDisorder(t *testing.T) {
	t.Parallel()
	l := newLedger()
	first, second := l.send("a", 0), l.send("a", 0)
	l.deliver(second.body())
	l.deliver(second.body())
	if found := l.verdict(); len(found) != 0 {
		t.Fatalf("a gap and a duplicate are allowed, but the checker found %v", found)
	}
	l.deliver(first.body())
	l.deliver(messageID{0, 3}.body())
	if found := l.verdict(); found[reordered] == "" || found[invented] == "" {
		t.Errorf("the checker found only %v", found)
	}
}
