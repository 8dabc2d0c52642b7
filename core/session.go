package core

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/core/store/journal"
)

// Session is a series of operations with its own consumers, deliveries and
// confirms: an AMQP channel, for one. Its methods are for the goroutine that
// drives its Output, and take full effect by the next Output.Flush.
type Session struct {
	conn *Connection
	out  *Output
	sink Sink

	number atomic.Int32

	// Of the driving goroutine.
	lastPublish uint64       // the number of the last that was passed to queues
	safe        journal.Mark // covers all that the session has changed
	reserved    int64        // bytes of a message that is still arriving
	txBytes     int64        // in open transactions
	replyQueue  *queue

	shared sharedLimit

	mu     sync.Mutex
	closed bool
	// Only the driving goroutine writes these three, so it reads them without the lock.
	confirming, transactional bool
	prefetch                  int // for consumers to come
	traffic                   *tally
	consumers                 consumerSet
	lastTag                   uint64
	unacked                   unackedList
	timer                     *time.Timer // for acks that are late
	expiry                    *time.Timer // of its token
	checkAt                   int64

	notices   deque[notice]
	ready     deque[*Consumer] // these have deliveries
	stalled   []*Consumer      // these will have, after a commit
	scheduled bool             // it is on its output's list
	awaited   journal.Mark     // the log will call when this is committed
}

// NewSession opens a session whose results go to sink, through out.
func (c *Connection) NewSession(out *Output, sink Sink) *Session {
	s := &Session{conn: c, out: out, sink: sink}
	out.broker.pressure.clients.used.Add(sessionBytes)
	if expires := c.identity.expires; !expires.IsZero() {
		s.mu.Lock()
		s.expiry = time.AfterFunc(time.Until(expires), func() {
			out.broker.background(func(w *work) { s.fail(w, errLateToken) })
		})
		s.mu.Unlock()
	}
	c.vhost.sessionsMu.Lock()
	defer c.vhost.sessionsMu.Unlock()
	if c.vhost.sessions[s] = struct{}{}; c.client != nil {
		c.vhost.channelsOpened++
	}
	return s
}

// SetNumber gives the session the number that operators see.
func (s *Session) SetNumber(n int) { s.number.Store(int32(n)) }

// enter starts a call that may be batched with the session's earlier ones.
func (s *Session) enter() *work {
	o := s.out
	if o.calls++; o.current != s {
		o.switchTo(s)
	}
	return o.driving
}

func (o *Output) switchTo(s *Session) {
	if o.driving == nil {
		o.driving = o.broker.getWork()
	} else {
		o.current.apply(o.driving)
	}
	o.current = s
}

// sync starts a call that must see the effects of the earlier ones.
func (s *Session) sync() *work {
	w := s.enter()
	s.apply(w)
	return w
}

// apply passes the batched publishes and outcomes to their queues. Publishes go
// first, so that a crash cannot keep a worker's ack and lose its result.
func (s *Session) apply(w *work) {
	w.clock, w.permitted = 0, nil
	s.postCancels(w, w.orphans)
	w.orphans = nil
	if len(w.staged.runs) > 0 {
		s.applyStaged(w)
	}
	if len(w.settled) > 0 {
		w.applySettled(s)
	}
	s.safeAt(w)
}

func (s *Session) safeAt(w *work) journal.Mark {
	s.safe = max(s.safe, w.mark)
	return s.safe
}

// AwaitSafe blocks until all that the session has changed is committed.
func (s *Session) AwaitSafe() error {
	s.sync()
	s.out.Flush()
	return s.out.await(s.safe)
}

// Close cancels the session's consumers and requeues its unacked messages.
// Answers that are already on their way still go out, and Reply still works.
func (s *Session) Close() {
	w := s.sync()
	s.shut(w)
	s.out.hold(-s.reserved - s.txBytes)
	s.reserved, s.txBytes = 0, 0
}

// shut may run on any goroutine. It reports whether the session was still open.
func (s *Session) shut(w *work) bool {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return false
	}
	s.closed = true
	s.out.broker.pressure.clients.used.Add(-sessionBytes)
	consumers := s.consumers.list
	s.consumers = consumerSet{}
	for i := range s.unacked.len() {
		if u := s.unacked.at(i); u.consumer != nil {
			w.takeUnacked(s, u, abandoned)
		}
	}
	s.unacked = unackedList{}
	s.notices.filter(func(n *notice) bool {
		if n.kind != gotNotice || n.consumer.noAck {
			return true
		}
		w.settled = append(w.settled, settlement{*n.item, n.consumer, Unsent})
		s.out.unburden(n.weight())
		return false
	})
	if s.notices.len() > 0 {
		s.scheduleLocked(w)
	}
	for _, timer := range []*time.Timer{s.timer, s.expiry} {
		if timer != nil {
			timer.Stop()
		}
	}
	s.mu.Unlock()

	// The consumers lose their turns first, or they would get these messages back.
	for _, c := range consumers {
		c.retire(w)
	}
	w.applySettled(s)
	for _, c := range consumers {
		c.end(w)
	}
	v := s.conn.vhost
	v.sessionsMu.Lock()
	defer v.sessionsMu.Unlock()
	if delete(v.sessions, s); s.conn.client != nil {
		v.channelsClosed++
	}
	return true
}

// fail closes the session from the broker's side.
func (s *Session) fail(w *work, err error) {
	if s.shut(w) {
		s.post(w, notice{kind: failNotice, err: err})
	}
}

// Recover requeues all of the session's unacked messages.
func (s *Session) Recover() error {
	err := s.Settle(0, true, abandoned)
	s.sync()
	return err
}
