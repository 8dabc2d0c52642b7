package route

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/core/message"
)

// cached remembers the matches of an Index that depends on the key alone. Walking
// a large trie misses the processor's cache at every word; this misses it once or twice.
type cached[T comparable] struct {
	Index[T]
	bindings int

	mu      sync.RWMutex
	matches map[string][]T
	bytes   int
	missed  atomic.Int64 // since it was full
}

const (
	// A smaller index is as quick as its cache would be.
	leastCachedBindings  = 64
	cacheBytesPerBinding = 1 << 10
	maxCacheBytes        = 16 << 20
	// A full cache starts afresh after this many misses for each key it holds, so
	// keys that never repeat cost it little.
	missesPerRenewal = 16
)

func (c *cached[T]) Add(b *Binding[T]) error {
	err := c.Index.Add(b)
	if err == nil {
		c.bindings++
		c.reset()
	}
	return err
}

func (c *cached[T]) Remove(b *Binding[T]) {
	c.Index.Remove(b)
	c.bindings--
	c.reset()
}

func (c *cached[T]) reset() {
	c.matches, c.bytes = nil, 0
	c.missed.Store(0)
}

func (c *cached[T]) Match(key []byte, props message.Properties, out []T) []T {
	if c.bindings < leastCachedBindings {
		return c.Index.Match(key, props, out)
	}
	c.mu.RLock()
	targets, known := c.matches[string(key)]
	full, keys := c.bytes > min(c.bindings*cacheBytesPerBinding, maxCacheBytes), len(c.matches)
	c.mu.RUnlock()
	if known {
		return append(out, targets...)
	}
	from := len(out)
	out = c.Index.Match(key, props, out)
	if full && c.missed.Add(1) < int64(keys*missesPerRenewal) {
		return out
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if full || c.matches == nil {
		c.reset()
		c.matches = make(map[string][]T)
	}
	targets = slices.Clone(out[from:])
	c.matches[string(key)] = targets
	c.bytes += 64 + len(key) + 16*len(targets)
	return out
}
