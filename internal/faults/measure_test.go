//go:build linux

package faults

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/cluster"
	"github.com/warrenmq/warren/internal/brokertest"
)

var (
	measure = flag.Bool("measure", false, "run the measurements")
	rounds  = flag.Int("rounds", 5, "how often to fail over, and to restart all nodes")
	queued  = flag.Int("queued", 10_000_000, "messages of 256 bytes that wait during the second failover measurement")
	behind  = flag.Int("behind", 2_000_000_000, "bytes that a follower misses")
)

func startMeasuring(t *testing.T) (*world, *pulse) {
	if !*measure {
		t.Skip("give -measure to run this")
	}
	w := startWorld(t, 3, nil)
	return w, w.startPulse()
}

// pulse is a client that publishes a message every few milliseconds, one at a time.
type pulse struct {
	t     *testing.T
	stop  func()
	mu    sync.Mutex
	beats []beat
}

type beat struct{ sent, confirmed time.Time }

func (w *world) startPulse() *pulse {
	const queue = "pulse"
	w.declare(queue)
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	p := &pulse{t: w.t, stop: func() { cancel(); running.Wait() }}
	w.t.Cleanup(p.stop)
	running.Go(func() {
		w.roam(ctx, 0, func(_ int, _ *amqp091.Connection, ch *amqp091.Channel) error {
			for err := ch.Confirm(false); ; time.Sleep(2 * time.Millisecond) {
				sent := time.Now()
				var confirmation *amqp091.DeferredConfirmation
				if err == nil {
					confirmation, err = ch.PublishWithDeferredConfirm("", queue, false, false, persistent([]byte("beat")))
				}
				if err != nil || !confirmation.Wait() {
					return err
				}
				p.mu.Lock()
				p.beats = append(p.beats, beat{sent, time.Now()})
				p.mu.Unlock()
			}
		})
	})
	p.firstAfter(time.Now())
	return p
}

// firstAfter waits for the confirm of a message that was sent after a time.
func (p *pulse) firstAfter(start time.Time) (confirmed time.Time) {
	await(p.t, "a message is confirmed", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := slices.IndexFunc(p.beats, func(b beat) bool { return b.sent.After(start) }); i >= 0 {
			confirmed = p.beats[i].confirmed
		}
		return !confirmed.IsZero()
	})
	return confirmed
}

func (p *pulse) longestGapSince(start time.Time) (longest time.Duration) {
	p.firstAfter(time.Now())
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.beats {
		if b.confirmed.After(start) {
			longest, start = max(longest, b.confirmed.Sub(start)), b.confirmed
		}
	}
	return longest.Round(time.Millisecond)
}

// fill has `warren bench` leave messages in a queue.
func fill(t *testing.T, leader *node, count, size int) {
	p := startProcess(t, *command, nil, "bench", leader.url(), "--keep", "--count", fmt.Sprint(count), "--size", fmt.Sprint(size))
	<-p.ended
	brokertest.Equal(t, "exit status of filling", p.wait(), 0)
}

// caughtUp waits until every node has what is committed now.
func (w *world) caughtUp() {
	goal := status(w.settle()).Commit
	await(w.t, "all have caught up", func() bool {
		s := status(w.nodes...)
		return s.Leader != "" && s.Commit >= goal && !slices.ContainsFunc(s.Members, func(m cluster.MemberStatus) bool { return m.Lag > s.Commit-goal })
	})
}

func report(what string, times []time.Duration) {
	slices.Sort(times)
	fmt.Printf("%s: median %v of %v\n", what, times[len(times)/2], times)
}

func TestMeasureFailover(t *testing.T) {
	w, p := startMeasuring(t)
	for _, waiting := range []int{0, *queued} {
		if waiting > 0 {
			fill(t, w.settle(), waiting, 256)
		}
		var times []time.Duration
		for range *rounds {
			w.caughtUp()
			leader, start := w.settle(), time.Now()
			leader.freeze() // so that nothing sent from here on is confirmed by it
			frozen := time.Now()
			leader.kill()
			times = append(times, p.firstAfter(frozen).Sub(start).Round(time.Millisecond))
			w.start(leader)
		}
		report(fmt.Sprintf("from killing the leader to the next confirm, with %s queued", humanize.Comma(int64(waiting))), times)
	}
}

// A machine that dies refuses no connection, so the others have to wait out its silence.
func TestMeasureSilentLeader(t *testing.T) {
	w, _ := startMeasuring(t)
	var times []time.Duration
	for range *rounds {
		w.caughtUp()
		leader := w.settle()
		followers := &world{t: t}
		followers.setNodes(w.except(leader))
		p, start := followers.startPulse(), time.Now()
		leader.freeze()
		times = append(times, p.firstAfter(time.Now()).Sub(start).Round(time.Millisecond))
		p.stop()
		leader.signal(syscall.SIGCONT)
	}
	report("from freezing the leader to the next confirm through a follower", times)
}

func TestMeasureRollingRestart(t *testing.T) {
	w, p := startMeasuring(t)
	var gaps []time.Duration
	for range *rounds {
		start := time.Now()
		for _, n := range w.nodes {
			n.terminate()
			w.start(n)
			w.caughtUp()
		}
		gaps = append(gaps, p.longestGapSince(start))
	}
	report("longest wait for a confirm while all three restart in turn", gaps)
}

func TestMeasureCatchUp(t *testing.T) {
	const size = 1 << 10
	w, p := startMeasuring(t)
	leader := w.settle()
	late := w.except(leader)[0]
	late.kill()
	fill(t, leader, *behind/size, size)
	l := w.startLoad()

	start := time.Now()
	w.start(late)
	ctx, stop := context.WithCancel(t.Context())
	var followerPeak, leaderPeak uint64
	var watching sync.WaitGroup
	watching.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			followerPeak, leaderPeak = max(followerPeak, memory(late).RssAnon), max(leaderPeak, memory(leader).RssAnon)
		}
	})
	w.caughtUp()
	took := time.Since(start).Round(time.Millisecond)
	stop()
	watching.Wait()
	fmt.Printf("a follower %s behind caught up in %v; longest wait for a confirm meanwhile: %v\n",
		humanize.Bytes(uint64(*behind)), took, p.longestGapSince(start))
	fmt.Printf("peak anonymous memory, read every 10 ms: follower %s, leader %s; the follower's peak resident memory: %s\n",
		humanize.IBytes(followerPeak), humanize.IBytes(leaderPeak), humanize.IBytes(memory(late).VmHWM))
	w.mustCommand("transfer", late.name)
	l.progress()
	l.check()
}

// memory is all zeros for a node that has ended, which fails the test elsewhere.
func memory(n *node) procfs.ProcStatus {
	proc, _ := procfs.NewProc(n.pid())
	status, _ := proc.NewStatus()
	return status
}
