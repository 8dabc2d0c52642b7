package front

import (
	"net/http"
	"sync"
	"time"
)

// Requests are those of one server that are under way.
type Requests struct {
	closing chan struct{}
	running sync.WaitGroup

	mu   sync.Mutex
	open map[*Request]struct{}
}

// NewRequests returns an empty set.
func NewRequests() *Requests {
	return &Requests{closing: make(chan struct{}), open: make(map[*Request]struct{})}
}

// Enter fills in r, and reports whether it is to be served. If so, Leave must follow.
func (all *Requests) Enter(r *Request, w http.ResponseWriter, req *http.Request) bool {
	r.W, r.R, r.control, r.closing = w, req, *http.NewResponseController(w), all.closing
	all.mu.Lock()
	defer all.mu.Unlock()
	select {
	case <-all.closing:
		return false
	default:
	}
	all.open[r] = struct{}{}
	all.running.Add(1)
	return true
}

// Leave calls finish, which is the request's last use of the broker.
func (all *Requests) Leave(r *Request, finish func()) {
	defer all.running.Done()
	all.mu.Lock()
	delete(all.open, r)
	all.mu.Unlock()
	finish()
}

// closeGrace is how long requests that are under way get to finish.
const closeGrace = time.Second

// Close turns new requests away, and returns once the others have left.
func (all *Requests) Close() {
	all.mu.Lock()
	select {
	case <-all.closing:
	default:
		close(all.closing)
	}
	all.mu.Unlock()
	late := time.AfterFunc(closeGrace, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		for r := range all.open {
			r.Abort()
		}
	})
	all.running.Wait()
	late.Stop()
}
