//go:build linux

package faults

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/internal/brokertest"
)

// process is one run of the command.
type process struct {
	t     *testing.T
	cmd   *exec.Cmd
	ended chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

func startProcess(t *testing.T, path string, env []string, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.Command(path, args...), ended: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append([]string{"TZ=UTC"}, env...), p, p
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	brokertest.Check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the state says it all
		close(p.ended)
	}()
	t.Cleanup(func() {
		p.kill()
		const most = 6000
		said := p.said()
		if strings.Contains(said, "goroutine 1 ") || strings.Contains(said, "panic: ") {
			t.Errorf("pid %d, %q, crashed:\n%s", p.pid(), args, said)
		} else if t.Failed() {
			t.Logf("pid %d, %q, said:\n%s", p.pid(), args, said[max(0, len(said)-most):])
		}
	})
	return p
}

func (p *process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(text)
}

func (p *process) said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func (p *process) awaitWords(text string) {
	p.t.Helper()
	await(p.t, "it says "+text, func() bool { return strings.Contains(p.said(), text) })
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) } // it may have ended

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.ended
}

// wait returns the exit status.
func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(*patience):
		p.t.Fatalf("pid %d has not ended", p.pid())
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) terminate() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	brokertest.Equal(p.t, "exit status after SIGTERM", p.wait(), 0)
}

// freeze returns once every thread has stopped.
func (p *process) freeze() {
	p.signal(syscall.SIGSTOP)
	var err error = unix.EINTR
	for err == unix.EINTR {
		err = unix.Waitid(unix.P_PID, p.pid(), new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	}
	brokertest.Check(p.t, err)
}

// host is a loopback address of a node's own, on which no outgoing connection takes
// its ports while it is down.
type host struct {
	ip                             string
	amqp, amqps, stomp, http, quic string
	peers                          string // where it listens for other nodes
}

func newHost(t *testing.T) host {
	h := host{ip: fmt.Sprintf("127.%d.%d.%d", 1+rand.N(250), rand.N(250), 1+rand.N(250))}
	for _, addr := range []*string{&h.amqp, &h.amqps, &h.stomp, &h.http, &h.quic, &h.peers} {
		l, err := net.Listen("tcp", h.ip+":0")
		brokertest.Check(t, err)
		defer func() { _ = l.Close() }()
		*addr = l.Addr().String()
	}
	return h
}

func (h host) url() string { return "amqp://guest:guest@" + h.amqp }

// web keeps no connection, since the next request may go to a new process.
var web = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func (h host) passes(path string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+h.http+path, nil) // the URL is well formed
	answer, err := web.Do(req)
	if err != nil {
		return false
	}
	_ = answer.Body.Close()
	return answer.StatusCode == http.StatusOK
}

func (h host) ready() bool { return h.passes("/readyz") }

// node is a member of a cluster, through all the runs of its process.
type node struct {
	host
	*process
	name, dir string
	relay     string // where other nodes reach it
}

func (n *node) String() string { return n.name }

func (n *node) entry() string { return n.name + "=" + n.relay }

func (n *node) serveArgs() []string {
	return []string{
		"serve", "--data-dir", n.dir, "--amqp", n.amqp, "--stomp", n.stomp, "--http", n.http, "--quic", n.quic,
		"--min-free-disk", "0",
	}
}
