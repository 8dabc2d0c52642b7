package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/warrenmq/warren/httpapi/api"
)

const pageSize = 100

// Peek shows a queue's first messages, or all if limit is 0, a page at a time. It changes nothing.
func (c *Client) Peek(ctx context.Context, queue string, limit int, show func([]api.Message) error) error {
	r := request{method: http.MethodGet, path: route("queues", queue, "/messages"), query: url.Values{}}
	for seen := 0; limit == 0 || seen < limit; {
		r.query.Set("limit", strconv.Itoa(nextSize(pageSize, limit, seen)))
		page, err := call[api.Page](ctx, c, r)
		if err != nil {
			return err
		}
		if err := show(page.Messages); err != nil || page.Next == "" {
			return err
		}
		seen += len(page.Messages)
		r.query.Set("after", page.Next)
	}
	return nil
}

// ReadStream returns up to most of a stream's messages, from an offset as in x-stream-offset.
func (c *Client) ReadStream(ctx context.Context, vhost, stream, offset string, most int) ([]api.Message, error) {
	query := url.Values{"vhost": {vhost}, "offset": {offset}, "max": {strconv.Itoa(most)}}
	answer, err := call[api.Received](ctx, c, request{method: http.MethodPost, path: route("queues", stream, "/receive"), query: query})
	return answer.Messages, err
}

// nextSize is how many to ask for so as not to pass limit, of which 0 is none.
func nextSize(most, limit, done int) int {
	if limit == 0 {
		return most
	}
	return min(most, limit-done)
}

// Redrive moves a queue's dead letters and returns how many. It is tried only
// once, since a request that fails may have moved some.
func (c *Client) Redrive(ctx context.Context, queue string, what api.RedriveRequest) (int, error) {
	r, err := post(route("queues", queue, "/redrive"), what)
	if err != nil {
		return 0, err
	}
	answer, err := callOnce[api.Redriven](ctx, c, r)
	return answer.Moved, err
}
