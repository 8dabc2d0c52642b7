package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/cluster"
)

// Time is synctest's, so all of these are exact, and cost no waiting.
const (
	roundTime = 25 * time.Millisecond
	patience  = time.Minute
)

func init() {
	cluster.Cheapen(secret)
	cluster.Cheapen(wrongSecret)
}

// world is a cluster under load, in a bubble.
type world struct {
	t      *testing.T
	rng    *rand.Rand
	net    *network
	ledger *ledger
	log    transcript
	hosts  []*host // the members
	all    []*host

	rate     atomic.Uint32 // messages from each publisher in a round
	draining atomic.Bool
	liveOnly atomic.Bool  // nothing is published to "kept"
	blocked  atomic.Int64 // publishes that were held back
}

// inWorld runs test with a stopped host for each name.
func inWorld(t *testing.T, names string, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, rng: rand.New(rand.NewPCG(1, 0)), net: newNetwork(), ledger: newLedger()}
		w.rate.Store(1)
		for _, name := range strings.Fields(names) {
			w.hosts = append(w.hosts, w.newHost(name, strings.Fields(names)...))
		}
		defer func() {
			if t.Failed() {
				t.Log("\n" + w.log.String())
			}
			for _, h := range w.all {
				h.hasten()
				h.halt()
			}
		}()
		test(w)
	})
}

// inCluster runs test on a formed cluster, and then the checker.
func inCluster(t *testing.T, names string, test func(*world)) {
	inWorld(t, names, func(w *world) {
		w.restore()
		w.awaitHealth()
		test(w)
		w.audit()
	})
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) wantError(err error, phrase string) {
	w.t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		w.t.Fatalf("got the error %v, want one with %q", err, phrase)
	}
}

func (w *world) note(format string, args ...any) {
	_, _ = fmt.Fprintf(&w.log, "--- %s %s\n", time.Now().Format("04:05.000"), fmt.Sprintf(format, args...))
}

func within(limit time.Duration, done func() bool) bool {
	for began := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > limit {
			return false
		}
	}
	return true
}

func (w *world) await(what string, limit time.Duration, done func() bool) {
	w.t.Helper()
	if !within(limit, done) {
		for _, h := range w.all {
			if h.node != nil {
				w.t.Logf("%+v %v", h.node.Status(), h.node.Err())
			}
		}
		w.t.Fatalf("waited %v for %s", limit, what)
	}
}

// leader waits for a node that serves, and returns the one of the latest term.
func (w *world) leader() (leader *host) {
	w.t.Helper()
	w.await("a leader", patience, func() bool {
		var term uint64
		for _, h := range w.hosts {
			if h.node != nil {
				if s := h.node.Status(); s.Leader == h.name && s.Term > term && h.node.Ready() {
					leader, term = h, s.Term
				}
			}
		}
		return leader != nil
	})
	return leader
}

func (w *world) others(but ...*host) []*host {
	return slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return slices.Contains(but, h) })
}

func (w *world) follower() *host { return w.others(w.leader())[0] }

// awaitConfirms waits for more than can have been under way.
func (w *world) awaitConfirms(limit time.Duration) {
	w.t.Helper()
	before, _, _ := w.ledger.counts()
	w.await("confirms", limit, func() bool {
		now, _, _ := w.ledger.counts()
		return now > before+3*publishers*int(w.rate.Load())
	})
}

// awaitHealth waits until every member sees all as voters that keep up.
func (w *world) awaitHealth() {
	w.t.Helper()
	w.await("a whole cluster", patience, func() bool {
		for _, h := range w.hosts {
			s := h.node.Status()
			if !h.node.Ready() || len(s.Members) != len(w.hosts) ||
				slices.ContainsFunc(s.Members, func(m cluster.MemberStatus) bool { return m.Role == "learner" || !m.Reachable || m.Lag > 20 }) {
				return false
			}
		}
		return true
	})
	w.awaitConfirms(patience)
}

func (w *world) awaitFailure(h *host, phrase string) {
	w.t.Helper()
	select {
	case <-h.node.Failed():
	case <-time.After(patience):
	}
	w.wantError(h.node.Err(), phrase)
}

// isolate loses all packets between some hosts and the rest.
func (w *world) isolate(hosts ...*host) {
	var names []string
	for _, h := range hosts {
		names = append(names, h.name)
		for _, other := range w.others(hosts...) {
			w.net.lose(h.name, other.name)
			w.net.lose(other.name, h.name)
		}
	}
	w.ledger.setMinority(names...)
}

// cutPower stops the hosts at one moment, and loses part of what was not synced.
func (w *world) cutPower(hosts ...*host) {
	for _, h := range hosts {
		h.fs = h.fs.Crash(w.rng.Uint64())
	}
	for _, h := range hosts {
		h.halt()
	}
}

// restore ends every fault.
func (w *world) restore() {
	w.t.Helper()
	w.ledger.setMinority()
	w.net.heal()
	for _, h := range w.hosts {
		h.unfill()
		h.hasten()
		h.start()
	}
}

func (w *world) admin() cluster.Admin {
	a := cluster.Admin{Secret: secret}
	for _, h := range w.hosts {
		a.Addrs = append(a.Addrs, member(h.name).Addr)
	}
	return a.Over(w.net.dialer("operator"))
}

// grow adds a member, and starts it.
func (w *world) grow(name string) *host {
	w.t.Helper()
	w.check(w.admin().Add(w.t.Context(), member(name)))
	h := w.newHost(name, name, w.hosts[0].name)
	w.hosts = append(w.hosts, h)
	h.start()
	return h
}

// shrink removes a running member.
func (w *world) shrink(h *host) {
	w.t.Helper()
	w.check(w.admin().Remove(w.t.Context(), h.name))
	w.hosts = w.others(h)
	w.awaitFailure(h, "was removed")
	h.stop()
}

// drain consumes everything, and returns what the checker has found.
func (w *world) drain() map[violation]string {
	w.rate.Store(0)
	w.draining.Store(true)
	time.Sleep(4 * roundTime)
	within(20*time.Second, func() bool {
		_, _, owed := w.ledger.counts()
		return owed == 0
	})
	return w.ledger.verdict()
}

func (w *world) audit() {
	w.t.Helper()
	w.restore()
	w.awaitHealth()
	for kind, example := range w.drain() {
		w.t.Errorf("%s: %s", kind, example)
	}
}
