package proxy

import (
	"io"
	"net/http"
	"sync"
	"time"
)

// stallTimeout is how long a client may take over one piece of a body, in either
// direction. The leader's own limit reaches only as far as the pipe.
const stallTimeout = 30 * time.Second

// call is the client's side of a request that is being forwarded. Setting a deadline
// fails only once the client has gone, and then so does what follows.
type call struct {
	http.ResponseWriter
	control *http.ResponseController
	req     *http.Request

	// The transport reads the body on a goroutine of its own, which can outlive the handler.
	mu                        sync.Mutex
	reading, complete, closed bool
}

func newCall(w http.ResponseWriter, req *http.Request) *call {
	return &call{ResponseWriter: w, control: http.NewResponseController(w), req: req, complete: req.ContentLength == 0}
}

func (c *call) WriteHeader(status int) {
	c.mu.Lock()
	early := !c.complete
	c.mu.Unlock()
	if early && status >= http.StatusOK && c.req.ProtoMajor == 1 {
		c.Header().Set("Connection", "close") // or net/http holds the answer until the body has come
	}
	c.ResponseWriter.WriteHeader(status)
}

func (c *call) Write(p []byte) (int, error) {
	defer c.limitWrite()()
	return c.ResponseWriter.Write(p)
}

// FlushError is what http.ResponseController calls.
func (c *call) FlushError() error {
	defer c.limitWrite()()
	return c.control.Flush()
}

// limitWrite returns what lifts the limit: over HTTP/2 it would end even an idle stream.
func (c *call) limitWrite() (lift func()) {
	_ = c.control.SetWriteDeadline(time.Now().Add(stallTimeout))
	return func() { _ = c.control.SetWriteDeadline(time.Time{}) }
}

// finish keeps the transport from the body. One that it never touched can still be served here.
func (c *call) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.closed = true; {
	case c.reading:
		_ = c.control.SetReadDeadline(time.Unix(1, 0))
	case !c.complete: // net/http may read on, to reuse the connection
		_ = c.control.SetReadDeadline(time.Now().Add(stallTimeout))
	}
}

type callBody call

func (c *callBody) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, http.ErrBodyReadAfterClose
	}
	if c.complete {
		return 0, io.EOF
	}
	_ = c.control.SetReadDeadline(time.Now().Add(stallTimeout))
	c.reading = true
	c.mu.Unlock()
	n, err := c.req.Body.Read(p)
	c.mu.Lock()
	if c.reading, c.complete = false, err == io.EOF; c.complete && !c.closed {
		_ = c.control.SetReadDeadline(time.Time{})
	}
	return n, err
}

func (*callBody) Close() error { return nil }
