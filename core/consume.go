package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
)

// ConsumerSpec describes a subscription.
type ConsumerSpec struct {
	Queue     string
	Tag       string
	NoAck     bool
	Exclusive bool
	Args      message.Table
	// Lease, if not zero, makes each delivery a lease of that length, which
	// outlives the session and is settled by SettleLeases.
	Lease time.Duration
	// Poll says that it stands for one request: it gets one batch, of at most about
	// 4 MiB, and an auto-delete queue outlives it.
	Poll bool
	// KeepQueue says that an auto-delete queue outlives it in any case.
	KeepQueue bool
	// Reply reaches the Sink before the first delivery.
	Reply []byte
}

// consumerSet holds a session's consumers.
type consumerSet struct {
	list  []*Consumer
	byTag map[string]*Consumer
}

func (set *consumerSet) add(c *Consumer) {
	if set.byTag == nil {
		set.byTag = make(map[string]*Consumer)
	}
	set.byTag[c.Tag], c.index = c, len(set.list)
	set.list = append(set.list, c)
}

func (set *consumerSet) remove(c *Consumer) bool {
	if set.byTag[c.Tag] != c {
		return false
	}
	delete(set.byTag, c.Tag)
	last := len(set.list) - 1
	set.list[c.index], set.list[last].index = set.list[last], c.index
	set.list[last] = nil
	set.list = set.list[:last]
	return true
}

// SetPrefetch limits the unacked messages of each consumer started from now on
// or, if shared, of all the session's consumers together, at once. 0 is no limit.
func (s *Session) SetPrefetch(count int, shared bool) {
	w := s.sync()
	if !shared {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.prefetch = count
		return
	}
	s.shared.limit.Store(int64(count))
	s.shareCredit(w)
}

func (s *Session) consumer(tag string) *Consumer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.consumers.byTag[tag]
}

// Consume starts a consumer.
func (s *Session) Consume(spec ConsumerSpec) error {
	w := s.sync()
	if s.consumer(spec.Tag) != nil {
		return refuse(ErrNotAllowed, "attempt to reuse consumer tag '%s'", spec.Tag)
	}
	c := &Consumer{
		Tag: spec.Tag, session: s, noAck: spec.NoAck, exclusive: spec.Exclusive, prefetch: s.prefetch,
		timeout: unset, lease: ceilMillis(spec.Lease), poll: spec.Poll, keepQueue: spec.Poll || spec.KeepQueue,
		args: slices.Clone(spec.Args),
	}
	if err := firstError(c.readArgs(spec), s.conn.CheckRoom()); err != nil {
		return err
	}
	q, err := s.queueToConsume(w, spec)
	if err != nil {
		return err
	}
	c.queue = q
	q.mu.Lock()
	if err = q.attach(c); err == nil {
		w.mark = max(w.mark, q.expose(w))
	}
	if c.poll && q.source != nil {
		// Left to upkeep, the stream's entries could come after the poll's answer.
		w.unlock(q)
		q.feed(w)
		q.mu.Lock()
	}
	if q.update(w); c.poll && c.assigned != nil {
		// It is answered with what is there now, which follows its Reply at once.
		c.retired, w.mark = true, max(w.mark, c.awaits())
	}
	w.unlockUpdated(q)
	if err != nil {
		return err
	}

	s.mu.Lock()
	closed := s.closed
	if !closed {
		s.postLocked(w, notice{kind: startNotice, mark: s.safeAt(w), data: spec.Reply, consumer: c})
		if c.orphaned {
			s.postLocked(w, notice{kind: cancelNotice, consumer: c})
		} else {
			s.consumers.add(c)
		}
	}
	s.mu.Unlock()
	if closed {
		c.end(w)
		return ErrClosed
	}
	if !q.replies {
		return s.conn.check(auth.Read, q.resource()) // a change just now would have missed c
	}
	return nil
}

func (c *Consumer) readArgs(spec ConsumerSpec) error {
	r := c.session.conn.vhost.queueNamed(spec.Queue)
	if v, ok := spec.Args.Get("x-priority"); ok {
		if c.priority, ok = v.Int(); !ok {
			return r.invalid("x-priority", unwanted(v, "an integer"))
		}
	}
	if v, ok := spec.Args.Get(timeoutArg); ok {
		var err error
		if c.timeout, err = millis(v); err != nil {
			return r.invalid(timeoutArg, err)
		}
	}
	return nil
}

func (s *Session) queueToConsume(w *work, spec ConsumerSpec) (*queue, error) {
	if spec.Queue == ReplyQueue {
		return s.openReplies(spec)
	}
	q, err := s.conn.useQueue(auth.Read, spec.Queue)
	if err != nil {
		return nil, err
	}
	if q.stream != nil {
		// Joining a group may create it, and takes messages from its other members.
		if group, ok := spec.Args.Get(groupArg); ok && s.conn.identity.scope != nil {
			return nil, outOfScope("joining the stream group", brief(group.String()))
		}
		return q.openReader(w, spec.Args)
	}
	for _, arg := range []string{offsetArg, groupArg} {
		if _, ok := spec.Args.Get(arg); ok {
			return nil, q.resource().invalid(arg, fmt.Errorf("it needs a queue declared with %s 'stream'", typeArg))
		}
	}
	return q, nil
}
