package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/warrenmq/warren/cluster"
)

type clusterDemoCmd struct {
	AnyPorts bool          `env:"-" help:"Take free ports instead of the usual ones."`
	Pause    time.Duration `default:"5s" env:"-" placeholder:"TIME" help:"How long a node that was killed stays down (default ${default})."`
}

// demoPorts are the first node's. The others take the next two.
var demoPorts = map[string]int{"amqp": 5672, "stomp": 61613, "http": 15672, "quic": 5681, "peers": 25672}

const demoPoll = 100 * time.Millisecond

// demo is three nodes as child processes, with their files in dir.
type demo struct {
	dir    string
	nodes  []*demoNode
	admin  cluster.Admin
	pause  time.Duration
	formed atomic.Bool
}

type demoNode struct {
	name  string
	addrs map[string]string // by the keys of demoPorts
	pid   atomic.Int64
}

func (c *clusterDemoCmd) Run() (err error) {
	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	d := &demo{pause: c.Pause, admin: cluster.Admin{Secret: rand.Text()}}
	if err := d.choosePorts(c.AnyPorts); err != nil {
		return err
	}
	if d.dir, err = os.MkdirTemp("", "warren-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(d.dir)) }()
	if err := d.writeSettings(); err != nil {
		return err
	}

	ctx, fail := context.WithCancelCause(signalled)
	defer fail(nil)
	var running sync.WaitGroup
	for _, n := range d.nodes {
		running.Go(func() { fail(d.keepRunning(ctx, n)) })
	}
	d.narrate(ctx)
	if running.Wait(); signalled.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}

func (d *demo) choosePorts(anyPorts bool) error {
	for i, name := range []string{"a", "b", "c"} {
		n := &demoNode{name: name, addrs: make(map[string]string)}
		for protocol, port := range demoPorts {
			l, err := claimPort(port+i, anyPorts)
			if err != nil {
				return fmt.Errorf("%w; --any-ports takes free ones", err)
			}
			defer func() { _ = l.Close() }() // held until all are chosen, so that none comes up twice
			n.addrs[protocol] = l.Addr().String()
		}
		d.nodes, d.admin.Addrs = append(d.nodes, n), append(d.admin.Addrs, n.addrs["peers"])
	}
	return nil
}

// claimPort keeps below the ports that systems give out by themselves, as one of those
// could be taken before its node starts, or while that is down.
func claimPort(usual int, anyPort bool) (l net.Listener, err error) {
	const first, count, tries = 10_000, 22_000, 100
	if !anyPort {
		return net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(usual))
	}
	for range tries {
		if l, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(first+mathrand.IntN(count))); err == nil {
			break
		}
	}
	return l, err
}

func (d *demo) path(n *demoNode, suffix string) string { return filepath.Join(d.dir, n.name+suffix) }

func (d *demo) writeSettings() error {
	var peers []string
	for _, n := range d.nodes {
		peers = append(peers, n.name+"="+n.addrs["peers"])
	}
	for _, n := range d.nodes {
		text, err := toml.Marshal(map[string]string{
			"node": n.name, "peers": strings.Join(peers, ","), "cluster-secret": d.admin.Secret,
			"amqp": n.addrs["amqp"], "stomp": n.addrs["stomp"], "http": n.addrs["http"], "quic": n.addrs["quic"],
			"data-dir": d.path(n, ""), "memory-limit": "15%", "min-free-disk": "64MiB",
		})
		if err == nil {
			err = os.WriteFile(d.path(n, ".toml"), text, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keepRunning returns when ctx ends, which kills the node: its data is about to be deleted.
func (d *demo) keepRunning(ctx context.Context, n *demoNode) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.Create(d.path(n, ".log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	for {
		cmd := exec.CommandContext(ctx, self, "serve", "--config", d.path(n, ".toml"))
		cmd.Stdout, cmd.Stderr = log, log
		// Variables would win over the file, and could name a real data directory.
		cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
			return strings.HasPrefix(v, "WARREN_") || strings.HasPrefix(v, "RABBITMQ_")
		})
		if err := cmd.Start(); err != nil {
			return err
		}
		if n.pid.Store(int64(cmd.Process.Pid)); d.formed.Load() {
			announce("%s is back, as pid %d", n.name, cmd.Process.Pid)
		}
		_ = cmd.Wait() // its state says how it ended
		// Ctrl-C reaches the nodes too, and may end one before it ends ctx.
		if !pause(ctx, demoPoll) {
			return nil
		}
		if !d.formed.Load() {
			said, _ := os.ReadFile(log.Name()) // the failure is worth reporting without it
			return fmt.Errorf("node %s did not start (%v):\n%s", n.name, cmd.ProcessState, said)
		}
		announce("%s has ended (%v), and starts again in %v", n.name, cmd.ProcessState, d.pause)
		if !pause(ctx, d.pause) {
			return nil
		}
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func announce(format string, args ...any) {
	fmt.Println(time.Now().Format("15:04:05.0"), fmt.Sprintf(format, args...))
}

// narrate introduces the cluster once it serves, and then each new leader.
func (d *demo) narrate(ctx context.Context) {
	for _, n := range d.nodes {
		for !n.ready(ctx) {
			if !pause(ctx, demoPoll) {
				return
			}
		}
	}
	for known := (*demoNode)(nil); pause(ctx, demoPoll); {
		switch leader := d.leader(ctx); {
		case leader == nil || leader == known:
		case known == nil:
			known = leader
			d.formed.Store(true)
			fmt.Print(d.introduction(leader))
		default:
			known = leader
			announce("%s leads, as pid %d", leader.name, leader.pid.Load())
		}
	}
}

func (n *demoNode) ready(ctx context.Context) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.addrs["http"]+"/readyz", nil)
	if err != nil {
		return false
	}
	answer, err := http.DefaultClient.Do(req)
	if err != nil {
		return false
	}
	_ = answer.Body.Close()
	return answer.StatusCode == http.StatusOK
}

func (d *demo) leader(ctx context.Context) *demoNode {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	status, _ := d.admin.Status(ctx) // with an error it names no leader
	if i := slices.IndexFunc(d.nodes, func(n *demoNode) bool { return n.name == status.Leader }); i >= 0 {
		return d.nodes[i]
	}
	return nil
}

func (d *demo) introduction(leader *demoNode) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Three nodes are ready, and %s leads. Log in to any as guest, with the password guest.\n\n", leader.name)
	follower := leader
	for _, n := range d.nodes {
		fmt.Fprintf(&b, "  %s  pid %d  amqp://%s  http://%s  stomp://%s  quic://%s\n",
			n.name, n.pid.Load(), n.addrs["amqp"], n.addrs["http"], n.addrs["stomp"], n.addrs["quic"])
		if n != leader {
			follower = n
		}
	}
	kill := "kill -9"
	if runtime.GOOS == "windows" {
		kill = "taskkill /F /PID"
	}
	fmt.Fprintf(&b, `
Try a failover from another terminal:

  warren queues declare --url %[1]s jobs
  warren send --url %[1]s jobs hello
  %[2]s %[3]d
  warren receive --url %[1]s --count 1 jobs
  warren cluster status --config "%[4]s"

A node that ends is started again after %[5]v. Logs and data are in %[6]s.
Ctrl-C stops the nodes and deletes that directory.
`, "http://guest:guest@"+follower.addrs["http"], kill, leader.pid.Load(), d.path(follower, ".toml"), d.pause, d.dir)
	return b.String()
}
