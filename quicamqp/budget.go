package quicamqp

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
)

const (
	// spareDelay keeps a copy out of its original's packet, and out of a short burst of loss.
	spareDelay = 5 * time.Millisecond
	// maxSpareBytes fits the smallest packet that QUIC allows.
	maxSpareBytes = 1100
	// maxUnsentSpares is less than quic-go queues without blocking.
	maxUnsentSpares = 16
)

// spareSender repeats small writes while the budget allows.
type spareSender struct {
	conn   *quic.Conn
	unsent atomic.Int32

	mu     sync.Mutex
	budget budget
}

func (s *spareSender) wrote(c spare) {
	s.mu.Lock()
	allowed := s.budget.allows(time.Now(), len(c.data), s.conn.ConnectionStats)
	s.mu.Unlock()
	if !allowed || len(c.data) > maxSpareBytes || s.unsent.Load() >= maxUnsentSpares {
		return
	}
	s.unsent.Add(1)
	datagram := c.datagram()
	time.AfterFunc(spareDelay, func() {
		_ = s.conn.SendDatagram(datagram) // the stream has the same bytes
		s.unsent.Add(-1)
	})
}

const (
	packetOverhead = 64   // IP, UDP and QUIC headers, about
	packetBytes    = 1280 // the unit of the congestion window

	rateMemory = 500 * time.Millisecond
	// A stall lowers the rate of a busy sender just when copies would hurt it most.
	busyMemory = 3 * time.Second
	lossMemory = 20 * time.Second

	// Above this many bytes a second, copies could fill a slow link before that shows.
	maxCopiedRate = 48_000
	// Below this share of lost packets, copies would not move the 99th percentile.
	leastLoss = 0.001
	// windowShare is how much of the expected congestion window writes and copies may fill.
	windowShare = 0.75
)

// budget says when copies help. They double the traffic, and once that no longer
// fits the congestion window they delay the very messages they are to speed up.
type budget struct {
	wroteAt time.Time
	busyAt  time.Time // when the rate was last too high
	rate    float64   // bytes a second of writes, fading

	sampledAt  time.Time
	last       quic.ConnectionStats
	sent, lost float64 // packets, fading
}

// allows counts a write, and reports whether it may be copied.
func (b *budget) allows(now time.Time, bytes int, stats func() quic.ConnectionStats) bool {
	b.rate = b.rate*fade(now.Sub(b.wroteAt), rateMemory) + float64(bytes+packetOverhead)/rateMemory.Seconds()
	if b.wroteAt = now; b.rate > maxCopiedRate {
		b.busyAt = now
	}
	if now.Sub(b.busyAt) < busyMemory {
		return false
	}
	path, kept := stats(), fade(now.Sub(b.sampledAt), lossMemory)
	b.sent = b.sent*kept + float64(path.PacketsSent-b.last.PacketsSent)
	b.lost = max(0, b.lost*kept+float64(path.PacketsLost)-float64(b.last.PacketsLost)) // that count can fall
	b.sampledAt, b.last = now, path

	loss := b.lost / (b.sent + 100) // one early loss is not a high rate
	if loss < leastLoss || path.MinRTT < 2*spareDelay {
		return false
	}
	// A queue on the path means that the loss comes of sending too much.
	if path.SmoothedRTT > path.MinRTT*3/2 {
		return false
	}
	window := packetBytes * math.Sqrt(1.5/loss) // what Reno averages at this loss
	return 2*b.rate*path.SmoothedRTT.Seconds() <= windowShare*window
}

func fade(elapsed, memory time.Duration) float64 {
	return math.Exp(-elapsed.Seconds() / memory.Seconds())
}
