package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/route"
)

// ImportOptions say how definitions are taken.
type ImportOptions struct {
	// By is a user who gets all permissions in the vhosts that are new.
	By     string
	DryRun bool
	// Partial skips the faulty entries, and with them those that need one.
	Partial bool
}

// EntryError says which entry of some definitions is at fault.
type EntryError struct {
	Entry string
	Err   error
}

func (e *EntryError) Error() string { return e.Entry + ": " + e.Err.Error() }
func (e *EntryError) Unwrap() error { return e.Err }

var errDryRun = errors.New("dry run")

// Import adds definitions in one step, and removes nothing. Users, permissions and
// policies are replaced; an exchange or queue that exists must be the same. Unless
// it is partial, a faulty entry changes nothing, and the error is an *EntryError.
// Clients go on meanwhile, but wait to add or delete anything in the vhosts that it fills.
func (b *Broker) Import(d Definitions, o ImportOptions) (skipped []*EntryError, err error) {
	if !o.DryRun {
		d.Users = b.withHashes(d.Users, d.Passwords)
	}
	err = b.change(func(p *plan) error {
		in := importer{
			plan: p, options: o, limited: map[string]bool{}, exchanges: map[resource]*exchange{}, queues: map[resource]*queue{},
			bindings: map[plannedBinding]bool{}, fillings: map[*vhost]*filling{},
		}
		in.all(d)
		if in.failed() {
			return in.faults[0]
		}
		if skipped = in.faults; o.DryRun {
			return errDryRun
		}
		for v, f := range in.fillings {
			f.schedule(p, v)
		}
		return nil
	})
	if errors.Is(err, errDryRun) {
		err = nil
	}
	return skipped, err
}

// withHashes keeps the hash of a user who has that password already, so that its
// tokens outlive a start that loads the same file again.
func (b *Broker) withHashes(users []UserSpec, passwords map[string]string) []UserSpec {
	users = slices.Clone(users)
	for i, u := range users {
		password := passwords[u.Name]
		if password == "" {
			continue
		}
		if old, _ := b.User(u.Name); old.Hash.Algorithm == auth.PBKDF2SHA256 && b.verifier.Check(old.Hash, password) == nil {
			users[i].Hash = old.Hash
		} else {
			users[i].Hash = auth.HashPassword(password)
		}
	}
	return users
}

type importer struct {
	*plan
	options ImportOptions
	faults  []*EntryError
	// limited are the vhosts whose limits come with their queues. Those may be more
	// than the limit, as lowering it deletes none.
	limited map[string]bool

	// What it adds.
	exchanges map[resource]*exchange
	queues    map[resource]*queue
	bindings  map[plannedBinding]bool
	fillings  map[*vhost]*filling // of the vhosts that it has entered
}

type plannedBinding struct {
	source *exchange
	bindingKey
}

func (in *importer) note(err error, format string, names ...any) {
	if err != nil {
		in.faults = append(in.faults, &EntryError{fmt.Sprintf(format, names...), err})
	}
}

func (in *importer) all(d Definitions) {
	if d.ClusterName != "" {
		in.note(in.setClusterName(d.ClusterName), "cluster name")
	}
	for _, u := range d.Users {
		in.note(in.defineUser(u), "user '%s'", u.Name)
	}
	for _, spec := range d.VHosts {
		if v := in.broker.vhosts[spec.Name]; v != nil {
			spec.Tracing = v.status.Load().Tracing
		}
		in.note(in.defineVHost(spec, in.options.By), "vhost '%s'", spec.Name)
	}
	for _, l := range d.Limits {
		in.limited[l.VHost] = true
		in.note(in.setLimits(l.VHost, func(limits *Limits) { *limits = l.Limits }), "limits of vhost '%s'", l.VHost)
	}
	for _, g := range d.Grants {
		in.note(in.setPermissions(g), "permissions of user '%s' in vhost '%s'", g.User, g.VHost)
	}
	for _, g := range d.TopicGrants {
		in.note(in.setTopicPermissions(g), "topic permissions of user '%s' for exchange '%s' in vhost '%s'", g.User, g.Exchange, g.VHost)
	}
	for _, p := range d.Policies {
		in.note(in.setPolicy(p), "policy '%s' in vhost '%s'", p.Name, p.VHost)
	}
	for _, x := range d.Exchanges {
		if in.note(in.exchange(x), "exchange '%s' in vhost '%s'", x.Name, x.VHost); in.failed() {
			return
		}
	}
	for _, q := range d.Queues {
		if in.note(in.queue(q), "queue '%s' in vhost '%s'", q.Name, q.VHost); in.failed() {
			return
		}
	}
	for _, b := range d.Bindings {
		in.note(in.binding(b), "binding from '%s' to '%s' with key '%s' in vhost '%s'", b.Source, b.Destination, b.Key, b.VHost)
	}
}

func (in *importer) failed() bool { return len(in.faults) > 0 && !in.options.Partial }

// enter freezes a vhost. It comes after all policies are planned.
func (in *importer) enter(name string) (*vhost, error) {
	v, err := in.vhost(name)
	if err == nil && in.fillings[v] == nil {
		in.freeze(v)
		in.fillings[v] = &filling{policies: v.policies.Load().with(in.policies[v])}
	}
	return v, err
}

func (in *importer) findExchange(v *vhost, r resource) *exchange {
	return cmp.Or(in.exchanges[r], v.exchange(r.name))
}

func (in *importer) findQueue(v *vhost, r resource) *queue {
	return cmp.Or(in.queues[r], v.queue(r.name))
}

func (in *importer) exchange(d ExchangeDefinition) error {
	v, err := in.enter(d.VHost)
	if d.Name = cleanName(d.Name); err != nil || d.Name == "" {
		return err
	}
	r := v.exchangeNamed(d.Name)
	if existing := in.findExchange(v, r); existing != nil {
		return existing.spec.equivalent(r, d.ExchangeSpec)
	}
	d.Args = slices.Clone(d.Args)
	x, err := v.newExchange(in.broker.newID(), d.ExchangeSpec)
	if err := firstError(err, checkNewName("exchange", d.Name)); err != nil {
		return err
	}
	f := in.fillings[v]
	p, err := x.choose(f.policies)
	if err != nil {
		return err
	}
	x.begin(in.work, p)
	in.exchanges[r], f.exchanges, in.marks = x, append(f.exchanges, x), append(in.marks, &x.defined)
	return nil
}

func (in *importer) queue(d QueueDefinition) error {
	v, err := in.enter(d.VHost)
	if err != nil {
		return err
	}
	d.Name = cleanName(d.Name)
	r := v.queueNamed(d.Name)
	if d.Exclusive {
		return refuse(ErrPrecondition, "an exclusive queue belongs to a connection")
	}
	status, existing := in.status(v), in.findQueue(v, r)
	d.Args = slices.Clone(withType(status.DefaultQueueType, d.QueueSpec, true, existing))
	s, err := parseSettings(r, d.Args)
	if err != nil {
		return err
	}
	if existing != nil {
		return existing.equivalent(nil, d.QueueSpec)
	}
	// A name that a broker made up may be exported, so it must import.
	named := !isMadeUp(d.Name) || s.kind != classic
	f := in.fillings[v]
	if !in.limited[v.name] {
		v.mu.RLock()
		err = status.checkQueueLimit(r, v.queueCount()+len(f.queues))
		v.mu.RUnlock()
	}
	if err := firstError(checkName("queue", d.Name), checkNewQueue(r, d.QueueSpec, s, named), err); err != nil {
		return err
	}
	q := v.newQueue(in.broker.newID(), d.QueueSpec, s)
	p, err := q.choose(f.policies)
	if err != nil {
		return err
	}
	q.begin(in.work, p)
	in.queues[r], f.queues, in.marks = q, append(f.queues, q), append(in.marks, &q.defined)
	in.afterwards(func(w *work) { // for the timer of x-expires
		q.mu.Lock()
		w.unlock(q)
	})
	return nil
}

func (in *importer) binding(d Binding) error {
	v, err := in.enter(d.VHost)
	if err != nil || d.Source == "" && !d.ToExchange && d.Key == d.Destination { // every queue has that one
		return err
	}
	source, target, err := v.ends(d.BindingSpec)
	if err != nil {
		return err
	}
	x, to := in.findExchange(v, source), destination{}
	if d.ToExchange {
		to.exchange = in.findExchange(v, target)
	} else {
		to.queue = in.findQueue(v, target)
	}
	switch {
	case x == nil:
		return source.missing()
	case to == destination{}:
		return target.missing()
	case to.queue != nil && (to.queue.owner != nil || to.queue.replies):
		return locked(to.queue)
	}
	b := newBinding(x, to, d.Key, d.Args)
	if err := b.check(); err != nil {
		return err
	}
	// Bindings do not change while the vhost is frozen.
	if key := (plannedBinding{x, b.key()}); !in.bindings[key] && x.bindings[key.bindingKey] == nil {
		b.record(in.work)
		in.bindings[key], in.marks = true, append(in.marks, &b.defined)
		if f := in.fillings[v]; in.exchanges[source] != nil {
			f.fromNew = append(f.fromNew, b)
		} else {
			f.fromOld = append(f.fromOld, b)
		}
	}
	return nil
}

// check says whether its source's index would take b.
func (b *binding) check() error {
	trial := newBinding(&exchange{spec: b.source.spec}, b.Target, b.Key, b.Args)
	trial.source.index, _ = route.New[destination](b.source.matching, b.source.spec.Args) // the source has one like it
	return trial.addToIndex()
}
