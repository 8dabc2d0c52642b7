package cluster

import (
	"log/slog"
	"sync"
	"time"
)

const (
	complaintInterval = time.Hour
	maxComplaints     = 256
)

// complaints logs troubles that come back with every retry, each once in a long while.
type complaints struct {
	logger *slog.Logger

	mu    sync.Mutex
	since time.Time
	seen  map[string]bool
}

func (c *complaints) warn(message, cause string) { c.warnAs(message+cause, message, cause) }

// warnAs is for a cause whose text varies.
func (c *complaints) warnAs(key, message, cause string) {
	c.mu.Lock()
	if time.Since(c.since) > complaintInterval {
		c.since, c.seen = time.Now(), map[string]bool{}
	}
	fresh := !c.seen[key] && len(c.seen) < maxComplaints
	if fresh {
		c.seen[key] = true
	}
	c.mu.Unlock()
	if fresh {
		c.logger.Warn(message, "cause", cause)
	}
}
