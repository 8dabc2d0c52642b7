package messaging

import (
	"net/http"

	"github.com/warrenmq/warren/httpapi/internal/front"
	"github.com/warrenmq/warren/transports"
)

// The largest JSON bodies.
const (
	maxBatchBytes = 64 << 20
	maxJSONBytes  = 1 << 20
)

func (c *call) checkSize(bytes int64) error {
	limit := int64(maxJSONBytes)
	switch c.route.carries {
	case oneMessage:
		return c.Session.CheckSize(uint64(bytes))
	case manyMessages:
		limit = maxBatchBytes
	}
	if bytes > limit {
		return front.Problem(http.StatusRequestEntityTooLarge, "this route takes a body of at most %d MiB: split the request", limit>>20)
	}
	return nil
}

// readBody holds back only messages and large bodies when memory is short: acks are what frees it.
func (c *call) readBody() (data []byte, err error) {
	if c.R.ContentLength == 0 {
		return nil, nil
	}
	c.body = newBuffer()
	c.body.data, err = c.ReadBody(c.body.data, func(size int64, fresh int) error {
		if err := c.checkSize(size); err != nil || fresh == 0 || c.route.carries == noMessage && size <= transports.SmallBodyBytes {
			return err
		}
		return c.Session.Reserve(fresh)
	})
	return c.body.data, err
}
