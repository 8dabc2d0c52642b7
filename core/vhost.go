package core

import (
	"maps"
	"slices"
	"sync"

	"github.com/warrenmq/warren/core/store"
)

// DefaultVHost is the vhost that a new broker has.
const DefaultVHost = "/"

// vhost is a name space of exchanges and queues. No operation crosses two.
type vhost struct {
	broker *Broker
	id     store.ID
	name   string

	// mu guards the topology: these maps, bindings and exclusive ownership.
	mu        sync.RWMutex
	exchanges map[string]*exchange
	queues    map[string]*queue
	webhooks  map[string]Webhook

	jobs  jobs
	memos memos

	sessionsMu sync.Mutex
	sessions   map[*Session]struct{}
}

var builtinExchanges = []ExchangeSpec{
	{Name: "amq.direct", Kind: "direct", Durable: true},
	{Name: "amq.fanout", Kind: "fanout", Durable: true},
	{Name: "amq.topic", Kind: "topic", Durable: true},
	{Name: "amq.headers", Kind: "headers", Durable: true},
	{Name: "amq.match", Kind: "headers", Durable: true},
}

// PutVHost creates a vhost if there is none of that name. Nobody may use it
// until SetPermissions says so.
func (b *Broker) PutVHost(name string) error {
	if err := checkName("vhost", name); err != nil {
		return err
	}
	return b.change(func(w *work) error {
		b.putVHost(w, name)
		return nil
	})
}

func (b *Broker) putVHost(w *work, name string) *vhost {
	v := b.vhosts[name]
	if v == nil {
		v = b.addVHost(b.newID(), name)
		w.records.Define(v.definition())
		v.addBuiltins(w)
	}
	return v
}

func (b *Broker) addVHost(id store.ID, name string) *vhost {
	v := &vhost{
		broker:    b,
		id:        id,
		name:      name,
		exchanges: map[string]*exchange{"": {}},
		queues:    make(map[string]*queue),
		webhooks:  make(map[string]Webhook),
		sessions:  make(map[*Session]struct{}),
	}
	v.jobs.init(v)
	b.vhosts[name] = v
	return v
}

func (v *vhost) addBuiltins(w *work) {
	for _, spec := range builtinExchanges {
		if v.exchanges[spec.Name] == nil {
			x, err := v.addExchange(v.broker.newID(), spec)
			if err != nil {
				panic(err)
			}
			w.records.Define(x.definition())
		}
	}
}

func (b *Broker) allVHosts() []*vhost {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.Collect(maps.Values(b.vhosts))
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
