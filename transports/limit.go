package transports

import "sync/atomic"

// ConnLimit bounds the open connections of all the listeners that share it.
type ConnLimit struct {
	max  int64
	open atomic.Int64
}

// NewConnLimit allows n connections. With 0 it allows as many as the process
// has descriptors for, less a reserve for the broker's own files.
func NewConnLimit(n int) *ConnLimit {
	if n <= 0 {
		n = connectionsFor(descriptorLimit())
	}
	return &ConnLimit{max: int64(n)}
}

func connectionsFor(descriptors int) int {
	return descriptors - min(descriptors/4, 4096)
}

// Max returns the number of connections allowed.
func (l *ConnLimit) Max() int { return int(l.max) }

// Open returns the number of connections open now, those in a handshake included.
func (l *ConnLimit) Open() int { return int(l.open.Load()) }

// Acquire counts a connection in, if there is room. Release must follow.
func (l *ConnLimit) Acquire() bool {
	for {
		n := l.open.Load()
		if n >= l.max {
			return false
		}
		if l.open.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

// Release counts a connection out.
func (l *ConnLimit) Release() { l.open.Add(-1) }
