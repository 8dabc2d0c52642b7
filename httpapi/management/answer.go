package management

import (
	"net/http"
	"strconv"

	"github.com/segmentio/encoding/json"
)

const (
	jsonType   = "application/json"
	binaryType = "application/octet-stream"
	textType   = "text/plain; charset=utf-8"
)

// named is the JSON form of a thing of which only the name is told.
type named struct {
	Name string `json:"name"`
}

// appendJSON writes bytes that are not UTF-8 as U+FFFD.
func appendJSON[T any](dst []byte, v *T) []byte {
	dst, err := json.Append(dst, v, json.SortMapKeys)
	if err != nil {
		panic("an answer has no JSON form: " + err.Error())
	}
	return dst
}

// begin sends the status. From here on an error can only break the response off.
func (c *call) begin(status int, contentType string) {
	c.W.Header().Set("Content-Type", contentType)
	c.W.WriteHeader(status)
	c.answered = true
}

// Write sends part of a response. If no status has gone out, that is 200.
func (c *call) Write(data []byte) (int, error) {
	c.answered = true
	if err := c.Send(data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// answer sends one value, cut down to the columns that were asked for.
func answer[T any](c *call, v T) error { return answerWith(c, http.StatusOK, v) }

func answerWith[T any](c *call, status int, v T) error {
	wanted, err := parseColumns(c.query.Get("columns"))
	if err != nil {
		return err
	}
	data := append(appendColumns(nil, &v, wanted), '\n')
	c.W.Header().Set("Content-Length", strconv.Itoa(len(data)))
	c.begin(status, jsonType)
	return c.Send(data)
}

// fixed returns a handler whose answer is always the same.
func fixed[T any](v T) func(*call) error {
	return func(c *call) error { return answer(c, v) }
}

// done answers a change with 204, once it is safe, unless it failed.
func (c *call) done(err error) error { return c.put(true, err) }

// put is done for a change that may have created something.
func (c *call) put(existed bool, err error) error {
	if err == nil && c.link != nil {
		err = c.link.Session.AwaitSafe()
	}
	switch {
	case err != nil:
		return err
	case existed:
		c.W.WriteHeader(http.StatusNoContent)
	default:
		c.W.WriteHeader(http.StatusCreated)
	}
	return nil
}

// sendBytes is how much of a long answer is gathered for one write.
const sendBytes = 64 << 10

// spill sends what has been gathered, if that is enough, and returns the buffer.
func (c *call) spill(data []byte) ([]byte, error) {
	if len(data) < sendBytes {
		return data, nil
	}
	return data[:0], c.Send(data)
}
