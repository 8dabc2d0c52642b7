package core

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

// Policy gives settings to the queues and exchanges whose names match. Of those
// that match, only the one of highest priority applies.
type Policy struct {
	VHost, Name, Pattern string
	ApplyTo              string // "all" by default
	Priority             int
	// Definition holds queue arguments without their "x-", and alternate-exchange.
	Definition message.Table
}

// policy is never modified once a vhost has it.
type policy struct {
	Policy
	id        store.ID
	pattern   auth.Pattern
	args      message.Table // as a queue would be declared with them
	alternate *string
}

// policies are in the order in which they are tried.
type policies []*policy

var policyTargets = []string{"all", "queues", "exchanges", "classic_queues", "quorum_queues", "streams"}

// idleKeys tune RabbitMQ's storage and placement. They are accepted, and do nothing.
var idleKeys = []string{
	"queue-mode", "queue-version", "queue-master-locator", "queue-leader-locator", "target-group-size",
	"max-in-memory-length", "max-in-memory-bytes", "stream-filter-size-bytes",
	"quorum-initial-group-size", "initial-cluster-size", "stream-max-segment-size-bytes",
}

// IsPolicyKey reports whether a policy's definition may have this key.
func IsPolicyKey(key string) bool {
	_, known := queueArgs["x-"+key]
	fixed := key == "queue-type" || key == "max-priority" // they decide how messages are kept
	return known && !fixed || key == alternateArg || slices.Contains(idleKeys, key)
}

// PolicyKeys lists the keys that have an effect.
func PolicyKeys() []string {
	keys := []string{alternateArg}
	for name := range queueArgs {
		if key := strings.TrimPrefix(name, "x-"); IsPolicyKey(key) && !slices.Contains(idleKeys, key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// maxPolicySteps bounds a pattern, which each declaration tries.
const maxPolicySteps = 16 << 10

func newPolicy(spec Policy) (*policy, error) {
	spec.ApplyTo, spec.Definition = cmp.Or(spec.ApplyTo, "all"), slices.Clone(spec.Definition)
	p, r := &policy{Policy: spec}, resource{"policy", spec.Name, spec.VHost}
	err := checkTextName("policy", spec.Name)
	if err != nil {
		return nil, err
	}
	if _, err := word(message.String(spec.ApplyTo), policyTargets...); err != nil {
		return nil, r.invalid("apply-to", err)
	}
	if p.pattern, err = auth.CompileWithin(spec.Pattern, maxPolicySteps); err != nil {
		return nil, r.invalid("pattern", err)
	}
	if len(spec.Definition) == 0 {
		return nil, r.invalid("definition", errors.New("it has no key"))
	}
	trial := defaultSettings
	for field, value := range spec.Definition.All() {
		key := string(field)
		switch arg, isArg := queueArgs["x-"+key]; {
		case !IsPolicyKey(key):
			err = errors.New("it is not a key that a policy can have")
		case key == alternateArg:
			p.alternate, err = optionalName(value)
		case isArg:
			p.args, err = p.args.Append("x-"+key, value), arg.read(&trial, value)
		}
		if err != nil {
			return nil, r.invalid(brief(key), err)
		}
	}
	if name, err := trial.retry.check(); err != nil {
		return nil, r.invalid(strings.TrimPrefix(name, "x-"), err)
	}
	return p, nil
}

// SetPolicy creates or replaces a policy. When it returns, running queues follow it.
func (b *Broker) SetPolicy(spec Policy) error {
	if v := b.vhost(spec.VHost); v != nil {
		if err := v.tryPolicy(spec); err != nil {
			return err
		}
	}
	return b.change(func(p *plan) error { return p.setPolicy(spec) })
}

// tryPolicy refuses a policy whose pattern runs away on a name that is in use.
func (v *vhost) tryPolicy(spec Policy) error {
	p, err := newPolicy(spec)
	if err != nil {
		return err
	}
	alone := &policies{p}
	for _, x := range v.allExchanges() {
		if _, err := x.choose(alone); err != nil {
			return err
		}
	}
	for _, q := range v.allQueues() {
		if _, err := q.choose(alone); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) setPolicy(spec Policy) error {
	v, err := p.vhost(spec.VHost)
	if err != nil {
		return err
	}
	next, err := newPolicy(spec)
	if err != nil {
		return err
	}
	if p.policies[v] == nil {
		// In one step, or a queue could follow one whose better is still to come.
		p.policies[v], p.refit[v] = make(map[string]*policy), true
		p.step(func(w *work) { v.definePolicies(w, p.policies[v]) })
	}
	p.policies[v][spec.Name] = next
	return nil
}

// definePolicies needs Broker.mu.
func (v *vhost) definePolicies(w *work, byName map[string]*policy) {
	for _, old := range *v.policies.Load() {
		if next := byName[old.Name]; next != nil {
			next.id = old.id
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		next := byName[name]
		if next.id == 0 {
			next.id = v.broker.newID()
		}
		w.records.Define(next.definition(v))
	}
	v.policies.Store(v.policies.Load().with(byName))
}

// DeletePolicy removes a policy. Its queues go to the next that matches, if any.
func (b *Broker) DeletePolicy(vhost, name string) error {
	return b.change(func(p *plan) error {
		v, err := p.vhost(vhost)
		if err != nil {
			return err
		}
		list := *v.policies.Load()
		i := slices.IndexFunc(list, func(p *policy) bool { return p.Name == name })
		if i < 0 {
			return resource{"policy", name, vhost}.missing()
		}
		p.step(func(w *work) {
			v.policies.Store(new(slices.Concat(list[:i], list[i+1:])))
			w.records.Drop(v.ref(list[i].id))
		})
		p.refit[v] = true
		return nil
	})
}

// Policies lists those of one vhost or, for "", of all.
func (b *Broker) Policies(vhost string) (list []Policy) {
	for _, v := range b.vhostsNamed(vhost) {
		from := len(list)
		for _, p := range *v.policies.Load() {
			list = append(list, p.Policy)
		}
		slices.SortFunc(list[from:], func(a, b Policy) int { return cmp.Compare(a.Name, b.Name) })
	}
	return list
}

func (v *vhost) setPolicies(list policies) { v.policies.Store(list.with(nil)) }

// with returns a list, in order, in which some policies are added or replaced.
func (list *policies) with(byName map[string]*policy) *policies {
	next := slices.DeleteFunc(slices.Clone(*list), func(p *policy) bool { return byName[p.Name] != nil })
	next = slices.AppendSeq(next, maps.Values(byName))
	slices.SortFunc(next, func(a, b *policy) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	return &next
}

// matching returns the policy for a name, if any. targets are the values of ApplyTo,
// besides "all", that cover the object. The error names a policy that was passed over
// because its pattern ran away.
func (list *policies) matching(name string, targets ...string) (_ *policy, runaway error) {
	for _, p := range *list {
		if p.ApplyTo != "all" && !slices.Contains(targets, p.ApplyTo) {
			continue
		}
		if matched, err := p.pattern.Try(name); matched {
			return p, runaway
		} else if err != nil {
			runaway = refuse(ErrPrecondition, "cannot try policy '%s' on '%s': %v", brief(p.Name), brief(name), err)
		}
	}
	return nil, runaway
}
