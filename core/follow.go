package core

import (
	"cmp"
	"slices"
	"sync"

	"github.com/warrenmq/warren/core/message"
)

// followPolicies has each exchange and queue take up the policy that now matches
// it. It holds no lock for long, so publishers go on meanwhile.
func (v *vhost) followPolicies(w *work, unlock func(*queue)) {
	// An object that exists cannot be refused, so it does without a policy that runs away on its name.
	var runaway error
	chooseAndLock := func(choose chooser, mu sync.Locker) *policy {
		p, err := v.matchAndLock(choose, mu)
		runaway = cmp.Or(runaway, err)
		return p
	}
	for _, x := range v.allExchanges() {
		if v.broker.stopping.Load() {
			return
		}
		x.follow(chooseAndLock(x.choose, &v.mu))
		v.mu.Unlock()
	}
	// A stream comes before its readers.
	for _, q := range v.allQueues() {
		switch {
		case v.broker.stopping.Load():
			return
		case q.source != nil:
			q.source.mu.Lock()
			q.mu.Lock()
			q.configure(q.source.settings.forReader(q.logged))
			q.source.mu.Unlock()
		default:
			q.follow(w, chooseAndLock(q.choose, &q.mu))
		}
		unlock(q)
	}
	if runaway != nil {
		v.broker.logger.Warn("a policy was passed over", "vhost", v.name, "reason", runaway)
	}
}

// chooser picks the policy of one queue or exchange, as policies.matching does.
type chooser func(*policies) (*policy, error)

// matchAndLock locks mu, also if it fails, and returns a choice that is current
// then. Patterns can be slow, so it tries them before.
func (v *vhost) matchAndLock(choose chooser, mu sync.Locker) (*policy, error) {
	for {
		list := v.policies.Load()
		p, err := choose(list)
		if mu.Lock(); v.policies.Load() == list {
			return p, err
		}
		mu.Unlock()
	}
}

func (x *exchange) choose(list *policies) (*policy, error) {
	if x.index == nil {
		return nil, nil
	}
	return list.matching(x.spec.Name, "exchanges")
}

// follow needs vhost.mu.
func (x *exchange) follow(p *policy) {
	if x.policy, x.alternate = p, x.declaredAlternate; p != nil {
		x.alternate = cmp.Or(x.alternate, p.alternate)
	}
}

var kindTargets = map[queueKind]string{classic: "classic_queues", quorum: "quorum_queues", streamQueue: "streams"}

func (q *queue) choose(list *policies) (*policy, error) {
	if q.relay != nil || q.replies {
		return nil, nil
	}
	return list.matching(q.spec.Name, "queues", kindTargets[q.declared.kind])
}

// follow needs the queue's lock, once others can reach it.
func (q *queue) follow(w *work, p *policy) {
	if q.deleted || p == q.policy {
		return
	}
	old, next := q.settings, q.declared
	if q.policy = p; p != nil {
		next = q.declared.under(p.args, q.spec.Args)
	}
	if next.expires != old.expires {
		q.usedAt = w.now() // or a queue that has long been idle would go at once
	}
	if q.lastSeq > 0 && (next.maxLength != old.maxLength || next.maxBytes != old.maxBytes) {
		q.adopted = 0
	}
	q.configure(next)
}

// limitArgs are those for which the lower of a policy's and a queue's own value wins.
var limitArgs = []string{"x-max-length", "x-max-length-bytes", "x-message-ttl", "x-expires", "x-delivery-limit", "x-max-age", timeoutArg}

// under returns the settings with a policy's added. A queue's own arguments win.
func (s *settings) under(policy, own message.Table) *settings {
	merged := *s
	if _, given := own.Get("x-delivery-limit"); !given {
		merged.deliveryLimit = unset
	}
	for field, value := range policy.All() {
		name := string(field)
		ownValue, given := own.Get(name)
		if arg := queueArgs[name]; arg.appliesTo(s.kind) && (!given || slices.Contains(limitArgs, name) && limitOf(name, value) < limitOf(name, ownValue)) {
			_ = arg.read(&merged, value) // checked when the policy was made
		}
	}
	merged.complete(policy, own)
	return &merged
}

// limitOf orders the values of one of limitArgs, with "no limit" last.
func limitOf(name string, v message.Value) int64 {
	n, ok := decimal(v)
	if !ok {
		n, _ = age(v)
	}
	if n < 0 || n == 0 && name == timeoutArg {
		return never
	}
	return n
}
