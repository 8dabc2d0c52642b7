package core

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/core/store"
)

// DefaultVHost is the vhost that a new broker has.
const DefaultVHost = "/"

// vhost is a name space of exchanges and queues. No operation crosses two.
type vhost struct {
	broker *Broker
	id     store.ID
	name   string

	// These are replaced under Broker.mu, and never modified.
	status   atomic.Pointer[VHostStatus]
	policies atomic.Pointer[policies]

	// editing is shared by clients that add or remove queues, exchanges or bindings.
	// A plan holds it alone, and so keeps those still without holding up messages.
	editing sync.RWMutex

	// mu guards the topology: these maps, bindings and exclusive ownership.
	mu                         sync.RWMutex
	exchanges                  map[string]*exchange
	queues                     map[string]*queue
	webhooks                   map[string]Webhook
	replyQueues                int // among queues
	listing                    listing[Queue]
	declared, created, deleted uint64 // queues, ever
	sweeps                     int    // deletions that have bindings left to remove
	demolished                 bool

	jobs   jobs
	memos  memos
	meter  meter
	tracer tracer

	sessionsMu                     sync.Mutex
	sessions                       map[*Session]struct{}
	connections                    map[*Connection]struct{} // those that were announced
	opened                         uint64                   // connections, ever
	channelsOpened, channelsClosed uint64
}

var builtinExchanges = []ExchangeSpec{
	{Name: "amq.direct", Kind: "direct", Durable: true},
	{Name: "amq.fanout", Kind: "fanout", Durable: true},
	{Name: "amq.topic", Kind: "topic", Durable: true},
	{Name: "amq.headers", Kind: "headers", Durable: true},
	{Name: "amq.match", Kind: "headers", Durable: true},
	{Name: traceExchange, Kind: "topic", Durable: true, Internal: true},
}

// newVHost makes one that nobody can reach yet.
func (b *Broker) newVHost(id store.ID, name string) *vhost {
	v := &vhost{
		broker:      b,
		id:          id,
		name:        name,
		exchanges:   map[string]*exchange{"": {spec: ExchangeSpec{Kind: "direct", Durable: true}}},
		queues:      make(map[string]*queue),
		webhooks:    make(map[string]Webhook),
		sessions:    make(map[*Session]struct{}),
		connections: make(map[*Connection]struct{}),
	}
	v.status.Store(&VHostStatus{VHostSpec: VHostSpec{Name: name}})
	v.policies.Store(new(policies))
	v.jobs.init(v)
	return v
}

// addBuiltins returns those that were missing, still to be recorded.
func (v *vhost) addBuiltins() (added []*exchange) {
	for _, spec := range builtinExchanges {
		if v.exchanges[spec.Name] == nil {
			x, err := v.addExchange(v.broker.newID(), spec)
			if err != nil {
				panic(err)
			}
			added = append(added, x)
		}
	}
	return added
}

// HasVHost reports whether there is a vhost of this name.
func (b *Broker) HasVHost(name string) bool { return b.vhost(name) != nil }

func (b *Broker) vhost(name string) *vhost {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.vhosts[name]
}

// vhostsNamed returns the one of that name, if any, or for "" all, in order.
func (b *Broker) vhostsNamed(name string) []*vhost {
	if name == "" {
		return b.allVHosts()
	}
	if v := b.vhost(name); v != nil {
		return []*vhost{v}
	}
	return nil
}

func (v *vhost) allExchanges() []*exchange {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.Collect(maps.Values(v.exchanges))
}

// allQueues includes those that clients cannot name.
func (v *vhost) allQueues() []*queue {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.allQueuesLocked()
}

func (v *vhost) allQueuesLocked() []*queue {
	queues := make([]*queue, 0, len(v.queues))
	for _, q := range v.queues {
		if queues = append(queues, q); q.stream != nil {
			queues = slices.AppendSeq(queues, maps.Values(q.stream.readers))
		}
	}
	for _, x := range v.exchanges {
		if x.delayed != nil {
			queues = append(queues, x.delayed)
		}
	}
	return queues
}

func (b *Broker) allVHosts() []*vhost {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.SortedFunc(maps.Values(b.vhosts), func(a, b *vhost) int { return cmp.Compare(a.name, b.name) })
}

func (v *vhost) stopTimers() {
	v.jobs.stop()
	v.memos.mu.Lock()
	defer v.memos.mu.Unlock()
	if v.memos.timer != nil {
		v.memos.timer.Stop()
	}
}

func (v *vhost) allSessions() []*Session {
	v.sessionsMu.Lock()
	defer v.sessionsMu.Unlock()
	return slices.Collect(maps.Keys(v.sessions))
}

func (v *vhost) ref(id store.ID) store.Ref { return store.Ref{VHost: v.id, ID: id} }

func (v *vhost) queueNamed(name string) resource    { return resource{"queue", name, v.name} }
func (v *vhost) exchangeNamed(name string) resource { return resource{"exchange", name, v.name} }
