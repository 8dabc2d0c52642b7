package messaging

import (
	"fmt"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

// link is a connection to the core with one session. The goroutine that drives
// it also pulls its output.
type link struct {
	conn    *core.Connection
	out     *core.Output
	session *core.Session
	woken   chan struct{}

	// What has been pulled.
	started    bool // the consumer has
	deliveries []core.Delivery
	err        error // why there will be no more
}

func newLink(broker *core.Broker, conn *core.Connection) *link {
	l := &link{conn: conn, woken: make(chan struct{}, 1)}
	l.out = broker.NewOutput(l)
	l.session = conn.NewSession(l.out, l)
	return l
}

func (l *link) Wake() {
	select {
	case l.woken <- struct{}{}:
	default:
	}
}

func (l *link) Flush() { l.Wake() }

func (l *link) Reply([]byte) { l.started = true }

func (l *link) Deliver(_ *core.Consumer, batch []core.Delivery) {
	l.deliveries = append(l.deliveries, batch...)
}

var errQueueDeleted = fmt.Errorf("%w: the queue was deleted", core.ErrNotFound)

func (l *link) Cancelled(*core.Consumer) { l.err = errQueueDeleted }
func (l *link) Failed(err error)         { l.err = err }

// These answer calls that a link never makes.
func (*link) Got(core.Delivery, int)       {}
func (*link) Confirm(uint64, uint64, bool) {}
func (*link) Returned(message.Message)     {}

// pull collects what is there, up to the first batch of deliveries. The core bounds its size.
func (l *link) pull() {
	l.out.Flush()
	for l.out.Pull() {
		if len(l.deliveries) > 0 {
			l.Wake() // the core will not, until Pull has returned false
			return
		}
	}
}

// take hands over the deliveries so far.
func (l *link) take() []core.Delivery {
	taken := l.deliveries
	l.deliveries = nil
	return taken
}

// release puts back leased deliveries that did not reach the client.
func (l *link) release(queue string, deliveries []core.Delivery) {
	var changes []core.LeaseChange
	for _, d := range deliveries {
		if d.Lease != nil {
			changes = append(changes, core.LeaseChange{Lease: d.Lease.Lease, Action: core.LeaseRelease})
		}
	}
	if len(changes) > 0 {
		_ = l.session.SettleLeases(queue, changes) // failing that, they run out
		l.out.Flush()
	}
}

// stop ends the session's consumer. Leases can still be settled.
func (l *link) stop() {
	l.session.Close()
	l.out.Flush()
	for l.out.Pull() {
	}
}

func (l *link) close() {
	l.stop()
	l.conn.Close()
}
