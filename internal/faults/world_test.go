//go:build linux

package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warrenmq/warren/cluster"
)

const secret = "what the nodes of a test share"

// world is a cluster and the network between its nodes.
type world struct {
	t       *testing.T
	net     *network // nil if the nodes reach each other directly
	flags   []string // for every node
	nodes   []*node
	made    int
	clients atomic.Pointer[[]host] // where clients try
}

// newWorld starts nothing yet.
func newWorld(t *testing.T, size int, relays *network) *world {
	w := &world{t: t, net: relays}
	for range size {
		w.setNodes(append(w.nodes, w.newNode()))
	}
	return w
}

func startWorld(t *testing.T, size int, relays *network, flags ...string) *world {
	t.Helper()
	w := newWorld(t, size, relays)
	w.flags = flags
	w.start(w.nodes...)
	w.settle()
	return w
}

func (w *world) newNode() *node {
	w.made++
	n := &node{host: newHost(w.t), name: fmt.Sprint("n", w.made), dir: w.t.TempDir()}
	if n.relay = n.peers; w.net != nil {
		n.relay = w.net.relayTo(n)
	}
	return n
}

func (w *world) setNodes(nodes []*node) {
	w.nodes = nodes
	var hosts []host
	for _, n := range nodes {
		hosts = append(hosts, n.host)
	}
	w.clients.Store(&hosts)
}

func peerList(nodes []*node) string {
	var entries []string
	for _, n := range nodes {
		entries = append(entries, n.entry())
	}
	return strings.Join(entries, ",")
}

func (w *world) start(nodes ...*node) {
	w.t.Helper()
	for _, n := range nodes {
		w.startWith(n)
	}
}

// startWith takes flags that replace the usual ones.
func (w *world) startWith(n *node, flags ...string) {
	w.t.Helper()
	member := []string{"--node", n.name, "--peers", peerList(w.nodes), "--cluster-bind", n.peers}
	n.process = startProcess(w.t, *command, []string{"WARREN_CLUSTER_SECRET=" + secret}, slices.Concat(n.serveArgs(), member, w.flags, flags)...)
	if w.net != nil {
		w.net.started(n)
	}
}

// command runs `warren cluster` to its end.
func (w *world) command(args ...string) *process {
	w.t.Helper()
	env := []string{"WARREN_CLUSTER_SECRET=" + secret, "WARREN_PEERS=" + peerList(w.nodes)}
	p := startProcess(w.t, *command, env, append([]string{"cluster"}, args...)...)
	p.wait()
	return p
}

// mustCommand asks again, as on a busy machine a node can seem unreachable for a moment.
func (w *world) mustCommand(args ...string) {
	w.t.Helper()
	tries := 0
	await(w.t, fmt.Sprint(args, " succeeds"), func() bool {
		p := w.command(args...)
		tries++
		return p.wait() == 0 || tries > 1 && args[0] == "remove" && strings.Contains(p.said(), "has no node")
	})
}

func status(nodes ...*node) cluster.Status {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	admin := cluster.Admin{Secret: secret}
	for _, n := range nodes {
		admin.Addrs = append(admin.Addrs, n.peers)
	}
	s, _ := admin.Status(ctx) // with an error it names no leader
	return s
}

// settle waits until every node serves and votes, and returns the leader.
func (w *world) settle() (leader *node) {
	w.t.Helper()
	await(w.t, "every node serves and votes", func() bool {
		for _, n := range w.nodes {
			if !n.running() {
				w.t.Fatalf("%s has ended: %v", n, n.cmd.ProcessState)
			}
			if !n.ready() {
				return false
			}
		}
		s := status(w.nodes...)
		at := slices.IndexFunc(w.nodes, func(n *node) bool { return n.name == s.Leader })
		if at < 0 || len(s.Members) != len(w.nodes) {
			return false
		}
		leader = w.nodes[at]
		return !slices.ContainsFunc(s.Members, func(m cluster.MemberStatus) bool { return !m.Reachable || m.Role == "learner" })
	})
	return leader
}

// except returns the other nodes.
func (w *world) except(nodes ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return slices.Contains(nodes, n) })
}

// failOver kills the leader and, once another serves, starts it again.
func (w *world) failOver() {
	w.t.Helper()
	leader := w.settle()
	leader.kill()
	w.awaitLeaderAmong(w.except(leader))
	w.start(leader)
	w.settle()
}

func (w *world) awaitLeaderAmong(nodes []*node) {
	w.t.Helper()
	await(w.t, fmt.Sprint("one of ", nodes, " leads"), func() bool {
		s := status(nodes...)
		return slices.ContainsFunc(nodes, func(n *node) bool { return n.name == s.Leader && n.ready() })
	})
}
