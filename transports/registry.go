package transports

import "sync"

// Registry holds a front end's open connections, so that it can end them all.
// The zero value is empty.
type Registry[C comparable] struct {
	mu      sync.Mutex
	closed  bool
	open    map[C]struct{}
	running sync.WaitGroup
}

// Add reports false once the registry is closed. Otherwise Remove must follow.
func (r *Registry[C]) Add(c C) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return false
	}
	if r.open == nil {
		r.open = make(map[C]struct{})
	}
	r.open[c] = struct{}{}
	r.running.Add(1)
	return true
}

// Remove says that c has ended.
func (r *Registry[C]) Remove(c C) {
	r.mu.Lock()
	delete(r.open, c)
	r.mu.Unlock()
	r.running.Done()
}

// Close calls end, which must not block, for each connection, and waits until
// all are removed.
func (r *Registry[C]) Close(end func(C)) {
	r.mu.Lock()
	r.closed = true
	for c := range r.open {
		end(c)
	}
	r.mu.Unlock()
	r.running.Wait()
}
