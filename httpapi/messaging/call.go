package messaging

import (
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/warrenmq/warren/core"
)

// call is one request.
type call struct {
	*link // from login on

	server  *Server
	route   *route
	w       http.ResponseWriter
	r       *http.Request
	control http.ResponseController

	vhost, token string
	name         string  // from the path
	body         *buffer // the request's; what was decoded from it refers to it
	status       int     // of the answer, if not the route's first

	// For abort, on another goroutine.
	output  atomic.Pointer[core.Output]
	aborted atomic.Bool
}

const (
	// stallTimeout is how long a client may take over one piece of a body, in either direction.
	stallTimeout = 30 * time.Second
	pieceBytes   = 256 << 10
)

// abort ends the call's waits for its client and for the disk. The caller makes
// sure that the handler has not returned.
func (c *call) abort() {
	c.aborted.Store(true)
	past := time.Unix(1, 0)
	_, _ = c.control.SetReadDeadline(past), c.control.SetWriteDeadline(past) // they fail once the client has gone
	if out := c.output.Load(); out != nil {
		out.Interrupt()
	}
}

// allowStall moves a deadline on, unless that would undo an abort.
func (c *call) allowStall(setDeadline func(time.Time) error) error {
	if _ = setDeadline(time.Now().Add(stallTimeout)); c.aborted.Load() {
		return errStopping
	}
	return nil
}

func (c *call) finish() {
	if c.link != nil {
		c.close()
	}
	if c.body != nil {
		c.body.free()
	}
}

// wait returns when the link has something to pull or one of the channels, which
// may be nil, is ready. It reports whether that was the timer's.
func (c *call) wait(timer <-chan time.Time, changed <-chan struct{}) (timeUp bool, err error) {
	select {
	case <-c.woken:
	case <-changed:
	case <-timer:
		timeUp = true
	case <-c.r.Context().Done():
		err = errHungUp
	case <-c.server.closing:
		err = errStopping
	}
	return timeUp, err
}

// send writes to the client and flushes, so that a failure is known.
func (c *call) send(data []byte) error {
	for len(data) > 0 {
		if err := c.allowStall(c.control.SetWriteDeadline); err != nil {
			return err
		}
		n, err := c.w.Write(data[:min(len(data), pieceBytes)])
		if err != nil {
			return err
		}
		data = data[n:]
	}
	if err := c.control.Flush(); err != nil {
		return err
	}
	// Over HTTP/2 a deadline would end even a stream that is idle.
	_ = c.control.SetWriteDeadline(time.Time{})
	return nil
}

// Header values that all answers share. Their capacity keeps an append from writing to them.
var (
	jsonType = []string{"application/json"}
	noStore  = []string{"no-store"}
)

// answer sends v as the response. Its error says that the client has not got it.
func answer[T any](c *call, status int, v *T) error {
	buf := newBuffer()
	defer buf.free()
	buf.data = append(appendJSON(buf.data, v), '\n')
	h := c.w.Header()
	h["Content-Type"], h["Content-Length"] = jsonType, []string{strconv.Itoa(len(buf.data))}
	if c.r.Method == http.MethodGet {
		h["Cache-Control"] = noStore
	}
	c.w.WriteHeader(status)
	return c.send(buf.data)
}

// appendJSON appends one line: line ends within strings are escaped.
func appendJSON[T any](dst []byte, v *T) []byte {
	dst, err := json.Append(dst, v, 0)
	if err != nil {
		panic("an answer has no JSON form: " + err.Error())
	}
	return dst
}

type buffer struct{ data []byte }

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func newBuffer() *buffer { return buffers.Get().(*buffer) }

func (b *buffer) free() {
	const worthKeeping = 2 << 20
	if cap(b.data) <= worthKeeping {
		b.data = b.data[:0]
		buffers.Put(b)
	}
}
