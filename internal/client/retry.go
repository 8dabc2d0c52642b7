package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/warrenmq/warren/httpapi/api"
)

// passing is a failure that may be over by the next try.
type passing struct {
	error
	after time.Duration
}

func (p passing) Unwrap() error { return p.error }

// Unavailable reports whether the broker was still busy or away when a call gave up.
func Unavailable(err error) bool {
	_, is := errors.AsType[passing](err)
	return is
}

func isPassing(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}

// persist repeats try for as long as it fails in passing and there is time.
func (c *Client) persist(ctx context.Context, try func() error) error {
	var deadline time.Time
	for wait := 100 * time.Millisecond; ; wait = min(2*wait, 5*time.Second) {
		err := try()
		p, again := errors.AsType[passing](err)
		if !again || c.config.RetryFor == 0 || ctx.Err() != nil {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(c.config.RetryFor)
			c.note(fmt.Sprintf("%v; trying again for %s", err, api.Duration(c.config.RetryFor)))
		}
		left := time.Until(deadline)
		if left <= 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(min(max(wait, p.after), left)):
		}
	}
}
