//go:build linux

package faults

import (
	"os"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/brokertest"
)

func expectRefusal(t *testing.T, n *node, cause string) {
	t.Helper()
	if n.awaitWords(cause); n.ready() {
		t.Errorf("%s serves clients", n)
	}
	n.kill()
}

func TestStrangersAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	w, other := startWorld(t, 3, nil), startWorld(t, 3, nil)
	kill(other.nodes)
	n := w.nodes[2]
	n.kill()

	const wrong = "the secret of another cluster"
	w.startWith(n, "--cluster-secret", wrong)
	expectRefusal(t, n, "secrets differ")
	if p := w.command("status", "--cluster-secret", wrong); p.wait() != 1 || !strings.Contains(p.said(), "secrets differ") {
		t.Errorf("status with a wrong secret exited with %d and said %s", p.wait(), p.said())
	}

	// Its directory names the other cluster's addresses, so it is the members who call it.
	w.startWith(n, "--data-dir", other.nodes[2].dir)
	expectRefusal(t, n, "another cluster")

	w.start(n)
	w.settle()
}

func TestDisagreeingPeerListsAreRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, nil)
	odd := w.nodes[2]
	w.start(w.except(odd)...)
	w.startWith(odd, "--peers", peerList(append(w.except(w.nodes[0]), w.newNode())))
	expectRefusal(t, odd, "peer lists disagree")

	// None of them has founded a cluster meanwhile.
	kill(w.nodes)
	brokertest.Check(t, os.RemoveAll(odd.dir))
	w.start(w.nodes...)
	w.settle()
}
