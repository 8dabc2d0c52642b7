package front

import (
	"fmt"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

// Link is a connection to the core with one session. The goroutine that drives
// it also pulls its output.
type Link struct {
	Conn    *core.Connection
	Out     *core.Output
	Session *core.Session
	Woken   chan struct{}

	// What has been pulled.
	Started    bool // the consumer has
	Deliveries []core.Delivery
	Remaining  int   // in its queue, after the last get
	Err        error // why there will be no more
}

// Wake implements core.Writer.
func (l *Link) Wake() {
	select {
	case l.Woken <- struct{}{}:
	default:
	}
}

// Flush implements core.Writer.
func (l *Link) Flush() { l.Wake() }

// holder is the core.Holder of a Link. Request drops a stalled client by its own deadlines.
type holder struct{}

func (holder) Awaited() bool { return false }
func (holder) Room()         {}
func (holder) Shed(error)    {}

// sink is the core.Sink of a Link.
type sink Link

func (l *sink) Reply([]byte) { l.Started = true }

func (l *sink) Deliver(_ *core.Consumer, batch []core.Delivery) {
	l.Deliveries = append(l.Deliveries, batch...)
}

func (l *sink) Got(d core.Delivery, remaining int) {
	l.Deliveries, l.Remaining = append(l.Deliveries, d), remaining
}

var errQueueDeleted = fmt.Errorf("%w: the queue was deleted", core.ErrNotFound)

func (l *sink) Cancelled(*core.Consumer) { l.Err = errQueueDeleted }
func (l *sink) Failed(err error)         { l.Err = err }

// These answer calls that a link never makes.
func (*sink) Confirm(uint64, uint64, bool) {}
func (*sink) Returned(message.Message)     {}

// Pull collects what is there, up to the first batch of deliveries. The core bounds its size.
func (l *Link) Pull() {
	if l.Out.Flush(); len(l.Deliveries) == 0 {
		l.Out.Sending(0) // those that were taken have been written
	}
	for l.Out.Pull() {
		if len(l.Deliveries) > 0 {
			l.Wake() // the core will not, until Pull has returned false
			return
		}
	}
}

// Take hands over the deliveries so far.
func (l *Link) Take() []core.Delivery {
	taken := l.Deliveries
	l.Deliveries = nil
	return taken
}

// Release puts back leased deliveries that did not reach the client.
func (l *Link) Release(queue string, deliveries []core.Delivery) {
	var changes []core.LeaseChange
	for _, d := range deliveries {
		if d.Lease != nil {
			changes = append(changes, core.LeaseChange{Lease: d.Lease.Lease, Action: core.LeaseRelease})
		}
	}
	if len(changes) > 0 {
		_ = l.Session.SettleLeases(queue, changes) // failing that, they run out
		l.Out.Flush()
	}
}

// Stop ends the session's consumer. Leases can still be settled.
func (l *Link) Stop() {
	l.Session.Close()
	l.Out.Flush()
	for l.Out.Pull() {
	}
}

// Close ends the session and the connection.
func (l *Link) Close() {
	l.Stop()
	l.Conn.Close()
	l.Out.Release()
}
