package client

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/http"

	"github.com/warrenmq/warren/core/message"
)

// Adopt puts messages straight into a queue, and returns once they are safe. It also
// counts the tries that failed with no telling whether they stored the messages.
func (c *Client) Adopt(ctx context.Context, vhost, queue string, messages []message.Message) (unanswered int, err error) {
	size := 0
	for _, m := range messages {
		size += 4 + len(m)
	}
	call := Call{Method: http.MethodPost, Path: Path("warren", "adopt", vhost, queue),
		Header: http.Header{"Content-Type": {"application/octet-stream"}}, Body: make([]byte, 0, size)}
	for _, m := range messages {
		call.Body = append(binary.BigEndian.AppendUint32(call.Body, uint32(len(m))), m...)
	}
	err = c.persist(ctx, func() error {
		err := c.DoOnce(ctx, call)
		dial, failed := errors.AsType[*net.OpError](err)
		if status := Status(err); err != nil && status/100 != 4 && status != http.StatusServiceUnavailable && (!failed || dial.Op != "dial") {
			unanswered++
		}
		return err
	})
	return unanswered, err
}
