package core

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// share is a part of the memory limit that clients hold for a while, in buffers. Once it
// is used up, those who want some wait in turn, and holders that are stalled are shed.
type share struct {
	limit int64
	among *pressure // if set, the share shrinks while that is crowded
	// A holder is stalled after this many sweeps without progress, and one more for each
	// MiB, as the progress of one write cannot be seen.
	patience int64
	stall    string      // what such a holder has done
	scarce   func() bool // if set, it decides when to shed, and the limit does not

	used gauge // set under mu

	mu       sync.Mutex
	holders  []*Claim
	waiting  []*Claim
	sweeping bool
}

const (
	// SmallBytes is the size up to which a buffer is part of its connection's own cost.
	// Whoever needs no more never waits for a share.
	SmallBytes = 4 << 10

	sweepPeriod = time.Second
)

func (s *share) size() int64 { return s.among.allowed(s.limit, s.used.Load()) }

// Claim is what one buffer holds of a share. A nil Claim is never counted or refused.
type Claim struct {
	share *share
	wake  func()      // must not block
	blame func() bool // reports whether it is the client that keeps it waiting; nil if it never is
	shed  func(error)

	bytes atomic.Int64 // set under share.mu
	moved atomic.Bool

	// Guarded by share.mu.
	wanted int64 // while it waits
	index  int32 // among the holders
	idle   int32 // sweeps
	called bool  // it is its turn
	ended  bool
}

// Cramped reports whether half of the share is used, so that buffers should be small.
func (c *Claim) Cramped() bool { return c != nil && c.share.used.Load() > c.share.size()/2 }

// Exhausted reports whether all of it is.
func (c *Claim) Exhausted() bool { return c != nil && c.share.used.Load() >= c.share.size() }

// touch says that the holder's client is making progress.
func (c *Claim) touch() {
	if c != nil && !c.moved.Load() {
		c.moved.Store(true)
	}
}

// Set counts a buffer of this size, whether or not there is room, and returns the change.
func (c *Claim) Set(bytes int64) (change int64) {
	if c == nil || counted(bytes) == c.bytes.Load() {
		return 0
	}
	c.share.mu.Lock()
	defer c.share.unlock()
	return c.setLocked(counted(bytes))
}

func counted(bytes int64) int64 {
	if bytes <= SmallBytes {
		return 0
	}
	return bytes
}

func (c *Claim) setLocked(bytes int64) (change int64) {
	s, old := c.share, c.bytes.Load()
	switch {
	case c.ended || bytes == old:
		return 0
	case old == 0:
		c.index, c.idle, s.holders = int32(len(s.holders)), 0, append(s.holders, c)
	case bytes == 0:
		last := len(s.holders) - 1
		s.holders[c.index], s.holders[last].index = s.holders[last], c.index
		s.holders[last], s.holders = nil, s.holders[:last]
	}
	c.bytes.Store(bytes)
	s.used.Add(bytes - old)
	return bytes - old
}

// take adds to the claim if there is room. If not, wake is called when it is worth trying again.
func (c *Claim) take(bytes int64) bool {
	if c == nil || bytes <= SmallBytes {
		return true
	}
	s := c.share
	s.mu.Lock()
	defer s.unlock()
	called := c.called
	c.called = false
	switch {
	case c.ended || (called || len(s.waiting) == 0) && s.fits(0, bytes):
		c.setLocked(c.bytes.Load() + bytes)
		return true
	case c.wanted != 0:
	case called:
		s.waiting = slices.Insert(s.waiting, 0, c)
	default:
		s.waiting = append(s.waiting, c)
	}
	c.wanted = bytes
	return false
}

// fits lets in a buffer of any size while the share is not cramped.
func (s *share) fits(promised, bytes int64) bool {
	used, size := s.used.Load()+promised, s.size()
	return used <= size/2 || used+bytes <= size
}

// end gives the claim up for good, and returns the change.
func (c *Claim) end() (change int64) {
	s := c.share
	s.mu.Lock()
	defer s.unlock()
	if change = c.setLocked(0); c.wanted != 0 {
		s.waiting = slices.DeleteFunc(s.waiting, func(other *Claim) bool { return other == c })
	}
	c.wanted, c.ended = 0, true
	return change
}

// unlock ends a change: it calls those for whom there is room now.
func (s *share) unlock() {
	var called []*Claim
	for promised := int64(0); len(s.waiting) > 0 && s.fits(promised, s.waiting[0].wanted); {
		c := s.waiting[0]
		promised += c.wanted
		c.wanted, c.called, called = 0, true, append(called, c)
		s.waiting[0], s.waiting = nil, s.waiting[1:]
	}
	if !s.sweeping && s.short() {
		s.sweeping = true
		time.AfterFunc(sweepPeriod, s.sweep)
	}
	s.mu.Unlock()
	for _, c := range called {
		c.wake()
	}
}

func (s *share) short() bool {
	if s.scarce != nil {
		return len(s.holders) > 0 && s.scarce()
	}
	return len(s.waiting) > 0 || s.used.Load() > s.size()
}

// review has the share look again at whether it is short.
func (s *share) review() {
	s.mu.Lock()
	defer s.unlock()
}

// sweep runs once a period while the share is short.
func (s *share) sweep() {
	s.mu.Lock()
	var stalled []*Claim
	short := s.short()
	for _, c := range s.holders {
		if c.idle++; c.moved.Swap(false) || !short || c.blame == nil || !c.blame() {
			c.idle = 0
		}
		if int64(c.idle) > s.patience+c.bytes.Load()>>20 {
			stalled = append(stalled, c)
		}
	}
	waiting := slices.Clone(s.waiting)
	s.sweeping = false
	s.unlock()
	for _, c := range stalled {
		c.shed(refuse(ErrExhausted, "the client %s, and others need the memory that it holds (--memory-limit)", s.stall))
	}
	for _, c := range waiting {
		c.wake() // it may have another way on by now
	}
}
