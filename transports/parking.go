package transports

import "github.com/warrenmq/warren/core"

// maxParkedBytes is how much input a connection sets aside before those of its
// links that have parked any stop reading.
// It is less while many connections are blocked.
const maxParkedBytes, crampedParkedBytes = 1 << 20, 32 << 10

// parking holds a blocked publish and the frames that must stay behind it. The
// protocol lets acks go past: a worker that publishes and consumes on one socket
// must be able to drain the queues that are the reason for the block.
type parking struct {
	frames []byte
	relief <-chan struct{}
	gone   chan struct{} // closed when nobody waits for relief any more
}

// Parked reports whether any frames are parked.
func (l *Link) Parked() bool { return l.parking != nil }

// Park sets aside frames that the core has blocked, until there is relief.
func (l *Link) Park(frames []byte, blocked *core.Blocked) {
	if l.parking == nil {
		l.parking = &parking{relief: blocked.Relief, gone: make(chan struct{})}
		go l.awaitRelief(l.parking)
	}
	if l.ParkBehind(frames); !l.blocked {
		l.blocked = true
		l.protocol.Blocked(blocked.Reason)
	}
}

// ParkBehind adds to frames that are already parked.
func (l *Link) ParkBehind(frames []byte) {
	l.parking.frames = append(l.parking.frames, frames...)
	l.heart.parked.Add(int64(len(frames)))
	l.parkedClaim.Set(int64(cap(l.parking.frames)))
}

// Await waits for relief without reading on. It is for Handle, where nothing that
// could go past is to be expected.
func (l *Link) Await(blocked *core.Blocked) error {
	l.out.Flush()
	l.protocol.Blocked(blocked.Reason)
	defer l.protocol.Blocked("")
	for l.reason.Load() == nil {
		select {
		case <-blocked.Relief:
			return nil
		case <-l.pokes:
		}
	}
	return *l.reason.Load()
}

func (l *Link) awaitRelief(p *parking) {
	select {
	case <-p.gone:
	case <-p.relief:
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.reason.Load() == nil {
			l.pokeLocked()
		}
	}
}

func (l *Link) parkingFull() bool {
	if l.parking == nil {
		return false
	}
	parked := l.heart.parked.Load()
	return parked >= maxParkedBytes || parked >= crampedParkedBytes && l.parkedClaim.Cramped() || l.parkedClaim.Exhausted()
}

func (l *Link) leaveParking() {
	if p := l.parking; p != nil {
		close(p.gone)
		l.heart.parked.Add(-int64(len(p.frames)))
		l.parking = nil
	}
}

// unpark tries the parked frames again, if relief has come.
func (l *Link) unpark() error {
	p := l.parking
	select {
	case <-p.relief:
	default:
		return nil
	}
	l.leaveParking()
	l.protocol.Resume()
	_, err := l.protocol.Handle(p.frames)
	if l.parking == nil {
		l.parkedClaim.Set(0)
		l.blocked = false
		l.protocol.Blocked("")
	}
	return err
}
