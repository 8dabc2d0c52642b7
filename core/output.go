package core

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/core/store/journal"
)

// Writer is the front end's side of an Output. Neither method may block.
type Writer interface {
	// Wake has Pull called until it returns false.
	Wake()
	// Flush does the same, and may start on the calling goroutine.
	Flush()
}

// Output serves the sessions that share one byte stream.
type Output struct {
	broker *Broker
	writer Writer

	// Of the goroutine that drives the sessions, from its first call until Flush.
	driving          *work
	current          *Session
	calls, publishes int
	holding          int64 // in half-sent messages and open transactions
	leaving          int64 // of that, in messages that are whole, and on their way to a queue or the disk
	publishedBytes   int

	pulling *work // of the goroutine that calls Pull
	buffers

	backlog     atomic.Int64 // bytes of answers that have not been pulled
	interrupted atomic.Bool
	progress    chan struct{} // nudges the driving goroutine while it waits

	mu     sync.Mutex
	ready  deque[*Session]
	awoken bool // the writer will call Pull again
}

const (
	// Past these, Flush waits: for the client to read, and for the disk.
	maxAnswerBacklog = 8 << 20
	maxUncommitted   = 16 << 20
	// Whoever brings floodBytes in one read waits sooner, as all commits queue behind theirs.
	floodBytes, maxUncommittedInFlood = 32 << 10, 1 << 20
)

// NewOutput returns an output that tells writer when there is something to pull.
func (b *Broker) NewOutput(writer Writer) *Output {
	return &Output{broker: b, writer: writer, progress: make(chan struct{}, 1)}
}

// Flush completes the calls made on the output's sessions so far: publishes and
// outcomes reach their queues, and writers are woken. It blocks while the disk
// or this client's reading is too far behind.
func (o *Output) Flush() {
	w := o.driving
	if w == nil {
		return
	}
	o.current.apply(w)
	// A lone message or request is answered from this goroutine, for latency.
	// Doing so under load would keep batches from forming.
	inline, bulk := o.publishes <= 1 && o.calls <= 4, o.publishes > 1
	allowed := int64(maxUncommitted)
	if o.publishedBytes >= floodBytes {
		allowed = maxUncommittedInFlood
	}
	o.driving, o.current, o.calls, o.publishes, o.publishedBytes = nil, nil, 0, 0, 0
	w.finish(inline)
	mark := w.mark
	w.release()
	o.countAnswers()
	if bulk {
		// If no core is idle, the writers just woken run on this one, while the
		// messages are still in its cache.
		runtime.Gosched()
	}
	if mark != 0 && o.broker.log.Uncommitted() > allowed {
		_ = o.await(mark) // the next call finds out that it is over
	}
	o.hold(-o.leaving)
	o.leaving = 0
	for o.Backlogged() && o.pause() == nil {
	}
}

// Backlogged reports whether Flush would wait for the client to read. Any
// goroutine may call it.
func (o *Output) Backlogged() bool {
	backlog := o.backlog.Load()
	return backlog > maxAnswerBacklog || backlog > SmallBytes && o.answers.Cramped()
}

func (o *Output) unburden(bytes int64) {
	if o.backlog.Add(-bytes)+bytes > SmallBytes {
		o.countAnswers()
		o.nudge()
	}
}

// Interrupt ends, now and from now on, the waits of the goroutine that drives
// the sessions. It is for when the byte stream has failed.
func (o *Output) Interrupt() {
	o.interrupted.Store(true)
	o.nudge()
}

func (o *Output) nudge() {
	select {
	case o.progress <- struct{}{}:
	default:
	}
}

func (o *Output) pause() error {
	if o.interrupted.Load() {
		return ErrClosed
	}
	select {
	case <-o.progress:
		return nil
	case <-o.broker.log.Failed():
		return ErrClosed
	}
}

type commitNudge Output

func (n *commitNudge) Committed() { (*Output)(n).nudge() }

func (o *Output) await(mark journal.Mark) error {
	if !o.broker.log.Notify(mark, (*commitNudge)(o)) {
		return nil
	}
	for o.broker.log.Committed() < mark {
		if err := o.pause(); err != nil {
			return err
		}
	}
	return nil
}

// schedule queues s for the writer, and reports whether that needs waking.
func (o *Output) schedule(s *Session) (wake bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ready.push(s)
	wake, o.awoken = !o.awoken, true
	return wake
}

func (o *Output) wake(inline bool) {
	if inline {
		o.writer.Flush()
	} else {
		o.writer.Wake()
	}
}

// Pull passes a bounded amount of what is to be sent to one session's Sink. It
// returns false when there was nothing; only then is the writer woken again.
func (o *Output) Pull() bool {
	o.mu.Lock()
	if o.ready.len() == 0 {
		o.awoken = false
		o.mu.Unlock()
		o.rest()
		return false
	}
	s := o.ready.pop()
	o.mu.Unlock()
	if o.pulling == nil {
		o.pulling = o.broker.getWork()
	}
	o.pulling.clock = 0
	s.pull(o.pulling)
	o.pulling.finish(false)
	return true
}

func (o *Output) rest() {
	if o.pulling != nil {
		o.pulling.release()
		o.pulling = nil
	}
}
