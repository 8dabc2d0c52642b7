package core

import (
	"cmp"

	"github.com/warrenmq/warren/core/store/journal"
)

// plan is an operator's change. Its methods check one part each against what
// exists and what is planned before it, and note what to do, which cannot fail.
// All of it is logged as one step, so a change happens whole or not at all.
//
// Broker.planning is held throughout. As only plans change users and vhosts, one
// can read them without Broker.mu.
type plan struct {
	broker *Broker
	work   *work // holds the records so far

	// What the plan adds.
	users    map[string]*user
	vhosts   map[string]*vhost
	statuses map[*vhost]*VHostStatus
	policies map[*vhost]map[string]*policy

	steps   []func(*work)            // under Broker.mu; they may add records
	edits   map[*vhost][]func(*work) // once it is logged, under vhost.mu; a new vhost's come first
	marks   []*journal.Mark          // to be set to that of the change
	later   []func(*work)            // once it is safe, with no lock held
	recheck map[*user]bool
	refit   map[*vhost]bool // its policies change
}

func (p *plan) step(do func(*work))       { p.steps = append(p.steps, do) }
func (p *plan) afterwards(do func(*work)) { p.later = append(p.later, do) }

// freeze keeps clients from editing a vhost's topology until the plan's edits are made.
func (p *plan) freeze(v *vhost) {
	if _, frozen := p.edits[v]; !frozen {
		v.editing.Lock()
		p.edits[v] = nil
	}
}

// edit needs the vhost to be frozen.
func (p *plan) edit(v *vhost, do func(*work)) { p.edits[v] = append(p.edits[v], do) }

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
	w := b.getWork()
	defer w.release()
	p := &plan{
		broker: b, work: w, users: map[string]*user{}, vhosts: map[string]*vhost{},
		statuses: map[*vhost]*VHostStatus{}, policies: map[*vhost]map[string]*policy{},
		edits: map[*vhost][]func(*work){}, recheck: map[*user]bool{}, refit: map[*vhost]bool{},
	}
	b.planning.Lock()
	err := prepare(p)
	if err == nil {
		p.apply(w)
	} else {
		p.abandon(w)
	}
	for v := range p.edits {
		v.editing.Unlock()
	}
	b.planning.Unlock()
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

func (p *plan) apply(w *work) {
	// Nobody can reach a new vhost yet, so it is filled before it appears.
	w.clock = 0
	for _, v := range p.vhosts {
		for _, do := range p.edits[v] {
			do(w)
		}
	}
	p.broker.mu.Lock()
	w.clock = 0
	for _, do := range p.steps {
		do(w)
	}
	w.commit()
	for _, mark := range p.marks {
		*mark = w.mark
	}
	p.broker.mu.Unlock()
	for v, edits := range p.edits {
		if p.vhosts[v.name] == v {
			continue
		}
		pace := pacer{vhost: v, work: w}
		v.mu.Lock()
		for _, do := range edits {
			do(w)
			pace.step()
		}
		v.mu.Unlock()
	}
}

// abandon undoes the little that planning does.
func (p *plan) abandon(w *work) {
	w.records.Reset()
	for _, v := range p.vhosts {
		for _, x := range v.exchanges {
			x.strikeOff()
		}
	}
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
