package core

import (
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store/journal"
)

// Sink receives, from Output.Pull, what a session has for its client. Its
// methods must not call the session, nor keep the slice of deliveries.
type Sink interface {
	// Reply passes on what was given to Session.Reply.
	Reply(data []byte)
	Deliver(c *Consumer, batch []Delivery)
	// Got answers Session.Get.
	Got(d Delivery, remaining int)
	// Confirm settles the publishes numbered first to last. All before them are settled.
	Confirm(first, last uint64, accepted bool)
	// Returned hands back a mandatory message that no queue took.
	Returned(m message.Message)
	// Cancelled says that c's queue is gone.
	Cancelled(c *Consumer)
	// Failed says that the broker has closed the session.
	Failed(err error)
}

// Delivery is a message for a client.
type Delivery struct {
	Message     message.Message
	Tag         uint64
	Redelivered bool
	Lease       *Leased // in place of a tag, for a consumer with leases
}

type noticeKind uint8

const (
	replyNotice noticeKind = iota
	startNotice            // a reply, after which a consumer's deliveries may flow
	gotNotice
	acceptNotice
	refuseNotice
	returnNotice
	cancelNotice
	failNotice
)

// notice is anything for a client other than a consumer's deliveries. A
// session's notices go out in order, each once its mark is committed.
type notice struct {
	kind        noticeKind
	mark        journal.Mark
	first, last uint64 // confirm numbers; for a get, its tag and the messages left
	data        []byte
	consumer    *Consumer
	item        *item
	err         error
}

func (n *notice) weight() int64 { return itemBytes + int64(len(n.data)) }

// Reply queues bytes for the session's Sink. They follow all earlier answers,
// and wait until all that the session has changed so far is safe.
func (s *Session) Reply(data []byte) {
	w := s.enter()
	orphans := w.orphans
	w.orphans = nil
	s.apply(w)
	s.post(w, notice{kind: replyNotice, mark: s.safe, data: data})
	s.postCancels(w, orphans)
}

func (s *Session) post(w *work, n notice) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.postLocked(w, n)
}

func (s *Session) postLocked(w *work, n notice) {
	if s.notices.len() > 0 && n.kind == acceptNotice {
		if back := s.notices.back(); back.kind == acceptNotice && back.mark >= n.mark {
			back.last = n.last
			return
		}
	}
	s.out.backlog.Add(n.weight())
	if s.notices.push(n); s.notices.len() == 1 && !s.awaitLocked(n.mark) {
		s.scheduleLocked(w)
	}
}

// consumerReady tells the writer that c has deliveries, once mark is committed.
func (s *Session) consumerReady(w *work, c *Consumer, mark journal.Mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.awaitLocked(mark) {
		s.stalled = append(s.stalled, c)
		return
	}
	s.ready.push(c)
	s.scheduleLocked(w)
}

func (s *Session) scheduleLocked(w *work) {
	if !s.scheduled {
		if s.scheduled = true; s.out.schedule(s) {
			w.outputs = append(w.outputs, s.out)
		}
	}
}

// awaitLocked reports whether mark is still to come, and if so has the session
// looked at again by then.
func (s *Session) awaitLocked(mark journal.Mark) bool {
	log := s.out.broker.log
	if mark <= log.Committed() {
		return false
	}
	if s.awaited != 0 && s.awaited <= mark {
		return true
	}
	if !log.Notify(mark, (*commitWaiter)(s)) {
		return false
	}
	s.awaited = mark
	return true
}

type commitWaiter Session

// Committed runs on the committing goroutine.
func (cw *commitWaiter) Committed() {
	s := (*Session)(cw)
	s.mu.Lock()
	s.awaited = 0
	// A client with one publish in flight does nothing until it hears. Anything
	// larger is left to the writer, so that the next commit can start.
	lone := len(s.stalled) == 0 && s.notices.len() == 1 && s.notices.front().first == s.notices.front().last
	for _, c := range s.stalled {
		s.ready.push(c)
	}
	clear(s.stalled)
	s.stalled = s.stalled[:0]
	wake := !s.scheduled && s.out.schedule(s)
	s.scheduled = true
	s.mu.Unlock()
	if wake {
		s.out.wake(lone && s.out.broker.log.Uncommitted() == 0)
	}
}

// pull sends the notices that are due, and then one consumer's deliveries.
func (s *Session) pull(w *work) {
	s.mu.Lock()
	var weight int64
	for s.notices.len() > 0 && weight < maxAssignedBytes && !s.awaitLocked(s.notices.front().mark) {
		n := s.notices.pop()
		weight += n.weight()
		switch n.kind {
		case startNotice:
			s.ready.push(n.consumer)
		case gotNotice:
			n.first = s.register(w, n.consumer, n.item)
		}
		w.notices = append(w.notices, n)
	}
	var c *Consumer
	if s.ready.len() > 0 {
		c = s.ready.pop()
	}
	if s.scheduled = false; s.ready.len() > 0 || weight >= maxAssignedBytes {
		s.scheduleLocked(w)
	}
	s.mu.Unlock()

	if weight > 0 {
		for i := range w.notices {
			s.emit(&w.notices[i])
		}
		clear(w.notices)
		w.notices = w.notices[:0]
		s.out.unwritten.Add(weight)
		s.out.unburden(weight)
	}
	if c != nil {
		s.deliver(w, c)
	}
}

func (s *Session) emit(n *notice) {
	switch n.kind {
	case replyNotice, startNotice:
		s.sink.Reply(n.data)
	case gotNotice:
		s.sink.Got(Delivery{Message: n.data, Tag: n.first, Redelivered: n.item.Redelivered}, int(n.last))
	case acceptNotice, refuseNotice:
		s.sink.Confirm(n.first, n.last, n.kind == acceptNotice)
	case returnNotice:
		s.sink.Returned(n.data)
	case cancelNotice:
		s.sink.Cancelled(n.consumer)
	case failNotice:
		s.sink.Failed(n.err)
	}
}
