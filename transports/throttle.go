package transports

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const warningInterval = 10 * time.Second

// Throttle keeps a warning that peers can provoke from flooding the log.
type Throttle struct {
	mu      sync.Mutex
	next    time.Time
	skipped int
}

// Warn logs, unless it has done so lately.
func (t *Throttle) Warn(log *slog.Logger, msg string, attrs ...slog.Attr) {
	if skipped, ok := t.admit(); ok {
		if skipped > 0 {
			attrs = append(attrs, slog.Int("similar_not_logged", skipped))
		}
		log.LogAttrs(context.Background(), slog.LevelWarn, msg, attrs...)
	}
}

func (t *Throttle) admit() (skipped int, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if now.Before(t.next) {
		t.skipped++
		return 0, false
	}
	skipped, t.skipped, t.next = t.skipped, 0, now.Add(warningInterval)
	return skipped, true
}
