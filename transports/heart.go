package transports

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// ErrSilent is given to Protocol.Fail when a client has missed its heartbeats.
var ErrSilent = errors.New("missed heartbeats from the client")

// Heart sends a connection's heartbeats and watches for the client's. Any bytes
// on any of its links count as one. The zero value does nothing until Start.
type Heart struct {
	heard, spoke atomic.Bool
	parked       atomic.Int64 // bytes, on all its links

	mu            sync.Mutex
	timer         *time.Timer
	silent, quiet time.Duration // since the client, and the broker, last wrote
}

// Start writes beat on l after half of send without other output, and fails l
// after two and a half times expect without input. A zero time turns that off.
func (h *Heart) Start(l *Link, beat []byte, send, expect time.Duration) {
	period := min(cmp.Or(send, expect), cmp.Or(expect, send)) / 2
	if period == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.timer = time.AfterFunc(period, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.timer == nil {
			return
		}
		// A client is not to blame for the time in which the broker does not read,
		// unless that is because it reads nothing itself.
		spoke := h.spoke.Swap(false)
		excused := h.parked.Load() >= maxParkedBytes // another link may be the one not read
		if !l.listening.Load() {
			excused = spoke || !l.out.Backlogged()
		}
		if h.silent += period; h.heard.Swap(false) || excused {
			h.silent = 0
		}
		if expect > 0 && h.silent >= expect*5/2 {
			l.protocol.Fail(ErrSilent)
			return
		}
		if h.quiet += period; spoke {
			h.quiet = 0
		}
		if send > 0 && h.quiet+period > send/2 && h.quiet > 0 {
			l.Send(beat)
			h.quiet = 0
		}
		h.timer.Reset(period)
	})
}

// Stop ends the beating.
func (h *Heart) Stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.timer != nil {
		h.timer.Stop()
		h.timer = nil
	}
}
