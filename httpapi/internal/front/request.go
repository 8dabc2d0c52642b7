// Package front holds what the messaging and the management API share: who may
// ask, a request's way into the core, and reads and writes that cannot stall.
// Its refusals are of type *api.Problem.
package front

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/core"
)

// Request is a request under way, from Requests.Enter to Requests.Leave.
type Request struct {
	W http.ResponseWriter
	R *http.Request

	control http.ResponseController
	closing <-chan struct{}

	// For Abort, on another goroutine.
	output  atomic.Pointer[core.Output]
	aborted atomic.Bool
}

const (
	// stallTimeout is how long a client may take over one piece of a body, in either direction.
	stallTimeout = 30 * time.Second
	pieceBytes   = 256 << 10
)

// Connect enters a vhost. The caller closes the link.
func (r *Request) Connect(broker *core.Broker, id core.Identity, vhost string) (*Link, error) {
	conn, err := broker.Connect(id, vhost)
	if err != nil {
		return nil, err
	}
	l := &Link{Conn: conn, Woken: make(chan struct{}, 1)}
	l.Out = broker.NewOutput(l)
	l.Out.Bound(holder{})
	l.Session = conn.NewSession(l.Out, (*sink)(l))
	r.output.Store(l.Out)
	return l, nil
}

// Disown keeps Abort away from a link that is to outlive the request.
func (r *Request) Disown() { r.output.Store(nil) }

// Abort ends the request's waits for its client and for the disk. The caller makes
// sure that the handler has not returned.
func (r *Request) Abort() {
	r.aborted.Store(true)
	past := time.Unix(1, 0)
	_, _ = r.control.SetReadDeadline(past), r.control.SetWriteDeadline(past) // they fail once the client has gone
	if out := r.output.Load(); out != nil {
		out.Interrupt()
	}
}

// Aborted reports whether Abort was called.
func (r *Request) Aborted() bool { return r.aborted.Load() }

// Closing is closed when the server wants its requests to end.
func (r *Request) Closing() <-chan struct{} { return r.closing }

// allowStall moves a deadline on, unless that would undo an abort.
func (r *Request) allowStall(setDeadline func(time.Time) error) error {
	if _ = setDeadline(time.Now().Add(stallTimeout)); r.Aborted() {
		return ErrStopping
	}
	return nil
}

// Wait returns when one of the channels, which may be nil, is ready. It reports
// whether that was the timer's.
func (r *Request) Wait(timer <-chan time.Time, woken, changed <-chan struct{}) (timeUp bool, err error) {
	select {
	case <-woken:
	case <-changed:
	case <-timer:
		timeUp = true
	case <-r.R.Context().Done():
		err = ErrHungUp
	case <-r.closing:
		err = ErrStopping
	}
	return timeUp, err
}

// Send writes to the client and flushes, so that a failure is known.
func (r *Request) Send(data []byte) error {
	for len(data) > 0 {
		if err := r.allowStall(r.control.SetWriteDeadline); err != nil {
			return err
		}
		n, err := r.W.Write(data[:min(len(data), pieceBytes)])
		if err != nil {
			return err
		}
		data = data[n:]
	}
	if err := r.control.Flush(); err != nil {
		return err
	}
	// Over HTTP/2 a deadline would end even a stream that is idle.
	_ = r.control.SetWriteDeadline(time.Time{})
	return nil
}

// MaxHeaderBytes keeps a message's properties within one AMQP frame of the usual size.
const MaxHeaderBytes = 120 << 10
