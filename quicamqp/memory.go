package quicamqp

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/transports"
)

const (
	// leastMemory lets one channel work whatever the limit.
	leastMemory = 4 << 20
	// chargePeriod is how far the broker's count may lag.
	chargePeriod = 100 * time.Millisecond
	// busyChannels is how many full windows each connection is assumed to need.
	busyChannels = 16
)

// Memory bounds what QUIC connections hold for their streams, all together.
//
// QUIC cannot take back credit that it has given, and a connection's window has to
// cover all its streams for a stalled one to hold up no other. So the bound is on
// what has in fact arrived: new connections get smaller windows as their number
// grows, and past the bound the one that holds most is ended.
type Memory struct {
	limit   int64
	logger  *slog.Logger
	current func() *core.Broker

	used      atomic.Int64
	crowded   atomic.Bool // the broker was, at the last call of charge
	stale     atomic.Bool // a call of charge is due
	evictions transports.Throttle

	mu       sync.Mutex // before an account's
	accounts map[*account]struct{}
	broker   *core.Broker // that has been charged
	charged  int64
}

// NewMemory allows a quarter of a broker's memory limit, and charges what is held
// to the broker that current returns, if any. current and logger may be nil.
func NewMemory(brokerLimit int64, current func() *core.Broker, logger *slog.Logger) *Memory {
	return &Memory{
		limit: max(brokerLimit/4, leastMemory), current: current, logger: cmp.Or(logger, slog.Default()),
		accounts: map[*account]struct{}{},
	}
}

func (m *Memory) allowed() int64 {
	if m.crowded.Load() {
		return max(core.CrowdedShare(m.limit), leastMemory)
	}
	return m.limit
}

// streamWindow is what a new connection's streams may grow to.
func (m *Memory) streamWindow() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return min(max(m.limit/busyChannels/int64(len(m.accounts)+2), firstStreamWindow), serverStreamWindow)
}

func (m *Memory) open(peer string, streams int64) *account {
	a := &account{
		memory: m, peer: peer, window: m.streamWindow(), allowed: streams,
		streams: map[quic.StreamID]*backlog{}, answered: map[quic.StreamID]struct{}{},
	}
	a.evicted, a.evict = context.WithCancel(context.Background())
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accounts[a] = struct{}{}
	return a
}

// changed follows each change of used, with no lock held.
func (m *Memory) changed() {
	for m.used.Load() > m.allowed() && m.evictLargest() {
	}
	if m.current != nil && !m.stale.Load() && !m.stale.Swap(true) {
		time.AfterFunc(chargePeriod, m.charge)
	}
}

func (m *Memory) evictLargest() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	var largest, largestStranger *account
	var most, mostOfStranger, ofStrangers int64
	for a := range m.accounts {
		held := a.held.Load()
		if held > most {
			largest, most = a, held
		}
		if !a.known.Load() {
			if ofStrangers += held; held > mostOfStranger {
				largestStranger, mostOfStranger = a, held
			}
		}
	}
	// Many small connections that never logged in must not push out one that did.
	if ofStrangers > m.allowed()/4 {
		largest, most = largestStranger, mostOfStranger
	}
	if largest == nil || m.used.Load() <= m.allowed() {
		return false
	}
	m.closeLocked(largest)
	largest.evict()
	m.evictions.Warn(m.logger, "QUIC connection ended: "+m.exhausted().text, slog.String("remote", largest.peer), slog.Int64("held", most))
	return true
}

func (m *Memory) exhausted() *failure {
	return &failure{codeUnavailable, fmt.Sprintf(
		"QUIC connections hold over %d MiB for their streams, their share of --memory-limit, and this one is among the largest", m.allowed()>>20)}
}

func (m *Memory) closeLocked(a *account) {
	delete(m.accounts, a)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.addLocked(-a.held.Load())
	a.closed, a.streams = true, nil
}

// charge brings the broker's count up to date.
func (m *Memory) charge() {
	m.stale.Store(false)
	broker := m.current()
	m.mu.Lock()
	if broker != m.broker {
		m.broker, m.charged = broker, 0 // the count went with the old one
		m.crowded.Store(false)
	}
	if broker != nil {
		// The bytes of blocked publishers go only when the alarm does, so they must
		// not be what keeps it on. It is tried without them.
		held := m.used.Load()
		if broker.Health().MemoryAlarm {
			broker.Charge(-m.charged)
			if m.charged = 0; !broker.Health().MemoryAlarm {
				held = 0
			}
		}
		m.crowded.Store(broker.Crowded()) // nor what shrinks their own share
		broker.Charge(held - m.charged)
		m.charged = held
	}
	m.mu.Unlock()
	if m.used.Load() > 0 { // the alarm and the broker change without notice
		m.changed()
	}
}
