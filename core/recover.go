package core

import (
	"encoding/json"
	"fmt"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

// recovery rebuilds the live broker from committed state. It appends nothing to
// the log until it has read all of that state.
type recovery struct {
	*work
	vhosts    map[store.ID]*vhost
	users     map[store.ID]*user
	exchanges map[store.ID]*exchange
	queues    map[store.ID]*queue
	jobs      map[store.ID]*job
	policies  map[*vhost]policies
}

func (b *Broker) recover(state *store.State) error {
	b.lastID.Store(uint64(state.LastID()))
	r := recovery{b.getWork(), map[store.ID]*vhost{}, map[store.ID]*user{}, map[store.ID]*exchange{}, map[store.ID]*queue{}, map[store.ID]*job{}, map[*vhost]policies{}}
	for _, d := range state.Definitions() {
		if err := r.define(d); err != nil {
			return fmt.Errorf("stored definition %d: %w", d.ID, err)
		}
	}
	for _, v := range b.vhosts {
		for _, x := range v.addBuiltins() {
			r.records.Define(x.definition())
		}
		v.setPolicies(r.policies[v])
		v.followPolicies(r.work, r.unlockAsItIs)
	}
	for _, content := range state.Queues() {
		if j := r.jobs[content.ID]; j != nil {
			j.restoreResult(content)
			continue
		}
		q := r.queues[content.ID]
		if q == nil {
			q = r.adopt(content.Ref)
		}
		q.restore(r.work, content)
	}
	for _, v := range b.vhosts {
		v.jobs.restored(r.work)
	}
	r.commit()
	for _, v := range b.vhosts {
		v.memos.mu.Lock()
		v.armMemos()
		v.memos.mu.Unlock()
	}

	// Only now, with every exchange and binding in place, may messages expire.
	r.clock = 0
	for _, q := range r.queues {
		q.usedAt = r.now()
	}
	for _, q := range r.queues {
		q.mu.Lock()
		q.retime(r.work)
		r.unlock(q)
	}
	r.finish(false)
	r.release()
	return nil
}

func (*recovery) unlockAsItIs(q *queue) { q.mu.Unlock() }

func (r *recovery) define(d store.Definition) (err error) {
	fields := message.Table(d.Data)
	switch d.Kind {
	case vhostKind:
		v := r.addVHost(d.ID, textOf(fields, "name"))
		if status := textOf(fields, "status"); status != "" {
			err = json.Unmarshal([]byte(status), v.status.Load())
			v.tracer.retune(v)
		}
	case userKind:
		u := &user{id: d.ID, grants: make(map[*vhost]*grant)}
		a := new(account)
		err = json.Unmarshal(d.Data, a)
		u.account.Store(a)
		r.users[d.ID], r.broker.users[a.Name] = u, u
	case grantKind:
		err = r.defineGrant(d)
	case exchangeKind:
		var x *exchange
		if x, err = r.vhost(d.VHost).addExchange(d.ID, storedExchange(fields)); err == nil {
			if r.exchanges[d.ID] = x; x.delayed != nil {
				r.queues[d.ID] = x.delayed
			}
		}
	case queueDefinitionKind:
		v, spec := r.vhost(d.VHost), storedQueue(fields)
		var s *settings
		if s, err = parseSettings(v.queueNamed(spec.Name), spec.Args); err == nil {
			q := v.newQueue(d.ID, spec, s)
			q.adopted = store.Seq(numberOf(fields, "adopted"))
			q.restoreEras(fields)
			r.addQueue(q)
		}
	case bindingKind:
		target := destination{exchange: r.exchanges[d.Needs[1]]}
		if target.exchange == nil {
			target.queue = r.queues[d.Needs[1]]
		}
		b := newBinding(r.exchanges[d.Needs[0]], target, textOf(fields, "name"), argsOf(fields))
		b.id, err = d.ID, b.add()
	case groupKind:
		r.queues[d.ID] = r.queues[d.Needs[0]].addReader(d.ID, textOf(fields, "name"))
	case memoKind:
		err = r.vhost(d.VHost).restoreMemo(d)
	case jobKind:
		r.jobs[d.ID], err = r.vhost(d.VHost).jobs.restore(d)
	case webhookKind:
		err = r.vhost(d.VHost).restoreWebhook(d)
	case topicKind:
		err = r.defineTopic(d)
	case policyKind:
		var p *policy
		v := r.vhost(d.VHost)
		if p, err = newPolicy(storedPolicy(v, fields)); err == nil {
			p.id, r.policies[v] = d.ID, append(r.policies[v], p)
		}
	case brokerKind:
		r.broker.record.id = d.ID
		err = json.Unmarshal(d.Data, &r.broker.record)
	default:
		err = fmt.Errorf("unknown kind %d: it was written by a newer warren", d.Kind)
	}
	return err
}

func (r *recovery) defineGrant(d store.Definition) error {
	var p auth.Permissions
	if err := json.Unmarshal(d.Data, &p); err != nil {
		return err
	}
	rules, err := p.Compile()
	g := r.users[d.Needs[0]].grant(r.vhost(d.VHost))
	g.id, g.permissions = d.ID, p
	g.rules.Store(rules)
	return err
}

func (r *recovery) defineTopic(d store.Definition) error {
	t := &topicGrant{id: d.ID}
	err := json.Unmarshal(d.Data, &t.TopicGrant)
	if err == nil {
		err = t.compile()
	}
	r.users[d.Needs[0]].grant(r.vhost(d.VHost)).changeTopics(func(all topicGrants) { all[t.Exchange] = t })
	return err
}

func (r *recovery) addVHost(id store.ID, name string) *vhost {
	v := r.broker.newVHost(id, name)
	r.vhosts[id], r.broker.vhosts[name] = v, v
	return v
}

// addQueue gives q its name. If a repair lost the deletion of an older queue of
// that name, the older one is kept under another.
func (r *recovery) addQueue(q *queue) {
	v := q.vhost
	if older := v.queues[q.spec.Name]; older != nil {
		older.spec.Name = recoveredName(older.ref.ID)
		v.queues[older.spec.Name] = older
		r.records.Define(older.definition())
	}
	r.queues[q.ref.ID], v.queues[q.spec.Name] = q, q
	q.enrol()
}

func recoveredName(id store.ID) string { return fmt.Sprintf("recovered-%d", id) }

// vhost returns the vhost with this id, making one up if a repair lost its definition.
func (r *recovery) vhost(id store.ID) *vhost {
	v := r.vhosts[id]
	if v == nil {
		name := DefaultVHost
		if r.broker.vhosts[name] != nil {
			name = recoveredName(id)
		}
		v = r.addVHost(id, name)
		r.records.Define(v.definition())
		r.broker.logger.Warn("a vhost's definition was lost", "now_named", name)
	}
	return v
}

// adopt makes a queue for messages whose own definition a repair lost.
func (r *recovery) adopt(ref store.Ref) *queue {
	v := r.vhost(ref.VHost)
	q := v.newQueue(ref.ID, QueueSpec{Name: recoveredName(ref.ID), Durable: true}, &defaultSettings)
	r.addQueue(q)
	r.records.Define(q.definition())
	r.broker.logger.Warn("a queue's definition was lost; its messages are kept", "vhost", v.name, "now_named", q.spec.Name)
	return q
}

func (q *queue) restore(w *work, content *store.Queue) {
	q.lastSeq, q.delivered = content.LastSeq, min(content.Delivered, content.LastSeq)
	q.adopted = min(q.adopted, q.lastSeq)
	q.exposed = content.Delivered > content.LastSeq // so that sequences to come are not covered
	q.conceal(w)
	for s := range content.Sightings.All() {
		q.dedup.seen.push(s.Key, s.Time)
	}
	for e := range content.Entries.From(0) {
		if q.stream != nil {
			q.stream.append(e)
			q.stream.appending = false
			continue
		}
		it := item{Entry: *e}
		waiting := it.Due > w.now()
		it.Redelivered = it.Redelivered || it.Seq <= q.delivered && !waiting
		if it.Traits != nil && it.Traits.Pending != (store.Key{}) {
			q.dedup.hold(it.Traits.Pending, it.Seq)
		}
		if it.Trait().Attempts > 0 && it.Due == 0 {
			it.Due = 1 // its place is found by way of the schedule
		}
		if it.isJob() {
			q.vhost.jobs.found(&it)
		}
		q.place(w, &it)
	}
	for q.schedule.len() > 0 && q.schedule.front().Due <= w.now() {
		it := q.schedule.pop()
		q.resume(w, &it)
	}
}
