package messaging

import (
	"net/http"
	"strconv"
	"sync"

	"github.com/segmentio/encoding/json"
)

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
