package core

import (
	"time"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/core/store/scratch"
)

// work is one goroutine's context for a batch of operations: the records it is
// writing, what it must do once it holds no lock, and its reusable buffers.
type work struct {
	broker *Broker
	clock  int64 // 0 until read

	// What is between two seals is atomic.
	records store.Records
	writer  *journal.Writer // not nil while the log is locked
	urgent  bool            // someone will wait for these records
	mark    journal.Mark    // the latest that a client's answer must wait for

	admitting *publication // the message that a queue is taking in
	incoming  int64        // what the run being admitted would add to the memory count

	wakes    []wake
	unmarked int // wakes from here on came since the last seal
	tending  []*queue
	outputs  []*Output
	jobs     []changedJob
	remains  []remains

	inbox
	router
	outbox

	bodies  *journal.Reader
	spilled *scratch.Reader
}

// wake says that a consumer has deliveries, once mark is committed.
type wake struct {
	consumer *Consumer
	mark     journal.Mark
}

func (b *Broker) getWork() *work {
	if w, ok := b.works.Get().(*work); ok {
		return w
	}
	return &work{broker: b, bodies: b.log.NewReader(), spilled: b.scratch.NewReader()}
}

func (w *work) release() {
	w.clock, w.mark = 0, 0
	w.broker.works.Put(w)
}

// now returns the time in Unix milliseconds, read once per batch.
func (w *work) now() int64 {
	if w.clock == 0 {
		w.clock = time.Now().UnixMilli()
	}
	return w.clock
}

// writeBody locks the log until the next seal; no queue may be locked meanwhile.
func (w *work) writeBody(m message.Message) journal.BodyID {
	if w.writer == nil {
		w.writer = w.broker.log.Begin()
	}
	return w.writer.Body(m)
}

// seal appends the records so far to the log and returns their mark.
func (w *work) seal() (mark journal.Mark) {
	from, urgent := w.unmarked, w.urgent
	w.unmarked, w.urgent = len(w.wakes), false
	if w.records.Empty() && w.writer == nil {
		return 0
	}
	if w.writer == nil {
		w.writer = w.broker.log.Begin()
	}
	w.writer.Records = append(w.writer.Records, w.records.Bytes()...)
	if urgent {
		mark = w.writer.End()
		w.mark = max(w.mark, mark)
		for i := from; i < len(w.wakes); i++ {
			w.wakes[i].mark = mark
		}
	} else {
		mark = w.writer.EndLazy()
	}
	w.records.Reset()
	w.writer = nil
	return mark
}

// commit seals records that a client will wait for.
func (w *work) commit() journal.Mark {
	w.urgent = true
	return w.seal()
}

// lockAll takes the locks of queues, which are sorted by id.
func lockAll(queues []*queue) {
	for _, q := range queues {
		q.mu.Lock()
	}
}

// unlock ends a change to queues: it acts on their new state, and logs it all
// as one step before anyone else can see it.
func (w *work) unlock(queues ...*queue) {
	for _, q := range queues {
		q.update(w)
	}
	w.unlockUpdated(queues...)
}

func (w *work) unlockUpdated(queues ...*queue) {
	mark := w.seal()
	for _, q := range queues {
		q.sealed(mark)
		q.account()
		q.mu.Unlock()
	}
}

// tendLater needs q's lock.
func (w *work) tendLater(q *queue) {
	if !q.pending {
		q.pending = true
		w.tending = append(w.tending, q)
	}
}

// clientRounds is how much upkeep a client's goroutine does before it leaves the
// rest to a background one.
const clientRounds = 8

// finish does what was put off while locks were held. With inline set, it may
// write to a socket itself.
func (w *work) finish(inline bool) {
	for round := 0; round < clientRounds && len(w.tending) > 0; round++ {
		w.tendRound()
	}
	if rest := w.tending; len(rest) > 0 {
		w.tending = nil
		go w.broker.background(func(w *work) { w.tending = append(w.tending, rest...) })
	}
	w.announce(inline)
}

func (w *work) tendRound() {
	n := len(w.tending)
	for i := range n {
		w.clock = 0
		w.tending[i].tend(w)
	}
	rest := copy(w.tending, w.tending[n:])
	clear(w.tending[rest:])
	w.tending = w.tending[:rest]
}

// announce wakes the outputs that have something new, each once.
func (w *work) announce(inline bool) {
	for _, changed := range w.jobs {
		changed.show(w.mark)
	}
	clear(w.jobs)
	w.jobs = w.jobs[:0]
	for _, wake := range w.wakes {
		wake.consumer.session.consumerReady(w, wake.consumer, wake.mark)
	}
	clear(w.wakes)
	w.wakes, w.unmarked = w.wakes[:0], 0
	// Writing to many sockets in a row would hold up the caller's own input.
	inline = inline && len(w.outputs) <= 2
	for _, o := range w.outputs {
		o.wake(inline)
	}
	clear(w.outputs)
	w.outputs = w.outputs[:0]
	w.broker.scratch.Flush()
}
