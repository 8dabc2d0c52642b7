package core

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/warrenmq/warren/core/message"
)

// Queue lets an operator look at a queue, which does not count as using it.
type Queue struct{ q *queue }

// Queues lists those of one vhost or, for "", of all. The caller must not change the list.
func (b *Broker) Queues(vhost string) []Queue {
	var lists [][]Queue
	for _, v := range b.vhostsNamed(vhost) {
		lists = append(lists, v.sortedQueues())
	}
	if len(lists) == 1 {
		return lists[0]
	}
	return slices.Concat(lists...)
}

func (v *vhost) sortedQueues() []Queue {
	v.mu.RLock()
	sorted := v.listing.get(func() func() []Queue {
		queues := v.namedQueuesLocked()
		return func() []Queue { return sortByName(queues) }
	})
	v.mu.RUnlock()
	return sorted()
}

func sortByName(queues []Queue) []Queue {
	// With the names side by side, sorting does not touch the queues.
	type entry struct {
		name  string
		queue Queue
	}
	entries := make([]entry, len(queues))
	for i, q := range queues {
		entries[i] = entry{q.Name(), q}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.name, b.name) })
	for i, e := range entries {
		queues[i] = e.queue
	}
	return queues
}

func (v *vhost) namedQueuesLocked() []Queue {
	queues := make([]Queue, 0, len(v.queues))
	for name, q := range v.queues {
		if v.replyQueues == 0 || !isReplyName(name) {
			queues = append(queues, Queue{q})
		}
	}
	return queues
}

// Queue finds one queue.
func (b *Broker) Queue(vhost, name string) (Queue, bool) {
	if v := b.vhost(vhost); v != nil {
		if q := v.queue(name); q != nil && !q.replies {
			return Queue{q}, true
		}
	}
	return Queue{}, false
}

// Name takes no lock.
func (h Queue) Name() string { return h.q.spec.Name }

// VHost takes no lock.
func (h Queue) VHost() string { return h.q.vhost.name }

// Type takes no lock.
func (h Queue) Type() string { return string(h.q.declared.kind) }

// Rate is the sum of some of Traffic's rates, for sorting many queues.
func (h Queue) Rate(now time.Time, events ...Event) (sum float64) {
	q, at := h.q, now.UnixMilli()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stream != nil {
		traffic := q.trafficLocked(at)
		for _, e := range events {
			sum += traffic.Rate[e]
		}
	} else if q.traffic != nil {
		for _, e := range events {
			sum += q.traffic.rate(current(&q.traffic, at).events[e], at)
		}
	}
	return sum
}

// Depth is what a queue holds.
type Depth struct {
	Ready, Unacked, Delayed, Consumers int
	ReadyBytes                         int64
}

// Depth is much cheaper than Status.
func (h Queue) Depth() Depth {
	h.q.mu.Lock()
	defer h.q.mu.Unlock()
	return h.q.gauge()
}

func (q *queue) gauge() Depth {
	// Dead letters that cannot move yet wait, as delayed messages do.
	d := Depth{q.depth(), q.out, q.scheduled() + q.dying.stuck.len(), q.consumerCount(), q.size()}
	if q.stream != nil {
		d.ReadyBytes = q.stream.bytes
	}
	return d
}

// Traffic is cheaper than Status.
func (h Queue) Traffic() Traffic {
	h.q.mu.Lock()
	defer h.q.mu.Unlock()
	return h.q.trafficLocked(time.Now().UnixMilli())
}

func (q *queue) trafficLocked(now int64) (t Traffic) {
	if t = trafficOf(q.traffic, now); q.stream != nil {
		t.Add(new(q.stream.reads.traffic(now)))
	}
	return t
}

// QueueStatus is a queue at one moment.
type QueueStatus struct {
	QueueSpec
	VHost, Type string
	Depth
	Traffic            Traffic
	Memory             int64
	Policy             string
	PolicyDefinition   message.Table // the part that applies to this queue
	DeadLetterExchange *string       // by argument or policy
	Owner              string        // the connection of an exclusive queue
	Inflows            []Inflow
}

// Status says all that is known of the queue.
func (h Queue) Status() QueueStatus {
	q, now := h.q, time.Now().UnixMilli()
	q.mu.Lock()
	defer q.mu.Unlock()
	s := QueueStatus{
		QueueSpec: q.spec, VHost: q.vhost.name, Type: h.Type(), Depth: q.gauge(), Traffic: q.trafficLocked(now),
		Memory: q.charged, DeadLetterExchange: q.settings.deadLetterExchange, Owner: q.owner.name(),
	}
	if q.policy != nil {
		s.Policy = q.policy.Name
		for key, value := range q.policy.Definition.All() {
			if arg, known := queueArgs["x-"+string(key)]; !known || arg.appliesTo(q.declared.kind) {
				s.PolicyDefinition = s.PolicyDefinition.Append(string(key), value)
			}
		}
	}
	if t := q.traffic; t != nil {
		for _, in := range t.inflows {
			s.Inflows = append(s.Inflows, Inflow{in.exchange, in.now, t.rate(in.reading, now)})
		}
	}
	return s
}

// ConsumerStatus is a consumer at one moment.
type ConsumerStatus struct {
	Tag, Queue, VHost, User                string
	Connection                             string // "" over HTTP
	Remote                                 netip.AddrPort
	Channel                                int
	NoAck, Exclusive, Active, SingleActive bool
	Prefetch, Unacked                      int
	Args                                   message.Table
}

// Consumers lists the queue's, oldest first.
func (h Queue) Consumers() (list []ConsumerStatus) {
	queues := []*queue{h.q}
	if v := h.q.vhost; h.q.stream != nil {
		v.mu.RLock()
		queues = slices.SortedFunc(maps.Values(h.q.stream.readers), byID)
		v.mu.RUnlock()
	}
	for _, q := range queues {
		q.mu.Lock()
		for _, c := range q.consumers {
			conn, single := c.session.conn, q.settings.singleActive
			list = append(list, ConsumerStatus{
				Tag: c.Tag, Queue: q.spec.Name, VHost: q.vhost.name, User: conn.identity.Name,
				Connection: conn.name(), Remote: conn.remote(), Channel: int(c.session.number.Load()),
				NoAck: c.noAck, Exclusive: c.exclusive, Active: !single || q.active == c, SingleActive: single,
				Prefetch: c.prefetch, Unacked: c.held, Args: c.args,
			})
		}
		q.mu.Unlock()
	}
	return list
}

// Consumers lists those of one vhost or, for "", of all, by queue.
func (b *Broker) Consumers(vhost string) (list []ConsumerStatus) {
	for _, q := range b.Queues(vhost) {
		list = append(list, q.Consumers()...)
	}
	return list
}
