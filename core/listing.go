package core

import (
	"slices"
	"sync"
)

// listing keeps a sorted list of some of a vhost's objects until they change, so that
// paging through it sorts it once. Those who get the list must not change it.
type listing[T any] struct {
	mu     sync.Mutex // for setting sorted while vhost.mu is only read-locked
	sorted func() []T
}

// get needs vhost.mu, if only to read. If there is no list it calls collect, which
// copies what it needs and returns the sorting. Call the result after unlocking.
func (l *listing[T]) get(collect func() (sort func() []T)) func() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sorted == nil {
		sort := collect()
		l.sorted = sync.OnceValue(func() []T { return slices.Clip(sort()) })
	}
	return l.sorted
}

// forget needs vhost.mu.
func (l *listing[T]) forget() { l.sorted = nil }
