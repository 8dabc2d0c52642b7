package core

import (
	"bytes"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
)

// inbox holds the buffers of the driving side.
type inbox struct {
	staged batch
	// The exchange and key of the last run, if they alone decide its queues. A
	// batch is read before it is routed, so no binding can change in between
	// that its client could have known of.
	lastRoute  []byte
	permitted  *exchange
	settled    []settlement
	reordering bool // settled has more than acks
	acked      int  // messages whose queues have taken their acks, not yet counted for the session
	// A session that deletes a queue hears of its own consumers after the reply.
	deleter *Session
	orphans []*Consumer
}

// Publish routes m and takes ownership of it. A nil error means accepted, not
// yet safe: a confirm or a later Reply says that. The error may be a *Blocked.
func (s *Session) Publish(m message.Message, mandatory bool) error {
	w := s.enter()
	if w.reordering {
		s.apply(w)
	}
	s.out.publishes++
	s.out.publishedBytes += len(m)
	p := extend(&w.staged.messages)
	r, err := s.route(w, &w.staged, m, p)
	if err == nil && len(r.targets) > 0 && (r.stores(p) || w.broker.pressure.alarm.Load()) {
		err = s.holdBack(r.stores(p))
	}
	if err != nil {
		*p = publication{}
		w.staged.messages = w.staged.messages[:len(w.staged.messages)-1]
		return err
	}
	s.unreserve()
	r.count++
	if mandatory && len(r.targets) == 0 {
		r.returned++
		s.post(w, notice{kind: returnNotice, data: p.msg})
	}
	return nil
}

// route fills p from m, and returns the run of b that it belongs in.
func (s *Session) route(w *work, b *batch, m message.Message, p *publication) (*run, error) {
	route, props, body := m.Parts()
	size := len(body)
	if int64(size) > w.broker.options.MaxMessageBytes {
		return nil, s.CheckSize(uint64(size))
	}
	p.msg, p.size, p.persistent = m, uint32(size), props.Persistent()
	w.keys = w.keys[:0]
	if props.Has(inspected) {
		if err := s.inspect(w, p); err != nil {
			return nil, err
		}
	}
	if s.conn.identity.scope != nil {
		if err := s.conn.checkScopedMessage(m, w.keys); err != nil {
			return nil, err
		}
	}
	reusable := b == &w.staged && len(w.keys) == 0
	if reusable && bytes.Equal(route, w.lastRoute) {
		return &b.runs[len(b.runs)-1], nil
	}

	v := s.conn.vhost
	v.mu.RLock()
	defer v.mu.RUnlock()
	x := v.exchanges[string(m.Exchange())]
	if x == nil || x != w.permitted || s.conn.grant.topics.Load() != nil {
		// Permissions can be slow. If x is deleted meanwhile, m counts as published just before.
		v.mu.RUnlock()
		err := s.permit(w, x, m)
		if v.mu.RLock(); err != nil {
			return nil, err
		}
	}
	keyOnly, err := w.match(v, x, p.msg)
	if err != nil {
		return nil, err
	}
	if w.lastRoute = nil; reusable && keyOnly {
		w.lastRoute = route
	}
	return b.open(w.path, w.matched), nil
}

// permit checks the rights to publish m to x, which is nil if it does not exist.
func (s *Session) permit(w *work, x *exchange, m message.Message) error {
	if x == nil || x != w.permitted {
		if err := s.mayPublish(string(m.Exchange()), x); err != nil {
			return err
		}
		w.permitted = x
	}
	for _, key := range w.keys {
		if err := s.conn.checkTopic(auth.Write, x, key); err != nil {
			return err
		}
	}
	return s.conn.checkTopic(auth.Write, x, m.Key())
}

func (s *Session) mayPublish(name string, x *exchange) error {
	r := s.conn.vhost.exchangeNamed(name)
	if err := s.conn.checkUser(auth.Write, r); err != nil {
		return err
	}
	if x == nil {
		return r.missing()
	}
	if x.spec.Internal {
		return refuse(ErrAccessRefused, "cannot publish to internal %s", r)
	}
	return nil
}

func (s *Session) applyStaged(w *work) {
	rest := w.staged.messages
	for i := range w.staged.runs {
		if r := &w.staged.runs[i]; r.count > 0 {
			lockAll(r.targets)
			r.admit(w, rest[:r.count])
			w.unlock(r.targets...)
			rest = rest[r.count:]
		}
	}
	s.published(w, &w.staged)
	if s.confirming {
		s.confirm(w, w.staged.messages)
	}
	w.discardStaged()
}

func (w *work) discardStaged() {
	w.staged.reset()
	w.lastRoute = nil
}
