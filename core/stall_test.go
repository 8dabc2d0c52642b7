package core_test

import (
	"bytes"
	"log/slog"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
	"github.com/warrenmq/warren/core/store/journal"
)

// lockableRig runs on the real clock, as a fake one stands still while anyone
// waits for a lock. The test can take the lock of its log.
func lockableRig(t *testing.T) (*rig, *journal.Log) {
	r := newRig(t, core.Options{})
	var log *journal.Log
	r.lend = func() (_ *journal.Log, err error) {
		log, err = journal.Open(r.options.Log, store.NewState())
		return log, err
	}
	r.check(r.start())
	return r, log
}

// until waits on the real clock. If it gives up, it leaves the broker running, which may be stuck.
func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.broker = nil
			r.t.Fatal("still not so: ", what)
		}
	}
}

func (r *rig) untilWaitingForTheLog(goroutines int) {
	r.t.Helper()
	stacks := make([]byte, 1<<20)
	r.until("they wait for the log's lock", func() bool {
		return bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("journal.(*Log).Begin(")) == goroutines
	})
}

// The reply finds its job open, and the ack ends the job before the reply has the log.
func TestAReplyThatLosesToItsAckUnlocksTheLog(t *testing.T) {
	r, log := lockableRig(t)
	worker, replier := r.connect(), r.connect()
	worker.declare("q", nil)
	job, err := worker.Submit(core.Submission{Message: message.New("", "q", persistent(), nil), Job: core.JobWithAck})
	r.check(err)
	r.check(worker.Consume(core.ConsumerSpec{Queue: "q", Tag: "c"}))
	worker.out.Flush()
	r.until("the job is delivered", func() bool { worker.out.Pull(); return len(worker.deliveries) == 1 })
	address, _ := worker.deliveries[0].Message.Properties().Text(message.ReplyTo)

	held, done := log.Begin(), make(chan error, 2)
	go func() {
		err := replier.Publish(message.New("", string(address), nil, []byte("late")), false)
		replier.out.Flush()
		done <- err
	}()
	r.untilWaitingForTheLog(1)
	go func() {
		err := worker.Settle(0, true, core.Ack)
		worker.out.Flush()
		done <- err
	}()
	r.untilWaitingForTheLog(2)
	held.EndLazy()
	r.until("the reply and the ack are through", func() bool { return len(done) == 2 })
	r.check(<-done)
	r.check(<-done)
	go func() { done <- r.broker.PutVHost("later") }()
	r.until("the log takes another record", func() bool { return len(done) == 1 })
	r.check(<-done)

	watch, err := worker.WatchJob(job.ID)
	r.check(err)
	defer watch.Close()
	if got, err := watch.Changes(); err != nil || len(got) != 1 || got[0].State != core.JobDone || got[0].Result != nil {
		t.Errorf("the job is %+v (%v), want it done by its ack", got, err)
	}
}

// Only a job among the messages needs the log, so the removal stops there. A queue
// updates the memory count as it is unlocked, which shows that it was, part-way.
func TestMassRemovalGoesInSlices(t *testing.T) {
	const total, jobAt = 30_000, 20_000
	for name, remove := range map[string]func(*client) error{
		"purge": func(c *client) error { _, err := c.Purge("q"); return err },
		"trim":  func(c *client) error { return c.Publish(message.New("", "q", nil, make([]byte, total)), false) },
	} {
		t.Run(name, func(t *testing.T) {
			r, log := lockableRig(t)
			c, other := r.connect(), r.connect()
			c.declare("q", table("x-max-length-bytes", total))
			other.declare("other", nil)
			r.check(other.AwaitSafe())
			m := message.New("", "q", nil, []byte("x"))
			for i := range total {
				if i != jobAt {
					r.check(c.Publish(m, false))
					continue
				}
				_, err := c.Submit(core.Submission{Message: m, Job: core.JobWithAck})
				r.check(err)
			}
			r.check(c.AwaitSafe())
			full := r.broker.Health().MemoryCounted

			held := log.Begin()
			var removing sync.WaitGroup
			removing.Go(func() {
				if err := remove(c); err != nil {
					t.Error(err)
				}
				c.out.Flush()
			})
			r.untilWaitingForTheLog(1)
			if left := r.broker.Health().MemoryCounted; left < full/4 || left > full*3/4 {
				t.Errorf("%d of %d bytes are counted, want about half", left, full)
			}
			other.EnableConfirms()
			r.check(other.Publish(message.New("", "other", nil, nil), false))
			other.out.Flush()
			r.until("another publisher has its confirm", func() bool { other.out.Pull(); return len(other.confirms) == 1 })
			held.EndLazy()
			removing.Wait()
		})
	}
}

// slowWarning takes a minute to log that a definition was lost.
type slowWarning struct{ count int }

func (w *slowWarning) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("definition was lost")) {
		w.count++
		time.Sleep(time.Minute)
	}
	return len(line), nil
}

func TestTimeSpentRecoveringDoesNotExpireAQueue(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", table("x-expires", 10_000))
		c.confirmEach("q", "kept")
		c.declare("unlucky", nil)
		r.check(c.AwaitSafe())
		c.confirmEach("unlucky", "x", "y")
		r.crash(0)
		r.damage("unlucky")
		_, err := core.Repair(journal.Options{Dir: r.options.Log.Dir, FS: r.fs})
		r.check(err)

		var slow slowWarning
		r.options.Logger = slog.New(slog.NewTextHandler(&slow, nil))
		if r.check(r.start()); slow.count != 1 {
			t.Fatalf("recovery was held up %d times, want once", slow.count)
		}
		if r.sleep(9 * time.Second); r.queue("q").Ready != 1 {
			t.Error("the message is gone")
		}
		r.sleep(2 * time.Second)
		if _, ok := r.broker.Queue("/", "q"); ok {
			t.Error("the queue does not expire after all")
		}
	})
}

func TestDeadLettersThatWaitForDiskLetConsumersPass(t *testing.T) {
	withRig(t, core.Options{Log: journal.Options{MinFreeBytes: 1 << 20}}, func(t *testing.T, r *rig) {
		const doomed = 10_000 // more than a queue otherwise lets wait
		c := r.connect()
		c.declare("dead", nil)
		c.declare("q", table("x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead"))
		for range doomed {
			r.check(c.Publish(message.New("", "q", persistent().WithText(message.Expiration, "60000"), nil), false))
		}
		c.send("q", "alive")
		r.settle()
		r.fs.SetCapacity(r.fs.Used())
		if r.sleep(59 * time.Second); !r.broker.Health().DiskAlarm {
			t.Fatal("the disk is not full")
		}
		r.sleep(2 * time.Second)

		r.check(c.Consume(core.ConsumerSpec{Queue: "q", Tag: "c", NoAck: true}))
		r.sleep(2 * time.Second)
		wantBodies(t, c.received(), "calive")
		c.wantReady("dead", 0)

		r.fs.SetCapacity(1 << 30)
		r.sleep(10 * time.Second)
		c.wantReady("dead", doomed)
	})
}

// Dead letters move in the background, which pauses while much is uncommitted.
func TestShutdownDoesNotWaitForACommitThatHasNoDisk(t *testing.T) {
	withRig(t, core.Options{Log: journal.Options{SegmentBytes: 64 << 10}}, func(t *testing.T, r *rig) {
		const total = 24
		c := r.connect()
		c.declare("dead", table("x-queue-type", "quorum"))
		c.declare("q", table("x-message-ttl", 1000, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead"))
		for range total {
			r.check(c.Publish(message.New("", "q", nil, make([]byte, 1<<20)), false))
		}
		r.settle()
		r.fs.SetCapacity(r.fs.Used())
		r.sleep(time.Minute)
		if moved := r.queue("dead").Ready; moved == 0 || moved == total {
			t.Fatalf("%d of %d have moved, want the move to have paused", moved, total)
		}

		stopped := make(chan error, 1)
		go func() { stopped <- r.stop() }()
		time.Sleep(time.Minute)
		if synctest.Wait(); len(stopped) == 0 {
			t.Error("the broker is still closing")
			r.fs.SetCapacity(1 << 30)
			t.Log(<-stopped)
		} else if <-stopped == nil {
			t.Error("Close did not say that a commit was given up")
		}
	})
}
