//go:build linux

package faults

import (
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/internal/brokertest"
)

// A fault strikes a settled cluster under load, and undoes what it has done before it
// returns. minority is the leader and as many others as can be spared.
type fault struct {
	name   string
	strike func(l *load, leader *node, minority, majority []*node)
}

var crashes = []fault{
	{"kill the leader", func(l *load, _ *node, minority, _ []*node) { l.killFor(minority, l.progress) }},
	{"kill followers", func(l *load, _ *node, minority, majority []*node) { l.killFor(majority[:len(minority)], l.progress) }},
	{"kill a majority", func(l *load, leader *node, _, majority []*node) {
		l.withoutMajority(leader, func() { kill(majority) })
		l.start(majority...)
	}},
	{"kill all at once", func(l *load, _ *node, _, _ []*node) { l.killFor(l.nodes, func() {}) }},
	{"freeze the leader", func(l *load, _ *node, minority, _ []*node) { l.freeze(minority) }},
	{"freeze followers", func(l *load, _ *node, minority, majority []*node) { l.freeze(majority[:len(minority)]) }},
}

var partitions = []fault{
	{"cut the leader off", func(l *load, leader *node, minority, majority []*node) {
		l.partition(leader, func() {
			l.net.cut(minority, majority)
			l.net.cut(majority, minority)
		})
	}},
	{"nobody hears the leader", func(l *load, leader *node, minority, majority []*node) {
		l.partition(leader, func() { l.net.cut(minority, majority) })
	}},
	{"the leader hears nobody", func(l *load, leader *node, minority, majority []*node) {
		l.partition(leader, func() { l.net.cut(majority, minority) })
	}},
	{"a follower hears nobody", func(l *load, _ *node, _, majority []*node) {
		l.partition(majority[0], func() { l.net.cut(l.except(majority[0]), majority[:1]) })
	}},
}

var diskFaults = []fault{
	{"wipe the leader", func(l *load, leader *node, _, _ []*node) { l.wipe(leader) }},
	{"wipe a follower", func(l *load, _ *node, _, majority []*node) { l.wipe(majority[0]) }},
	{"the leader's disk refuses writes", func(l *load, leader *node, _, _ []*node) { l.refuseWrites(leader) }},
	{"a follower's disk refuses writes", func(l *load, _ *node, _, majority []*node) { l.refuseWrites(majority[0]) }},
	{"every disk is below --min-free-disk", func(l *load, _ *node, _, _ []*node) {
		kill(l.nodes)
		before := l.blocked.Load()
		for _, n := range l.nodes {
			l.startWith(n, "--min-free-disk", "1000PB")
		}
		await(l.t, "a publisher is told that it is blocked", func() bool { return l.blocked.Load() > before })
		l.killFor(l.nodes, func() {})
	}},
}

var changes = []fault{
	{"transfer the lead", func(l *load, _ *node, _, majority []*node) { l.mustCommand("transfer", majority[0].name) }},
	{"replace the leader", func(l *load, leader *node, _, _ []*node) { l.replace(leader) }},
	{"replace a dead follower", func(l *load, _ *node, _, majority []*node) {
		majority[0].kill()
		l.mustCommand("remove", majority[0].name)
		l.setNodes(l.except(majority[0]))
		l.add()
	}},
	{"restart each in turn", func(l *load, _ *node, _, _ []*node) {
		for _, n := range l.nodes {
			n.terminate()
			l.progress()
			l.start(n)
			l.settle()
		}
	}},
}

func kill(nodes []*node) {
	for _, n := range nodes {
		n.signal(syscall.SIGKILL)
	}
	for _, n := range nodes {
		<-n.ended
	}
}

func (l *load) killFor(nodes []*node, meanwhile func()) {
	kill(nodes)
	meanwhile()
	l.start(nodes...)
}

func (l *load) freeze(nodes []*node) {
	for _, n := range nodes {
		n.freeze()
		defer n.signal(syscall.SIGCONT)
	}
	l.progress()
}

func (l *load) partition(stranded *node, cut func()) {
	defer l.net.heal()
	l.withoutMajority(stranded, cut)
	l.progress()
}

func (l *load) wipe(n *node) {
	l.killFor([]*node{n}, func() {
		brokertest.Check(l.t, os.RemoveAll(n.dir))
		l.progress()
	})
}

// refuseWrites has the kernel fail each write to a file, by a limit on their size.
func (l *load) refuseWrites(n *node) {
	var usual unix.Rlimit
	brokertest.Check(l.t, unix.Prlimit(n.pid(), unix.RLIMIT_FSIZE, nil, &usual))
	brokertest.Check(l.t, unix.Prlimit(n.pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: usual.Max}, nil))
	n.awaitWords(unix.EFBIG.Error())
	l.progress()
	_ = unix.Prlimit(n.pid(), unix.RLIMIT_FSIZE, &usual, nil) // it may have given up
	await(l.t, n.name+" serves again or has ended", func() bool { return !n.running() || n.ready() })
	if !n.running() {
		l.start(n)
	}
}

func (l *load) add() {
	n := l.newNode()
	l.mustCommand("add", n.entry())
	l.setNodes(append(l.nodes, n))
	l.start(n)
}

func (l *load) replace(old *node) {
	l.add()
	l.settle()
	l.mustCommand("remove", old.name)
	l.setNodes(l.except(old))
	old.awaitWords("removed")
	old.wait()
}

func (l *load) suffer(f fault, random *rand.Rand) {
	l.t.Helper()
	leader := l.settle()
	others := l.except(leader)
	random.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	spare := (len(l.nodes)-1)/2 - 1
	l.t.Logf("%s %s: %s leads %v", time.Now().UTC().Format("15:04:05.000"), f.name, leader, others)
	f.strike(l, leader, append([]*node{leader}, others[:spare]...), others[spare:])
	l.progress()
}

func TestEachFault(t *testing.T) {
	t.Parallel()
	for name, faults := range map[string][]fault{"crashes": crashes, "partitions": partitions, "disks": diskFaults, "changes": changes} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := startWorld(t, 3, newNetwork(t)).startLoad()
			for _, f := range faults {
				l.suffer(f, rand.New(rand.NewPCG(1, 1)))
			}
			l.settle()
			l.check()
		})
	}
}

var (
	runFor = flag.Duration("for", 0, "how long TestRandomFaults runs")
	size   = flag.Int("nodes", 3, "the size of its cluster")
	seed   = flag.Uint64("seed", rand.Uint64(), "what chooses its faults")
)

func TestRandomFaults(t *testing.T) {
	if *runFor == 0 {
		t.Skip("give -for a duration to run this")
	}
	t.Log("seed", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))
	all := slices.Concat(crashes, partitions, diskFaults, changes)
	l := startWorld(t, *size, newNetwork(t)).startLoad()
	for end := time.Now().Add(*runFor); time.Now().Before(end); {
		l.suffer(all[random.IntN(len(all))], random)
	}
	l.settle()
	l.check()
}
