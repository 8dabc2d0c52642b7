package core

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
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
		spec.Name = madeUpName()
	}
	q, err := s.conn.declare(w, spec, named, s.conn.check)
	if err != nil {
		return QueueInfo{}, err
	}
	return q.inspect(w), nil
}

func (c *Connection) declare(w *work, spec QueueSpec, named bool, check accessCheck) (*queue, error) {
	v := c.vhost
	r := v.queueNamed(spec.Name)
	if err := check(auth.Configure, r); err != nil {
		return nil, err
	}
	v.mu.Lock()
	v.declared++
	q := v.queues[spec.Name]
	v.mu.Unlock()
	spec.Args = withType(v.status.Load().DefaultQueueType, spec, named, q)
	wanted, err := parseSettings(r, spec.Args)
	if err != nil {
		return nil, err
	}
	if q == nil {
		if err := firstError(checkNewQueue(r, spec, wanted, named), c.mayForward(r, wanted.deadLetterExchange)); err != nil {
			return nil, err
		}
		if q, err = c.createQueue(w, spec, wanted); err != nil {
			return nil, err
		}
	}
	w.mark = max(w.mark, q.defined)
	return q, q.equivalent(c, spec)
}

// createQueue returns a new queue, or another that has taken its name meanwhile.
func (c *Connection) createQueue(w *work, spec QueueSpec, s *settings) (*queue, error) {
	v := c.vhost
	spec.Args = slices.Clone(spec.Args)
	q := v.newQueue(v.broker.newID(), spec, s)
	p, err := v.matchAndLock(q.choose, editLock{v})
	defer v.endEdit(w)
	if existing := v.queues[spec.Name]; existing != nil {
		return existing, nil
	}
	if err := firstError(err, v.status.Load().checkQueueLimit(q.resource(), v.queueCount()), v.checkRoomToAdd()); err != nil {
		return nil, err
	}
	if spec.Exclusive {
		if c.exclusive == nil {
			c.exclusive = make(map[*queue]struct{})
		}
		q.owner, c.exclusive[q] = c, struct{}{}
	}
	w.clock = 0 // it may have waited for an import
	q.begin(w, p)
	q.defined = w.commit()
	v.installQueue(w, q)
	return q, nil
}

// withType returns the arguments with a vhost's default type, where they name none
// and the queue can have it. A classic queue that is older than the default stays one.
func withType(defaultType string, spec QueueSpec, named bool, existing *queue) message.Table {
	kind := cmp.Or(queueKind(defaultType), classic)
	if _, given := spec.Args.Get(typeArg); given || kind == classic || !spec.Durable || spec.Exclusive || spec.AutoDelete || !named {
		return spec.Args
	}
	if existing != nil && existing.declared.kind == classic {
		return spec.Args
	}
	return spec.Args.With(typeArg, message.String(string(kind)))
}

// queueCount needs vhost.mu.
func (v *vhost) queueCount() int { return len(v.queues) - v.replyQueues }

func (s *VHostStatus) checkQueueLimit(r resource, queues int) error {
	if limit := s.Limits.MaxQueues; limit != nil && queues >= *limit {
		return refuse(ErrPrecondition, "cannot declare queue '%s': queue limit in vhost '%s' (%d) is reached", r.name, r.vhost, *limit)
	}
	return nil
}

// InspectQueue describes a queue that must exist.
func (s *Session) InspectQueue(name string) (QueueInfo, error) {
	w, v := s.sync(), s.conn.vhost
	if name = cleanName(name); isReplyName(name) {
		return v.inspectReplies(name)
	}
	q, err := s.conn.viewQueue(name)
	if err != nil {
		return QueueInfo{}, err
	}
	return q.inspect(w), nil
}

// QueueArgs returns the arguments that a queue was declared with.
func (s *Session) QueueArgs(name string) (message.Table, error) {
	q, err := s.conn.viewQueue(name)
	if err != nil {
		return nil, err
	}
	return q.spec.Args, nil
}

// viewQueue takes no right, but a token sees only its own targets.
func (c *Connection) viewQueue(name string) (*queue, error) {
	if scope := c.identity.scope; scope != nil && !hasQueue(scope.Publish, name) {
		if err := c.checkScope(auth.Read, c.vhost.queueNamed(name)); err != nil {
			return nil, err
		}
	}
	c.vhost.mu.RLock()
	defer c.vhost.mu.RUnlock()
	return c.findQueue(name)
}

// inspect counts as a use of the queue.
func (q *queue) inspect(w *work) QueueInfo {
	q.lockSettled(w)
	defer w.unlock(q)
	q.usedAt = w.now()
	return QueueInfo{q.spec.Name, q.depth(), q.out, q.scheduled(), q.consumerCount()}
}

func checkNewQueue(r resource, spec QueueSpec, s *settings, named bool) error {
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
	return nil
}

// begin gives a new queue its policy, and records it.
func (q *queue) begin(w *work, p *policy) {
	q.follow(w, p)
	if q.ttl = q.settings.ttl; q.logged {
		w.records.Define(q.definition())
	}
}

// installQueue needs vhost.mu. The queue's record must be in the log, ahead of its messages.
func (v *vhost) installQueue(w *work, q *queue) {
	v.queues[q.spec.Name], q.usedAt = q, w.now()
	v.created++
	v.listing.forget()
	q.enrol()
}

func (v *vhost) newQueue(id store.ID, spec QueueSpec, s *settings) *queue {
	// An exclusive queue goes with its connection, so it is never worth storing.
	q := &queue{vhost: v, ref: v.ref(id), spec: spec, declared: s, ttl: s.ttl, logged: spec.Durable && !spec.Exclusive, durable: s.kind != classic}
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
