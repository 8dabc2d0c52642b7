package core

import (
	"sync"
	"sync/atomic"
	"time"
)

// buffers are an output's claims on the shares. Those of an output that is not bound are nil.
type buffers struct {
	input, parked             *Claim
	sending, answers, loading *Claim
	unfinished                *Claim // half-sent messages and open transactions

	writing   atomic.Bool  // what was pulled is not written yet
	unwritten atomic.Int64 // the answers among that

	postponedMu sync.Mutex
	postponed   []*Consumer // they have deliveries, and no memory to send them with
}

// Holder is the front end's side of an output whose buffers are bounded. Any goroutine
// may call its methods, which must not block.
type Holder interface {
	// Awaited reports whether the front end is only waiting for its client to send more.
	Awaited() bool
	// Room says that ClaimInput is worth calling again.
	Room()
	// Shed ends the connection.
	Shed(reason error)
}

// Bound makes the output count its buffers, and wait for room for large ones. It comes
// before the first session, and Release after the last. The claims that it returns are
// for the front end's read buffer and its parked frames.
func (o *Output) Bound(h Holder) (input, parked *Claim) {
	p, shed := &o.broker.pressure, h.Shed
	claims := &[...]Claim{
		{share: &p.inbound, shed: shed, wake: h.Room, blame: func() bool { return h.Awaited() || o.Backlogged() }},
		{share: &p.inbound},
		{share: &p.outbound, shed: shed, wake: o.resume, blame: always},
		{share: &p.outbound, shed: shed, blame: func() bool { return o.broker.log.Uncommitted() == 0 || o.writing.Load() }},
		{share: &p.outbound, wake: o.nudge},
		{share: &p.unfinished, shed: shed, blame: h.Awaited},
	}
	o.input, o.parked, o.sending, o.answers, o.loading, o.unfinished = &claims[0], &claims[1], &claims[2], &claims[3], &claims[4], &claims[5]
	return o.input, o.parked
}

// Release gives up all that a bound output has claimed.
func (o *Output) Release() {
	for _, c := range []*Claim{o.input, o.parked, o.sending, o.loading, o.unfinished} {
		c.end()
	}
	o.broker.pressure.chargeAnswers(o.answers.end())
}

// ClaimInput reports whether the read buffer may grow from small to this size. It is
// for the goroutine that drives the sessions.
func (o *Output) ClaimInput(bytes int) bool {
	// Blocked publishers may hold the whole share, and wait for this one to finish.
	return o.input.take(int64(bytes)) || o.holding > 0 && o.broker.pressure.alarm.Load() && o.favour()
}

// Received says that the client has sent more than a heartbeat would take.
func (o *Output) Received() {
	o.input.touch()
	o.unfinished.touch()
}

// Frugal reports whether what is pulled should be written in small batches.
func (o *Output) Frugal() bool { return o.sending.Cramped() }

// workBytes is about what a work keeps between batches of deliveries.
const workBytes = 128 << 10

// Sending says how much memory the front end holds until what it has pulled is written,
// and with 0 that it has been. It is for the goroutine that calls Pull.
func (o *Output) Sending(bytes int) {
	switch {
	case bytes == 0:
		if o.answers.touch(); o.unwritten.Load() != 0 {
			o.unwritten.Store(0)
			o.countAnswers()
		}
	case o.pulling != nil && (bytes <= SmallBytes || o.Frugal()):
		o.rest()
	case o.pulling != nil:
		bytes += workBytes
	}
	o.writing.Store(bytes > 0)
	o.sending.Set(int64(bytes))
}

// countAnswers may run on several goroutines at once, so it looks again after each change.
func (o *Output) countAnswers() {
	for o.answers != nil {
		change := o.answers.Set(o.backlog.Load() + o.unwritten.Load())
		if change == 0 {
			return
		}
		o.broker.pressure.chargeAnswers(change)
	}
}

const (
	// deliveryBytes is about what a delivery takes beside its message.
	deliveryBytes = 128
	// maxUnackedInAlarm keeps a consumer with no prefetch limit from filling memory with a backlog.
	maxUnackedInAlarm = 1000
	unackedRetry      = 50 * time.Millisecond
)

// mayDeliver reports whether there is memory for c's next batch. If not, c gets another
// visit when there may be.
func (s *Session) mayDeliver(c *Consumer) bool {
	o := s.out
	if o.sending == nil {
		return true
	}
	if !c.noAck && o.broker.pressure.alarm.Load() && s.unackedCount() >= maxUnackedInAlarm {
		if o.postpone(c) {
			time.AfterFunc(unackedRetry, o.resume)
		}
		return false
	}
	var bytes int64
	c.queue.mu.Lock()
	if c.assigned != nil {
		bytes = int64(c.assignedBytes + deliveryBytes*len(*c.assigned))
	}
	c.queue.mu.Unlock()
	// Held throughout, so that a call to resume cannot come between the refusal and the list.
	o.postponedMu.Lock()
	defer o.postponedMu.Unlock()
	if o.sending.take(bytes) {
		return true
	}
	o.postponed = append(o.postponed, c)
	return false
}

func (s *Session) unackedCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unacked.len() - s.unacked.holes
}

func (o *Output) postpone(c *Consumer) (first bool) {
	o.postponedMu.Lock()
	defer o.postponedMu.Unlock()
	o.postponed = append(o.postponed, c)
	return len(o.postponed) == 1
}

// resume has the writer visit the postponed consumers again. Its callers may hold locks.
func (o *Output) resume() {
	go o.broker.background(func(w *work) {
		o.postponedMu.Lock()
		consumers := o.postponed
		o.postponed = nil
		o.postponedMu.Unlock()
		for _, c := range consumers {
			c.session.consumerReady(w, c, 0)
		}
	})
}

// awaitLoading waits until there is memory for an answer of this size.
func (o *Output) awaitLoading(bytes int) (err error) {
	for err == nil && !o.loading.take(int64(bytes)) {
		// Flush may wait as well, and so take the nudge.
		if o.Flush(); o.loading.take(int64(bytes)) {
			break
		}
		err = o.pause()
	}
	return err
}
