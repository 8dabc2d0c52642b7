package core

import (
	"cmp"

	"github.com/warrenmq/warren/core/store/journal"
)

// plan is an operator's change. Its methods check one part each against what
// exists and what is planned before it, and note the steps; steps cannot fail.
// So a change happens whole or not at all. Broker.mu is held throughout.
type plan struct {
	broker *Broker

	// What the plan adds.
	users     map[string]*user
	vhosts    map[string]*vhost
	exchanges map[resource]*exchange
	queues    map[resource]*queue
	newQueues map[*vhost]int
	statuses  map[*vhost]*VHostStatus
	policies  map[*vhost]map[string]*policy

	locked  map[*vhost]bool
	steps   []func(*work)
	marks   []*journal.Mark // to be set to that of the change
	later   []func(*work)   // once it is safe, with no lock held
	recheck map[*user]bool
	refit   map[*vhost]bool // its policies change
}

func (p *plan) step(do func(*work))       { p.steps = append(p.steps, do) }
func (p *plan) afterwards(do func(*work)) { p.later = append(p.later, do) }

// lock holds a vhost's topology still until the change is logged.
func (p *plan) lock(v *vhost) {
	if !p.locked[v] {
		v.mu.Lock()
		p.locked[v] = true
	}
}

func (p *plan) user(name string) (*user, error) {
	if u := cmp.Or(p.users[name], p.broker.users[name]); u != nil {
		return u, nil
	}
	return nil, refuse(ErrNotFound, "no user '%s'", name)
}

func (p *plan) vhost(name string) (*vhost, error) {
	if v := cmp.Or(p.vhosts[name], p.broker.vhosts[name]); v != nil {
		return v, nil
	}
	return nil, refuse(ErrNotFound, "no vhost '%s'", name)
}

func (p *plan) status(v *vhost) *VHostStatus { return cmp.Or(p.statuses[v], v.status.Load()) }

// change carries out what prepare plans, unless that fails, and waits until it is
// safe or the broker stops.
func (b *Broker) change(prepare func(*plan) error) error {
	p := &plan{
		broker: b, users: map[string]*user{}, vhosts: map[string]*vhost{}, exchanges: map[resource]*exchange{}, queues: map[resource]*queue{},
		newQueues: map[*vhost]int{}, statuses: map[*vhost]*VHostStatus{}, policies: map[*vhost]map[string]*policy{},
		locked: map[*vhost]bool{}, recheck: map[*user]bool{}, refit: map[*vhost]bool{},
	}
	w := b.getWork()
	defer w.release()
	b.mu.Lock()
	err := prepare(p)
	if err == nil {
		for _, do := range p.steps {
			do(w)
		}
		w.commit()
		for _, mark := range p.marks {
			*mark = w.mark
		}
	}
	for v := range p.locked {
		v.mu.Unlock()
	}
	b.mu.Unlock()
	if err != nil {
		return err
	}
	w.dispose()
	w.finish(false)
	if !b.awaitCommit(w.mark) {
		err = cmp.Or(b.log.Err(), ErrClosed)
	}
	b.background(p.conclude)
	return err
}

// conclude brings what is running in line with the change.
func (p *plan) conclude(w *work) {
	for _, do := range p.later {
		do(w)
	}
	for v := range p.refit {
		v.followPolicies(w, func(q *queue) {
			q.retime(w)
			w.unlock(q)
		})
	}
	if len(p.recheck) == 0 {
		return
	}
	for _, v := range p.broker.allVHosts() {
		for _, s := range v.allSessions() {
			if p.recheck[s.conn.identity.user] {
				s.recheck(w)
			}
		}
	}
}
