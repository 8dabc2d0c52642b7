package transports

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/core"
)

// ConnLimit bounds the open connections of all the listeners that share it, and their streams.
type ConnLimit struct {
	max  int64
	open atomic.Int64

	connMemory, streamMemory int64 // their shares; 0 is no limit
	broker                   func() *core.Broker
	logger                   *slog.Logger
	evictions                Throttle

	mu                     sync.Mutex
	connBytes, streamBytes int64
	streams                map[*Streams]struct{} // that hold any
}

// About what a connection can hold without any other limit counting it.
const (
	plainConnBytes = 16 << 10
	tlsConnBytes   = 64 << 10 // more, for records and the handshake
	// HTTPConnBytes is for ListenConfig.ConnBytes. net/http keeps a request's header as it arrives.
	HTTPConnBytes = 64 << 10
)

func shareOf(memoryLimit int64) int64 { return max(memoryLimit/4, 64<<20) }

// Within also keeps connections to a quarter of a broker's memory limit. Call it before Listen.
func (l *ConnLimit) Within(memoryLimit int64) { l.connMemory = shareOf(memoryLimit) }

// Beside keeps streams to a quarter of a broker's memory limit. It has streams and connections
// count towards the crowding of the broker that current returns, if any. Call it before Listen.
func (l *ConnLimit) Beside(current func() *core.Broker, memoryLimit int64, logger *slog.Logger) {
	l.broker, l.streamMemory, l.logger = current, shareOf(memoryLimit), logger
}

func (l *ConnLimit) exceeds(bytes, share int64) bool {
	if share == 0 || bytes <= core.CrowdedShare(share) {
		return false
	}
	broker := l.broker()
	return bytes > share || broker != nil && broker.Crowded()
}

func (l *ConnLimit) reportLocked() {
	if broker := l.broker(); broker != nil {
		broker.SetConnectionBytes(l.connBytes + l.streamBytes)
	}
}

// Admit is Acquire for a connection that takes about this much memory.
func (l *ConnLimit) Admit(bytes int64) (leave func(), err error) {
	if err := l.admit(bytes); err != nil {
		return nil, err
	}
	return func() { l.leave(bytes) }, nil
}

func (l *ConnLimit) admit(bytes int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.exceeds(l.connBytes+bytes, l.connMemory) {
		return errConnMemory
	}
	if !l.Acquire() {
		return errConnCount
	}
	l.connBytes += bytes
	l.reportLocked()
	return nil
}

func (l *ConnLimit) leave(bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.connBytes -= bytes
	l.reportLocked()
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
	return &ConnLimit{max: int64(n), broker: func() *core.Broker { return nil }, streams: map[*Streams]struct{}{}}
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
