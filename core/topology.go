package core

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"
)

// ExchangeStatus is an exchange at one moment.
type ExchangeStatus struct {
	ExchangeSpec
	VHost, Policy string
	Alternate     *string // by argument or policy
	Delayed       int     // messages that wait in it
	Traffic       Traffic
}

// Exchanges lists those of one vhost or, for "", of all. The default one is named "".
func (b *Broker) Exchanges(vhost string) (list []ExchangeStatus) {
	for _, v := range b.vhostsNamed(vhost) {
		v.mu.RLock()
		names := slices.Collect(maps.Keys(v.exchanges))
		v.mu.RUnlock()
		slices.Sort(names)
		for _, name := range names {
			if status, ok := v.exchangeStatus(name); ok {
				list = append(list, status)
			}
		}
	}
	return list
}

// Exchange describes one exchange.
func (b *Broker) Exchange(vhost, name string) (ExchangeStatus, bool) {
	if v := b.vhost(vhost); v != nil {
		return v.exchangeStatus(name)
	}
	return ExchangeStatus{}, false
}

func (v *vhost) exchangeStatus(name string) (ExchangeStatus, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	x := v.exchanges[name]
	if x == nil {
		return ExchangeStatus{}, false
	}
	s := ExchangeStatus{ExchangeSpec: x.spec, VHost: v.name, Alternate: x.alternate, Traffic: x.meter.traffic(time.Now().UnixMilli())}
	if x.policy != nil {
		s.Policy = x.policy.Name
	}
	if x.delayed != nil {
		s.Delayed = Queue{x.delayed}.Depth().Delayed
	}
	return s, true
}

// Binding is a binding and its vhost.
type Binding struct {
	VHost string
	BindingSpec
}

// Bindings lists those of one vhost or, for "", of all, but not the default exchange's.
func (b *Broker) Bindings(vhost string) (list []Binding) {
	for _, v := range b.vhostsNamed(vhost) {
		for _, spec := range v.listBindings(v.allBindings) {
			list = append(list, Binding{v.name, spec})
		}
	}
	return list
}

func (v *vhost) allBindings(yield func(*binding) bool) {
	for _, x := range v.exchanges {
		for _, b := range x.bindings {
			if !yield(b) {
				return
			}
		}
	}
}

// BindingsFrom lists those that start at an exchange.
func (b *Broker) BindingsFrom(vhost, exchangeName string) []BindingSpec {
	return b.exchangeBindings(vhost, exchangeName, func(x *exchange) iter.Seq[*binding] { return maps.Values(x.bindings) })
}

// BindingsTo lists those that lead to an exchange.
func (b *Broker) BindingsTo(vhost, exchangeName string) []BindingSpec {
	return b.exchangeBindings(vhost, exchangeName, func(x *exchange) iter.Seq[*binding] { return x.inbound.all })
}

func (b *Broker) exchangeBindings(vhost, name string, of func(*exchange) iter.Seq[*binding]) []BindingSpec {
	v := b.vhost(vhost)
	if v == nil {
		return nil
	}
	return v.listBindings(func(yield func(*binding) bool) {
		if x := v.exchanges[name]; x != nil {
			of(x)(yield)
		}
	})
}

// Bindings lists those that lead to the queue, but not the default exchange's.
func (h Queue) Bindings() []BindingSpec { return h.q.vhost.listBindings(h.q.inbound.all) }

func (set *bindingSet) all(yield func(*binding) bool) { maps.Keys(*set)(yield) }

// listBindings runs the iterator under vhost.mu, and sorts without it.
func (v *vhost) listBindings(bindings iter.Seq[*binding]) (list []BindingSpec) {
	v.mu.RLock()
	for b := range bindings {
		list = append(list, b.spec())
	}
	v.mu.RUnlock()
	slices.SortFunc(list, compareBindings)
	return list
}

func compareBindings(a, b BindingSpec) int {
	if order := cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Destination, b.Destination)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Key, b.Key), slices.Compare(a.Args, b.Args))
}
