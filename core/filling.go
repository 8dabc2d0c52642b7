package core

// filling is what an import adds to one vhost.
type filling struct {
	policies  *policies // as they will be
	exchanges []*exchange
	queues    []*queue
	// The bindings that start at one of those exchanges, and those that start at an older one.
	fromNew, fromOld []*binding
}

// schedule orders the edits so that no publisher finds a new exchange without its
// bindings, and no message a new queue without its dead-letter exchange. Bindings
// can be many, and go in slices; the names appear together.
func (f *filling) schedule(p *plan, v *vhost) {
	bind := func(bindings []*binding) {
		for _, b := range bindings {
			p.edit(v, func(*work) { _ = b.add() }) // it passed its check
		}
	}
	bind(f.fromNew)
	p.edit(v, func(w *work) {
		for _, x := range f.exchanges {
			v.installExchange(x)
		}
		for _, q := range f.queues {
			v.installQueue(w, q)
		}
	})
	bind(f.fromOld)
}
