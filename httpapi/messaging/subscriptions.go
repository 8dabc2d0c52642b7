package messaging

import (
	"crypto/sha256"
	"sync"
	"time"
)

const (
	// lingerTime is how long a subscription waits for its reader to come back.
	lingerTime = 30 * time.Second
	// Without maxLingering, a client could leave queues behind as fast as it can connect.
	maxLingering = 20_000
)

// subscriptions passes each subscription from one reader to the next.
type subscriptions struct {
	mu        sync.Mutex
	byID      map[string]*subscription
	lingering int
}

func (all *subscriptions) add(c *call, s *subscription) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID = make(map[string]*subscription)
	}
	all.byID[s.id], s.reader, s.left = s, c, make(chan struct{})
}

// resume makes c the reader of a subscription, if there is one. A reader that it
// still has is on a connection that its client has given up, and is ended.
func (all *subscriptions) resume(c *call, id string, owner [sha256.Size]byte) *subscription {
	all.mu.Lock()
	defer all.mu.Unlock()
	for {
		s := all.byID[id]
		if s == nil || s.owner != owner {
			return nil
		}
		if s.reader == nil {
			s.expiry.Stop()
			all.lingering--
			s.reader, s.left = c, make(chan struct{})
			return s
		}
		s.reader.Abort()
		s.Wake()
		left := s.left
		all.mu.Unlock()
		<-left
		all.mu.Lock()
	}
}

func (all *subscriptions) leave(s *subscription) {
	all.mu.Lock()
	defer all.mu.Unlock()
	left := s.left
	close(left)
	s.reader = nil
	if all.lingering++; s.Err != nil || all.lingering > maxLingering {
		all.endLocked(s)
		return
	}
	s.expiry = time.AfterFunc(lingerTime, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if all.byID[s.id] == s && s.left == left {
			all.endLocked(s)
		}
	})
}

func (all *subscriptions) endLocked(s *subscription) {
	if s.expiry != nil {
		s.expiry.Stop()
	}
	delete(all.byID, s.id)
	all.lingering--
	s.release()
	s.Close()
}

// close is for when no request is left.
func (all *subscriptions) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range all.byID {
		all.endLocked(s)
	}
}
