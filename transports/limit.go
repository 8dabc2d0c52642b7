package transports

import (
	"errors"
	"sync/atomic"
)

// ConnLimit bounds the open connections of all the listeners that share it.
type ConnLimit struct {
	max  int64
	open atomic.Int64

	memory int64 // for TCP connections; 0 is no limit
	spent  atomic.Int64
}

// About what a connection can hold without any other limit counting it.
const (
	plainConnBytes = 16 << 10
	tlsConnBytes   = 64 << 10 // more, for records and the handshake
	// HTTPConnBytes is for ListenConfig.ConnBytes. net/http keeps a request's header as it arrives.
	HTTPConnBytes = 64 << 10

	leastConnMemory = 64 << 20
)

// Within also keeps TCP connections to a quarter of a broker's memory limit. Call it before Listen.
func (l *ConnLimit) Within(memoryLimit int64) { l.memory = max(memoryLimit/4, leastConnMemory) }

// admit is Acquire for a connection of this size. leave must follow.
func (l *ConnLimit) admit(bytes int64) error {
	if l.spent.Add(bytes) > l.memory && l.memory > 0 {
		l.spent.Add(-bytes)
		return errConnMemory
	}
	if !l.Acquire() {
		l.spent.Add(-bytes)
		return errConnCount
	}
	return nil
}

func (l *ConnLimit) leave(bytes int64) {
	l.spent.Add(-bytes)
	l.Release()
}

var (
	errConnMemory = errors.New("connections take all that --memory-limit has room for; --max-connections overrides this")
	errConnCount  = errors.New("the connection limit is reached")
)

// NewConnLimit allows n connections. With 0 it allows as many as the process
// has descriptors for, less a reserve for the broker's own files.
func NewConnLimit(n int) *ConnLimit {
	if n <= 0 {
		n = connectionsFor(descriptorLimit())
	}
	return &ConnLimit{max: int64(n)}
}

func connectionsFor(descriptors int) int {
	const leastReserve = 96 // listeners, and the files that the log keeps open
	return max(descriptors-min(max(descriptors/4, leastReserve), 4096), descriptors/8)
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
