package core

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

// router holds the buffers for matching one message.
type router struct {
	keys    [][]byte // from CC and BCC
	traits  *store.Traits
	found   []destination
	path    []*exchange // reached, in order
	reached map[*exchange]struct{}
	matched []*queue
}

// match leaves in r.matched the queues that m reaches from x, each once and in
// order of id, and reports whether its key alone decided that. It needs v.mu.
func (r *router) match(v *vhost, x *exchange, m message.Message) (keyOnly bool, err error) {
	r.matched, r.path, keyOnly = r.matched[:0], append(r.path[:0], x), true
	for i := 0; i < len(r.path) && err == nil; i++ {
		x := r.path[i]
		r.found = r.found[:0]
		keyOnly = keyOnly && x.keyOnly()
		err = r.step(v, x, m)
		for _, d := range r.found {
			if d.queue != nil {
				r.matched = append(r.matched, d.queue)
			} else {
				r.reach(d.exchange)
			}
		}
		clear(r.found)
	}
	if len(r.path) > 1 {
		clear(r.reached)
	}
	if len(r.matched) > 1 {
		r.matched = sortQueues(r.matched)
	}
	return keyOnly, err
}

// step leaves in r.found where one exchange sends m.
func (r *router) step(v *vhost, x *exchange, m message.Message) error {
	if x.delayed != nil {
		delay, err := checkedPluginDelay(m.Properties())
		if delay > 0 {
			r.found = append(r.found, destination{queue: x.delayed})
		}
		if delay > 0 || err != nil {
			return err
		}
	}
	r.lookUp(v, x, m.Key(), m)
	if x.readsAllKeys() {
		for _, key := range r.keys {
			// Many keys that each match many bindings must not take memory for every pair.
			if r.lookUp(v, x, key, m); len(r.found) > 2*len(x.bindings)+len(r.keys) {
				r.compact()
			}
		}
	}
	if v.sweeps > 0 && x.index != nil {
		r.found = slices.DeleteFunc(r.found, func(d destination) bool { return !v.has(d) })
	}
	if len(r.found) == 0 && x.alternate != nil {
		if alternate := v.exchanges[*x.alternate]; alternate != nil {
			r.found = append(r.found, destination{exchange: alternate})
		}
	}
	return nil
}

func (r *router) compact() {
	seen := make(map[destination]bool)
	r.found = slices.DeleteFunc(r.found, func(d destination) (again bool) {
		again, seen[d] = seen[d], true
		return again
	})
}

func (r *router) lookUp(v *vhost, x *exchange, key []byte, m message.Message) {
	if x.index != nil {
		r.found = x.index.Match(key, m.Properties(), r.found)
	} else if q := v.queues[string(key)]; q != nil {
		r.found = append(r.found, destination{queue: q})
	} else if isJobAddress(key) {
		r.found = append(r.found, destination{queue: v.jobs.inbox})
	}
}

func (r *router) reach(x *exchange) {
	if _, seen := r.reached[x]; seen || x == r.path[0] {
		return
	}
	if r.reached == nil {
		r.reached = make(map[*exchange]struct{})
	}
	r.reached[x] = struct{}{}
	r.path = append(r.path, x)
}

// sortQueues puts queues in the order in which they are locked, each once.
func sortQueues(queues []*queue) []*queue {
	slices.SortFunc(queues, byID)
	return slices.Compact(queues)
}

func byID(a, b *queue) int { return cmp.Compare(a.ref.ID, b.ref.ID) }
