package core

import (
	"cmp"
	"maps"
	"slices"
	"strings"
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
		for _, name := range v.exchangeNames() {
			if status, ok := v.exchangeStatus(name); ok {
				list = append(list, status)
			}
		}
	}
	return list
}

func (v *vhost) exchangeNames() []string {
	v.mu.RLock()
	names := slices.Collect(maps.Keys(v.exchanges))
	v.mu.RUnlock()
	slices.Sort(names)
	return names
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
		for _, name := range v.exchangeNames() {
			for _, spec := range v.bindingsFrom(name) {
				list = append(list, Binding{v.name, spec})
			}
		}
	}
	return list
}

// BindingsFrom lists those that start at an exchange. The caller must not change the list.
func (b *Broker) BindingsFrom(vhost, exchange string) []BindingSpec {
	if v := b.vhost(vhost); v != nil {
		return v.bindingsFrom(exchange)
	}
	return nil
}

func (v *vhost) bindingsFrom(exchange string) []BindingSpec {
	v.mu.RLock()
	x := v.exchanges[exchange]
	if x == nil || len(x.bindings) == 0 {
		v.mu.RUnlock()
		return nil
	}
	sorted := x.listing.get(func() func() []BindingSpec {
		bindings := slices.Collect(maps.Values(x.bindings))
		return func() []BindingSpec { return sortedSpecs(bindings) }
	})
	v.mu.RUnlock()
	return sorted()
}

// BindingsTo lists those that lead to an exchange.
func (b *Broker) BindingsTo(vhost, exchange string) []BindingSpec {
	if v := b.vhost(vhost); v != nil {
		if x := v.exchange(exchange); x != nil {
			return v.bindingsTo(destination{exchange: x})
		}
	}
	return nil
}

// Bindings lists those that lead to the queue, but not the default exchange's.
func (h Queue) Bindings() []BindingSpec { return h.q.vhost.bindingsTo(destination{queue: h.q}) }

func (v *vhost) bindingsTo(d destination) []BindingSpec {
	v.mu.RLock()
	bindings := slices.Collect(maps.Keys(*d.inbound()))
	v.mu.RUnlock()
	return sortedSpecs(bindings)
}

// sortedSpecs needs no lock: what it reads of a binding never changes.
func sortedSpecs(bindings []*binding) []BindingSpec {
	list := slices.Grow([]BindingSpec(nil), len(bindings))
	for _, b := range bindings {
		list = append(list, b.spec())
	}
	slices.SortFunc(list, compareBindings)
	return list
}

func compareBindings(a, b BindingSpec) int {
	if order := cmp.Or(strings.Compare(a.Source, b.Source), strings.Compare(a.Destination, b.Destination)); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Key, b.Key), slices.Compare(a.Args, b.Args))
}
