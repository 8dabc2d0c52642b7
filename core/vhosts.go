package core

import (
	"slices"

	"github.com/warrenmq/warren/core/message"
)

// VHostSpec describes a vhost.
type VHostSpec struct {
	Name        string   `json:"-"`
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	// DefaultQueueType is given to queues that name no type and can have it.
	DefaultQueueType string `json:"default_queue_type,omitempty"`
	// Tracing copies what is published and delivered to amq.rabbitmq.trace.
	Tracing bool `json:"tracing,omitempty"`
}

// Limits bound what clients can open in a vhost. Nil is no limit.
type Limits struct {
	MaxConnections *int `json:"max_connections,omitempty"`
	MaxQueues      *int `json:"max_queues,omitempty"`
}

// VHostStatus is all that an operator has said about a vhost.
type VHostStatus struct {
	VHostSpec
	Limits Limits `json:"limits"`
}

// VHosts lists them by name.
func (b *Broker) VHosts() (list []VHostStatus) {
	for _, v := range b.allVHosts() {
		list = append(list, *v.status.Load())
	}
	return list
}

// VHost describes one vhost.
func (b *Broker) VHost(name string) (VHostStatus, bool) {
	if v := b.vhost(name); v != nil {
		return *v.status.Load(), true
	}
	return VHostStatus{}, false
}

// PutVHost creates a vhost if there is none of that name. Nobody may use it
// until SetPermissions says so.
func (b *Broker) PutVHost(name string) error {
	return b.change(func(p *plan) error { return p.ensureVHost(name) })
}

func (p *plan) ensureVHost(name string) error {
	if _, err := p.vhost(name); err == nil {
		return nil
	}
	if err := checkTextName("vhost", name); err != nil {
		return err
	}
	v := p.broker.newVHost(p.broker.newID(), name)
	builtins := v.addBuiltins()
	p.vhosts[name] = v
	p.step(func(w *work) {
		p.broker.vhosts[name] = v
		w.records.Define(v.definition())
		for _, x := range builtins {
			w.records.Define(x.definition())
		}
	})
	return nil
}

// DefineVHost creates a vhost or describes it anew. If it is new, creator, unless
// empty, gets all permissions in it.
func (b *Broker) DefineVHost(spec VHostSpec, creator string) error {
	return b.change(func(p *plan) error { return p.defineVHost(spec, creator) })
}

func (p *plan) defineVHost(spec VHostSpec, creator string) error {
	if spec.DefaultQueueType != "" {
		if _, err := word(message.String(spec.DefaultQueueType), classic, quorum, streamQueue); err != nil {
			return refuse(ErrPrecondition, "invalid default queue type: %v", err)
		}
	}
	_, missing := p.vhost(spec.Name)
	if err := p.ensureVHost(spec.Name); err != nil {
		return err
	}
	if _, err := p.user(creator); missing != nil && err == nil {
		if err := p.setPermissions(Grant{creator, spec.Name, allPermissions}); err != nil {
			return err
		}
	}
	spec.Tags = slices.Clone(spec.Tags)
	return p.amend(spec.Name, func(s *VHostStatus) { s.VHostSpec = spec })
}

func (p *plan) amend(vhost string, change func(*VHostStatus)) error {
	v, err := p.vhost(vhost)
	if err != nil {
		return err
	}
	status := *p.status(v)
	change(&status)
	p.statuses[v] = &status
	p.step(func(w *work) {
		v.status.Store(&status)
		v.tracer.retune(v)
		w.records.Define(v.definition())
	})
	return nil
}

// SetLimits changes a vhost's limits. A negative one is none. What is open stays so.
func (b *Broker) SetLimits(vhost string, change func(*Limits)) error {
	return b.change(func(p *plan) error { return p.setLimits(vhost, change) })
}

func (p *plan) setLimits(vhost string, change func(*Limits)) error {
	return p.amend(vhost, func(s *VHostStatus) {
		change(&s.Limits)
		for _, limit := range []**int{&s.Limits.MaxConnections, &s.Limits.MaxQueues} {
			if *limit != nil && **limit < 0 {
				*limit = nil
			}
		}
	})
}

// DeleteVHost removes a vhost with all that is in it, and closes its connections.
func (b *Broker) DeleteVHost(name string) error {
	return b.change(func(p *plan) error {
		v, err := p.vhost(name)
		if err != nil {
			return err
		}
		p.freeze(v)
		p.step(v.detach)
		p.edit(v, v.demolish)
		p.afterwards(func(w *work) {
			v.evict(w, "vhost '"+name+"' is deleted", func(*Connection) bool { return true })
			v.stopTimers()
			v.jobs.abandon()
			v.abandonMemos()
			v.tracer.end()
		})
		return nil
	})
}

// detach takes a vhost out of the broker. One record drops all that was stored,
// and what its queues log until they are closed is ignored. It needs Broker.mu.
func (v *vhost) detach(w *work) {
	b := v.broker
	delete(b.vhosts, v.name)
	for _, u := range b.users {
		if g := u.grants[v]; g != nil {
			g.rules.Store(nil)
			delete(u.grants, v)
		}
	}
	w.records.Drop(v.ref(v.id))

	v.mu.RLock()
	defer v.mu.RUnlock()
	last := v.historyLocked(w.now())
	last.QueuesDeleted += uint64(v.queueCount())
	last.Closed, last.ChannelsClosed, last.Traffic.Rate = last.Opened, last.ChannelsOpened, Traffic{}.Rate
	b.departed.addHistory(&last)
}

// demolish empties a detached vhost. It needs vhost.mu.
func (v *vhost) demolish(w *work) {
	for _, q := range v.allQueuesLocked() {
		q.mu.Lock()
		q.close(w)
	}
	for _, x := range v.exchanges {
		x.strikeOff()
	}
	for name := range v.webhooks {
		v.removeWebhook(name)
	}
	v.deleted += uint64(v.queueCount())
	v.queues, v.exchanges, v.replyQueues, v.demolished = map[string]*queue{}, map[string]*exchange{}, 0, true
	v.listing.forget()
	w.commit()
}

// ClusterName returns what SetClusterName was given, or "".
func (b *Broker) ClusterName() string {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.record.ClusterName
}

// SetClusterName names the installation for its operators.
func (b *Broker) SetClusterName(name string) error {
	return b.change(func(p *plan) error { return p.setClusterName(name) })
}

func (p *plan) setClusterName(name string) error {
	err := checkTextName("cluster", name)
	if err == nil {
		p.step(func(w *work) {
			p.broker.record.ClusterName = name
			p.broker.storeRecord(w)
		})
	}
	return err
}
