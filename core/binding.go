package core

import (
	"slices"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/route"
	"github.com/warrenmq/warren/core/store"
	"github.com/warrenmq/warren/core/store/journal"
)

// BindingSpec describes a binding from an exchange to a queue or another exchange.
type BindingSpec struct {
	Source      string
	Destination string
	ToExchange  bool
	Key         string
	Args        message.Table
}

// destination is a queue or an exchange.
type destination struct {
	queue    *queue
	exchange *exchange
}

func (d destination) inbound() *bindingSet {
	if d.queue != nil {
		return &d.queue.inbound
	}
	return &d.exchange.inbound
}

// stored returns the destination's id, and whether it is in the log.
func (d destination) stored() (store.ID, bool) {
	if d.queue != nil {
		return d.queue.ref.ID, d.queue.logged
	}
	return d.exchange.ref.ID, d.exchange.spec.Durable
}

// name is a letter for the kind, and then the name. Consistent hashing places by it.
func (d destination) name() string {
	if d.queue != nil {
		return "q" + d.queue.spec.Name
	}
	return "e" + d.exchange.spec.Name
}

// binding is guarded by vhost.mu.
type binding struct {
	route.Binding[destination]
	source  *exchange
	id      store.ID // 0 unless it is in the log
	defined journal.Mark
}

type bindingKey struct {
	destination
	key, args string
}

func (b *binding) key() bindingKey { return bindingKey{b.Target, b.Key, b.Args.Canonical()} }

// bindingSet holds the bindings that lead to one destination.
type bindingSet map[*binding]struct{}

// has reports whether d has not been deleted. It needs vhost.mu.
func (v *vhost) has(d destination) bool {
	if d.queue != nil {
		return v.queues[d.queue.spec.Name] == d.queue
	}
	return v.exchanges[d.exchange.spec.Name] == d.exchange
}

func newBinding(source *exchange, d destination, key string, args message.Table) *binding {
	return &binding{source: source, Binding: route.Binding[destination]{Key: key, Args: slices.Clone(args), Target: d, Name: d.name()}}
}

func (b *binding) addToIndex() error {
	if err := b.source.index.Add(&b.Binding); err != nil {
		return refuse(ErrPrecondition, "invalid binding from exchange '%s': %v", b.source.spec.Name, err)
	}
	return nil
}

func (b *binding) add() error {
	if err := b.addToIndex(); err != nil {
		return err
	}
	if b.source.bindings == nil {
		b.source.bindings = make(map[bindingKey]*binding)
	}
	b.source.bindings[b.key()] = b
	b.source.listing.forget()
	b.source.census.used.Add(b.footprint())
	inbound := b.Target.inbound()
	if *inbound == nil {
		*inbound = make(bindingSet)
	}
	(*inbound)[b] = struct{}{}
	return nil
}

// remove reports whether the source should now delete itself.
func (b *binding) remove() (sourceUnused bool) {
	b.source.index.Remove(&b.Binding)
	b.unlink()
	return b.source.spec.AutoDelete && len(b.source.bindings) == 0
}

// unlink is all that has to be done of a removal if the source is deleted.
func (b *binding) unlink() {
	b.source.census.used.Add(-b.footprint())
	b.source.listing.forget()
	delete(b.source.bindings, b.key())
	delete(*b.Target.inbound(), b)
}

// ends names the two ends of a binding, if it is of a form that can exist.
func (v *vhost) ends(spec BindingSpec) (source, target resource, err error) {
	source, target = v.exchangeNamed(cleanName(spec.Source)), v.queueNamed(cleanName(spec.Destination))
	if spec.ToExchange {
		target = v.exchangeNamed(target.name)
	}
	switch {
	case source.name == "" || spec.ToExchange && target.name == "":
		err = errDefaultExchange
	case len(spec.Key) > message.MaxShortString:
		err = refuse(ErrPrecondition, "a binding key can have %d bytes, not %d", message.MaxShortString, len(spec.Key))
	}
	return source, target, err
}

// resolve returns the binding that spec describes, not yet added. No lock may be
// held, as permissions can be slow.
func (c *Connection) resolve(spec BindingSpec, check accessCheck) (*binding, error) {
	v := c.vhost
	source, target, err := v.ends(spec)
	if err != nil {
		return nil, err
	}
	if err := firstError(check(auth.Write, target), check(auth.Read, source)); err != nil {
		return nil, err
	}
	x := v.exchange(source.name)
	if x == nil {
		return nil, source.missing()
	}
	if err := c.checkTopic(auth.Read, x, []byte(spec.Key)); err != nil {
		return nil, err
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	var d destination
	if !spec.ToExchange {
		d.queue, err = c.findQueue(target.name)
	} else if d.exchange = v.exchanges[target.name]; d.exchange == nil {
		err = target.missing()
	}
	if err != nil {
		return nil, err
	}
	return newBinding(x, d, spec.Key, spec.Args), nil
}

// Bind adds a binding, unless an equal one exists.
func (s *Session) Bind(spec BindingSpec) error { return s.conn.bind(s.sync(), spec, s.conn.check) }

func (c *Connection) bind(w *work, spec BindingSpec, check accessCheck) error {
	b, err := c.resolve(spec, check)
	if err != nil {
		return err
	}
	v, key := c.vhost, b.key()
	exists := func() bool {
		existing := b.source.bindings[key]
		if existing != nil {
			w.mark = max(w.mark, existing.defined)
		}
		return existing != nil
	}
	v.mu.RLock()
	done := exists() // and then it need not wait for an import
	if v.mu.RUnlock(); done {
		return nil
	}

	editLock{v}.Lock()
	defer v.endEdit(w)
	switch source, target, _ := v.ends(spec); { // resolve has checked them
	case !v.has(destination{exchange: b.source}):
		return source.missing()
	case !v.has(b.Target):
		return target.missing()
	case exists():
		return nil
	}
	if err := v.topology().checkRoom(); err != nil {
		return err
	}
	if err := b.add(); err != nil {
		return err
	}
	if b.record(w); b.id != 0 {
		b.defined = w.commit()
	}
	return nil
}

// record logs a new binding, if both of its ends are in the log.
func (b *binding) record(w *work) {
	if _, stored := b.Target.stored(); stored && b.source.spec.Durable {
		b.id = w.broker.newID()
		w.records.Define(b.definition())
	}
}

func (b *binding) spec() BindingSpec {
	return BindingSpec{b.source.spec.Name, b.Name[1:], b.Target.exchange != nil, b.Key, b.Args}
}

// Unbind removes a binding, if it exists.
func (s *Session) Unbind(spec BindingSpec) error {
	w, v := s.sync(), s.conn.vhost
	b, err := s.conn.resolve(spec, s.conn.check)
	if err != nil {
		return unlessMissing(err)
	}
	editLock{v}.Lock()
	defer v.endEdit(w)
	if b = b.source.bindings[b.key()]; b == nil || v.demolished {
		return nil
	}
	if b.id != 0 {
		w.records.Drop(v.ref(b.id))
	}
	if b.remove() && v.dropExchange(w, b.source) {
		v.sweep(w, destination{exchange: b.source})
	}
	return nil
}
