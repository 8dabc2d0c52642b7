package core

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/core/message"
)

// followPolicies has each exchange and queue take up the policy that now matches
// it. It holds no lock for long, so publishers go on meanwhile.
func (v *vhost) followPolicies(w *work, unlock func(*queue)) {
	v.mu.Lock()
	for _, x := range v.exchanges {
		x.follow(v)
	}
	v.mu.Unlock()
	// A stream comes before its readers.
	for _, q := range v.allQueues() {
		if q.source != nil {
			q.source.mu.Lock()
			q.mu.Lock()
			q.configure(q.source.settings.forReader(q.logged))
			q.source.mu.Unlock()
		} else {
			q.mu.Lock()
			q.follow(w)
		}
		unlock(q)
	}
}

// follow needs vhost.mu.
func (x *exchange) follow(v *vhost) {
	if x.index == nil {
		return
	}
	x.alternate = x.declaredAlternate
	if x.policy = v.policies.Load().matching(x.spec.Name, "exchanges"); x.policy != nil {
		x.alternate = cmp.Or(x.alternate, x.policy.alternate)
	}
}

var kindTargets = map[queueKind]string{classic: "classic_queues", quorum: "quorum_queues", streamQueue: "streams"}

// follow needs the queue's lock, once others can reach it.
func (q *queue) follow(w *work) {
	if q.relay != nil || q.replies || q.deleted {
		return
	}
	p := q.vhost.policies.Load().matching(q.spec.Name, "queues", kindTargets[q.declared.kind])
	if p == q.policy {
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
