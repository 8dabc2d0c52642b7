package main

import (
	"bytes"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	// maxBacklog is how long a packet may wait for a busy link before it is dropped.
	maxBacklog = 100 * time.Millisecond
	// slipLimit is how long after its time a packet may leave before it counts as held up by the machine.
	slipLimit = 5 * time.Millisecond
	mtu       = 1500
)

// link describes both directions of an emulated link.
type link struct {
	Mbits float64
	Delay time.Duration // one way
	Loss  float64       // the share of packets
	Burst time.Duration // the mean length of an outage that loses every packet; 0 makes losses independent
}

// wire decides the fate of each packet in one direction, knowing only its size.
type wire struct {
	link
	random *rand.Rand
	out    bool      // an outage is on
	until  time.Time // when that next changes
	free   time.Time // when all earlier packets have been sent
}

func newWire(l link, seed, direction uint64) *wire {
	return &wire{link: l, random: rand.New(rand.NewPCG(seed, direction))}
}

// loses follows Gilbert's two-state model for bursts. It goes by time, not by packets, or a
// sender that backs off would make its own outage longer.
func (w *wire) loses(now time.Time) bool {
	if w.Burst == 0 {
		return w.random.Float64() < w.Loss
	}
	if w.until.IsZero() {
		w.out, w.until = true, now
	}
	for !now.Before(w.until) {
		mean := float64(w.Burst)
		if w.out = !w.out; !w.out {
			mean *= (1 - w.Loss) / w.Loss
		}
		w.until = w.until.Add(time.Duration(mean * w.random.ExpFloat64()))
	}
	return w.out
}

// schedule returns when a packet arrives, or false if the link is too far behind to take it.
func (w *wire) schedule(now time.Time, size int) (time.Time, bool) {
	backlog := max(w.free.Sub(now), 0)
	if backlog > maxBacklog {
		return time.Time{}, false
	}
	w.free = now.Add(backlog + time.Duration(float64(8*size)/w.Mbits*float64(time.Microsecond)))
	return w.free.Add(w.Delay), true
}

// traffic is shared by the two directions.
type traffic struct {
	lossy                   atomic.Bool // off while the clients set up
	carried, slipped, bytes atomic.Int64
}

// carry moves IP packets between two devices until reading fails.
func (w *wire) carry(to io.Writer, from io.Reader, t *traffic) error {
	type packet struct {
		data []byte
		due  time.Time
	}
	flying := make(chan packet, 1<<14)
	defer close(flying)
	go func() {
		for p := range flying {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // to the two ends, a refused packet is a lost one
			t.carried.Add(1)
			t.bytes.Add(int64(len(p.data)))
			if time.Since(p.due) > slipLimit {
				t.slipped.Add(1)
			}
		}
	}()
	buf := make([]byte, mtu)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return err
		}
		if due, ok := w.schedule(time.Now(), n); ok && (!t.lossy.Load() || !w.loses(due)) {
			flying <- packet{bytes.Clone(buf[:n]), due}
		}
	}
}
