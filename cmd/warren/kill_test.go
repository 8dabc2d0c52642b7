//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

// asWarren, as its first argument, makes the test binary the command.
const asWarren = "run-as-warren"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == asWarren {
		os.Args = os.Args[1:]
		main()
		return
	}
	m.Run()
}

func warrenCommand(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	brokertest.Check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 4*brokertest.Patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, self, append([]string{asWarren}, args...)...)
	cmd.Env = []string{"GORACE=halt_on_error=1 atexit_sleep_ms=0"} // and no WARREN_ variable
	return cmd
}

func serveCommand(t *testing.T, dir string) *exec.Cmd {
	return warrenCommand(t, "serve", "--data-dir", dir, "--amqp", "127.0.0.1:0", "--stomp", "off", "--http", "off", "--quic", "off", "--min-free-disk", "0")
}

// expectOutput runs a command to its end.
func expectOutput(t *testing.T, cmd *exec.Cmd, status int, texts ...string) {
	t.Helper()
	output, _ := cmd.CombinedOutput()
	for _, text := range texts {
		if got := cmd.ProcessState.ExitCode(); got != status || !bytes.Contains(output, []byte(text)) {
			t.Fatalf("%q exited with %d and said %q, want %d and %q", cmd.Args[2:], got, output, status, text)
		}
	}
}

// process is a running `warren serve`.
type process struct {
	t   *testing.T
	cmd *exec.Cmd
	url string
}

var amqpURL = regexp.MustCompile(`amqp://\S+`)

func startProcess(t *testing.T, dir string, flags ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: serveCommand(t, dir)}
	p.cmd.Args, p.cmd.Stderr = append(p.cmd.Args, flags...), t.Output()
	stdout, err := p.cmd.StdoutPipe()
	brokertest.Check(t, err)
	brokertest.Check(t, p.cmd.Start())
	t.Cleanup(func() { _ = p.cmd.Wait() }) // the test's context ends it if the test has not
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if p.url = amqpURL.FindString(lines.Text()); p.url != "" {
			return p
		}
	}
	t.Fatal("the broker ended without saying where to connect")
	return nil
}

func (p *process) channel() *brokertest.Channel {
	return brokertest.Dial(p.t, p.url, amqp091.Config{}).Channel()
}

// end sends a signal and returns how the process ended.
func (p *process) end(signal os.Signal) string {
	brokertest.Check(p.t, p.cmd.Process.Signal(signal))
	_ = p.cmd.Wait() // the state says it all
	return p.cmd.ProcessState.String()
}

// loadBody depends on its number throughout. A few are larger than a batch of the log.
func loadBody(n int64) []byte {
	repeats := 1 + n%100
	if n%997 == 0 {
		repeats = 70_000
	}
	return bytes.Repeat(fmt.Appendf(nil, "%09d ", n), int(repeats))
}

// flood publishes numbered messages to one queue, through one broker after another.
type flood struct {
	queue     string
	sent      int64
	confirmed atomic.Int64
}

func (f *flood) start(t *testing.T, p *process, running *sync.WaitGroup) {
	const window = 200
	ch := p.channel()
	ch.Queue(f.queue, nil)
	brokertest.Check(t, ch.Confirm(false))
	// The queue's length says where to go on; the last check shows that it was right.
	kept := int64(ch.Inspect(f.queue).Messages)
	if kept < f.confirmed.Load() || kept > f.sent {
		t.Fatalf("%s has %d messages, with %d confirmed and %d sent", f.queue, kept, f.confirmed.Load(), f.sent)
	}
	f.sent = kept
	f.confirmed.Store(kept)
	pending := make(chan *amqp091.DeferredConfirmation, window)
	running.Go(func() {
		defer close(pending)
		for {
			f.sent++
			m := amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: loadBody(f.sent)}
			confirm, err := ch.PublishWithDeferredConfirm("", f.queue, false, false, m)
			if err != nil {
				return
			}
			pending <- confirm
		}
	})
	running.Go(func() {
		for confirm := range pending {
			if confirm.Wait() {
				f.confirmed.Store(kept + int64(confirm.DeliveryTag))
			}
		}
	})
}

func (f *flood) check(t *testing.T, p *process) {
	ch := p.channel()
	kept := int64(ch.Inspect(f.queue).Messages)
	if kept < f.confirmed.Load() || kept > f.sent {
		t.Fatalf("%s has %d messages, with %d confirmed and %d sent", f.queue, kept, f.confirmed.Load(), f.sent)
	}
	deliveries := ch.Subscribe(f.queue, "", nil)
	for n := range kept {
		if body := brokertest.Receive(t, deliveries).Body; !bytes.Equal(body, loadBody(n+1)) {
			t.Fatalf("message %d of %s is %.30q, of %d bytes", n+1, f.queue, body, len(body))
		}
	}
}

// relay moves messages from one queue to another, each in a transaction.
func relay(t *testing.T, p *process, running *sync.WaitGroup, moved *atomic.Int64) {
	ch := p.channel()
	brokertest.Check(t, ch.Qos(10, 0, false))
	deliveries := ch.Subscribe("from", "", nil)
	brokertest.Check(t, ch.Tx())
	running.Go(func() {
		for d := range deliveries {
			m := amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: d.Body}
			if ch.Publish("", "to", false, false, m) != nil || d.Ack(false) != nil || ch.TxCommit() != nil {
				return
			}
			moved.Add(1)
		}
	})
}

func TestKillUnderLoad(t *testing.T) {
	t.Parallel()
	const rounds, relayed = 5, 2000
	dir := t.TempDir()
	p := startProcess(t, dir)
	ch := p.channel()
	ch.Queue("from", nil)
	ch.Queue("to", nil)
	var want []string
	for n := range relayed {
		want = append(want, fmt.Sprint(n))
	}
	ch.Send("", "from", want...)
	ch.Sync()

	floods := []*flood{{queue: "one"}, {queue: "two"}}
	var moved atomic.Int64
	for round := range int64(rounds) {
		var running sync.WaitGroup
		relay(t, p, &running, &moved)
		for _, f := range floods {
			f.start(t, p, &running)
		}
		for _, f := range floods {
			goal := f.confirmed.Load() + 500*(round+1)
			brokertest.Eventually(t, "messages are confirmed", func() bool { return f.confirmed.Load() >= goal })
		}
		brokertest.Equal(t, "end", p.end(os.Kill), "signal: killed")
		running.Wait()
		p = startProcess(t, dir)
	}

	for _, f := range floods {
		f.check(t, p)
	}
	ch = p.channel()
	to, from := ch.Inspect("to").Messages, ch.Inspect("from").Messages
	if int64(to) < moved.Load() {
		t.Errorf("%d messages were moved, with %d transactions committed", to, moved.Load())
	}
	var got []string
	for _, d := range append(brokertest.ReceiveN(t, ch.Subscribe("to", "", nil), to), brokertest.ReceiveN(t, ch.Subscribe("from", "", nil), from)...) {
		got = append(got, string(d.Body))
	}
	brokertest.Equal(t, "messages moved and not yet moved", got, want)
	t.Logf("confirmed: %d and %d messages, and %d transactions", floods[0].confirmed.Load(), floods[1].confirmed.Load(), moved.Load())
}

func TestSIGTERMStopsCleanly(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := startProcess(t, dir)
	conn := brokertest.Dial(t, p.url, amqp091.Config{})
	ch := conn.Channel()
	ch.Queue("jobs", nil)
	ch.Send("", "jobs", "acked", "unacked", "ready")
	brokertest.Check(t, ch.Take("jobs").Ack(false))
	ch.Take("jobs")
	brokertest.Equal(t, "end", p.end(syscall.SIGTERM), "exit status 0")
	conn.ExpectClose(amqp091.ConnectionForced, "shutdown")
	brokertest.Equal(t, "bodies", brokertest.Bodies(startProcess(t, dir).channel().Drain("jobs")), []string{"unacked*", "ready"})
}

func TestDataDirectoryInUseIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := startProcess(t, dir)
	expectOutput(t, serveCommand(t, dir), 1, dir, "in use")
	expectOutput(t, warrenCommand(t, "repair", "--data-dir", dir), 1, dir, "in use")
	p.channel().Queue("still-served", nil)
}

func TestRepairCommand(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := startProcess(t, dir)
	ch := p.channel()
	ch.Queue("jobs", nil)
	ch.Send("", "jobs", "before")
	ch.Sync()
	ch.Queue("unlucky", nil)
	ch.Send("", "jobs", "after")
	ch.Sync()
	p.end(syscall.SIGTERM)
	expectOutput(t, warrenCommand(t, "repair", "--data-dir", dir), 0, "healthy")

	// Damage to only one copy of a definition would do no harm.
	files, err := os.ReadDir(dir)
	brokertest.Check(t, err)
	for _, file := range files {
		if path := filepath.Join(dir, file.Name()); strings.HasSuffix(path, ".seg") || strings.HasSuffix(path, ".checkpoint") {
			data, err := os.ReadFile(path)
			brokertest.Check(t, err)
			brokertest.Check(t, os.WriteFile(path, bytes.ReplaceAll(data, []byte("unlucky"), []byte("unLucky")), 0o600))
		}
	}
	expectOutput(t, serveCommand(t, dir), 1, dir, "offset", "warren repair")
	expectOutput(t, warrenCommand(t, "repair", "--data-dir", dir), 0, "Damaged:", "Set aside:", "can start")
	brokertest.Equal(t, "bodies", brokertest.Bodies(startProcess(t, dir).channel().Drain("jobs")), []string{"before", "after"})
}

func TestRepairRefusesAClusterNode(t *testing.T) {
	dir := t.TempDir()
	node, err := warren.Start(warren.Config{
		DataDir: dir, Node: "a", Peers: "a=127.0.0.1:1", ClusterBind: "127.0.0.1:0", ClusterSecret: "sixteen characters", Logger: slog.New(slog.DiscardHandler),
	})
	brokertest.Check(t, err)
	brokertest.Eventually(t, "the node leads", func() bool { return node.PutVHost("v") == nil })
	brokertest.Check(t, node.Close())
	expectOutput(t, warrenCommand(t, "repair", "--data-dir", dir), 1, "node of a cluster")
}
