package core

import (
	"crypto/rand"
	"slices"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/store"
)

// QueueInfo is a queue's state at one moment.
type QueueInfo struct {
	Name      string
	Ready     int
	Unacked   int
	Delayed   int
	Consumers int
}

// DeclareQueue creates a queue, or checks that the existing one is the same.
func (s *Session) DeclareQueue(spec QueueSpec) (QueueInfo, error) {
	w, v := s.sync(), s.conn.vhost
	if spec.Name = cleanName(spec.Name); isReplyName(spec.Name) {
		return v.inspectReplies(spec.Name)
	}
	named := spec.Name != ""
	if !named {
		spec.Name = "amq.gen-" + rand.Text()
	}
	r := v.queueNamed(spec.Name)
	if err := s.conn.check(auth.Configure, r); err != nil {
		return QueueInfo{}, err
	}
	wanted, err := parseSettings(r, spec.Args)
	if err != nil {
		return QueueInfo{}, err
	}

	v.mu.Lock()
	q := v.queues[spec.Name]
	if q != nil {
		err = q.equivalent(s.conn, spec)
	} else if err = s.conn.mayCreate(r, spec, wanted, named); err == nil {
		q = s.conn.createQueue(w, spec, wanted)
	}
	v.mu.Unlock()
	if err != nil {
		return QueueInfo{}, err
	}
	w.mark = max(w.mark, q.defined)
	return q.inspect(w), nil
}

// InspectQueue describes a queue that must exist.
func (s *Session) InspectQueue(name string) (QueueInfo, error) {
	w, v := s.sync(), s.conn.vhost
	if name = cleanName(name); isReplyName(name) {
		return v.inspectReplies(name)
	}
	v.mu.RLock()
	q, err := s.conn.findQueue(name)
	v.mu.RUnlock()
	if err != nil {
		return QueueInfo{}, err
	}
	return q.inspect(w), nil
}

// inspect counts as a use of the queue.
func (q *queue) inspect(w *work) QueueInfo {
	q.lockSettled(w)
	defer w.unlock(q)
	q.usedAt = w.now()
	return QueueInfo{q.spec.Name, q.depth(), q.out, q.scheduled(), q.consumerCount()}
}

func (c *Connection) mayCreate(r resource, spec QueueSpec, s *settings, named bool) error {
	if named {
		if err := checkNewName("queue", spec.Name); err != nil {
			return err
		}
	}
	if s.kind != classic {
		for _, rule := range []struct {
			broken   bool
			property string
		}{{spec.AutoDelete, "auto-delete"}, {spec.Exclusive, "exclusive-owner"}, {!spec.Durable, "non-durable"}, {!named, "server-named"}} {
			if rule.broken {
				return refuse(ErrPrecondition, "invalid property '%s' for %s: a %s queue is durable, named and shared", rule.property, r, s.kind)
			}
		}
	}
	return c.mayForward(r, s.deadLetterExchange)
}

// createQueue needs vhost.mu.
func (c *Connection) createQueue(w *work, spec QueueSpec, s *settings) *queue {
	v := c.vhost
	spec.Args = slices.Clone(spec.Args)
	q := v.newQueue(v.broker.newID(), spec, s)
	q.usedAt = w.now()
	v.queues[spec.Name] = q
	if spec.Exclusive {
		if c.exclusive == nil {
			c.exclusive = make(map[*queue]struct{})
		}
		q.owner, c.exclusive[q] = c, struct{}{}
	}
	if q.logged {
		w.records.Define(q.definition())
		q.defined = w.commit()
	}
	return q
}

func (v *vhost) newQueue(id store.ID, spec QueueSpec, s *settings) *queue {
	// An exclusive queue goes with its connection, so it is never worth storing.
	q := &queue{vhost: v, ref: v.ref(id), spec: spec, logged: spec.Durable && !spec.Exclusive, durable: s.kind != classic}
	if s.kind == streamQueue {
		q.stream = newStream()
	}
	q.configure(s)
	return q
}

func (q *queue) equivalent(c *Connection, spec QueueSpec) error {
	r := q.resource()
	if q.spec.Exclusive != spec.Exclusive || q.spec.Exclusive && q.owner != c {
		return locked(q)
	}
	return firstError(
		r.sameFlag("durable", spec.Durable && !spec.Exclusive, q.logged),
		r.sameFlag("auto_delete", spec.AutoDelete, q.spec.AutoDelete),
		r.sameQueueArgs(spec.Args, q.spec.Args),
	)
}
