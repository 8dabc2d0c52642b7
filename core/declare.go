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
	defer v.mu.Unlock()
	v.declared++
	q := v.queues[spec.Name]
	spec.Args = withType(v.status.Load().DefaultQueueType, spec, named, q)
	wanted, err := parseSettings(r, spec.Args)
	if err != nil {
		return nil, err
	}
	if q != nil {
		w.mark = max(w.mark, q.defined)
		return q, q.equivalent(c, spec)
	}
	if err := firstError(checkNewQueue(r, spec, wanted, named), c.mayForward(r, wanted.deadLetterExchange), v.status.Load().checkQueueLimit(r, v.queueCount()), v.topology().checkRoom()); err != nil {
		return nil, err
	}
	spec.Args = slices.Clone(spec.Args)
	q = v.newQueue(v.broker.newID(), spec, wanted)
	if spec.Exclusive {
		if c.exclusive == nil {
			c.exclusive = make(map[*queue]struct{})
		}
		q.owner, c.exclusive[q] = c, struct{}{}
	}
	if v.addQueue(w, q); q.logged {
		q.defined = w.commit()
	}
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

// addQueue needs vhost.mu, and a commit before that is unlocked.
func (v *vhost) addQueue(w *work, q *queue) {
	q.follow(w, q.choose(v.policies.Load()))
	q.usedAt, q.ttl = w.now(), q.settings.ttl
	v.queues[q.spec.Name], v.listing = q, nil
	q.enrol()
	if v.created++; q.logged {
		w.records.Define(q.definition())
	}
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
