package amqp

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
)

// silentTicks is how many half intervals a client may stay silent.
const silentTicks = 5

var errSilent = errors.New("missed heartbeats from the client")

// heart sends heartbeats and watches for the client's. Any bytes count as one.
type heart struct {
	heard, spoke atomic.Bool

	mu     sync.Mutex
	timer  *time.Timer
	missed int
}

func (h *heart) start(c *Connection, interval time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.timer = time.AfterFunc(interval/2, func() { h.tick(c, interval/2) })
}

func (h *heart) tick(c *Connection, period time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.timer == nil {
		return
	}
	// A client is not to blame for the time in which the broker does not read.
	if h.missed++; h.heard.Swap(false) || !c.control.listening.Load() {
		h.missed = 0
	}
	if h.missed >= silentTicks {
		c.abort(errSilent)
		return
	}
	if !h.spoke.Swap(false) {
		c.control.send([]byte(wire.Heartbeat))
	}
	h.timer.Reset(period)
}

func (h *heart) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.timer != nil {
		h.timer.Stop()
		h.timer = nil
	}
}
