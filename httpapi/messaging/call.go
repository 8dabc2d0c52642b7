package messaging

import (
	"cmp"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/internal/front"
)

// call is one request.
type call struct {
	front.Request
	*front.Link // from login on

	server *Server
	route  *route

	vhost, token string
	name         string  // from the path
	body         *buffer // the request's; what was decoded from it refers to it
	status       int     // of the answer, if not the route's first
}

// login gives the call its session.
func (c *call) login() error {
	id, err := c.Login(c.server.broker, c.server.options.Web, c.token)
	if err != nil {
		return err
	}
	c.vhost = cmp.Or(c.vhost, id.VHost, core.DefaultVHost)
	c.Link, err = c.Connect(c.server.broker, id, c.vhost)
	return err
}

// wait returns when the link has something to pull or one of the channels, which
// may be nil, is ready. It reports whether that was the timer's.
func (c *call) wait(timer <-chan time.Time, changed <-chan struct{}) (timeUp bool, err error) {
	return c.Wait(timer, c.Woken, changed)
}

func (c *call) finish() {
	if c.Link != nil {
		c.Close()
	}
	if c.body != nil {
		c.body.free()
	}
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
	h := c.W.Header()
	h["Content-Type"], h["Content-Length"] = jsonType, []string{strconv.Itoa(len(buf.data))}
	if c.R.Method == http.MethodGet {
		h["Cache-Control"] = noStore
	}
	c.W.WriteHeader(status)
	return c.Send(buf.data)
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
