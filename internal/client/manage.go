package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
)

// Path returns the management API's path that has these segments, each escaped.
func Path(segments ...string) string {
	var b strings.Builder
	b.WriteString("/api")
	for _, s := range segments {
		b.WriteString("/" + segment(s))
	}
	return b.String()
}

// Call is a request to the management API.
type Call struct {
	Method string // GET if empty
	Path   string
	Query  url.Values
	Header http.Header // the Content-Type is JSON unless this names one
	Body   []byte
}

func (r Call) request() request {
	header := http.Header{"Content-Type": {"application/json"}}
	maps.Copy(header, r.Header)
	return request{method: r.Method, path: r.Path, query: r.Query, header: header, body: r.Body}
}

// Ask makes a call that is safe to repeat, and decodes its answer.
func Ask[Answer any](ctx context.Context, c *Client, r Call) (Answer, error) {
	return call[Answer](ctx, c, r.request())
}

// Do makes a call that is safe to repeat, and ignores its answer.
func (c *Client) Do(ctx context.Context, r Call) error {
	return c.persist(ctx, func() error { return c.DoOnce(ctx, r) })
}

// DoOnce is Do for a call that could do harm if repeated.
func (c *Client) DoOnce(ctx context.Context, r Call) error {
	_, err := c.fetch(ctx, r.request())
	return err
}

// Download copies the answer to a GET of path, such as Path("warren", "backup"), to w.
// It fails if the answer is cut short, and is not repeated once that has begun.
func (c *Client) Download(ctx context.Context, path string, w io.Writer) error {
	return c.stream(ctx, Call{Path: path}, func(body io.Reader) error {
		if _, err := io.Copy(w, body); err != nil {
			return fmt.Errorf("downloading from %s: %w", c.base, err)
		}
		return nil
	})
}

// Each hands over the items of a list as they arrive. One request gives a
// consistent list, which pages would not, and none of it is kept here.
func Each[Item any](ctx context.Context, c *Client, r Call, use func(Item) error) error {
	return c.stream(ctx, r, func(body io.Reader) error {
		list := json.NewDecoder(body)
		if start, _ := list.Token(); start != json.Delim('[') {
			return errors.New(c.stranger())
		}
		for list.More() {
			var item Item
			if err := list.Decode(&item); err != nil {
				return fmt.Errorf("reading a list from %s: %w", c.base, err)
			}
			if err := use(item); err != nil {
				return err
			}
		}
		if _, err := list.Token(); err != nil {
			return fmt.Errorf("the list from %s was cut short: %w", c.base, err)
		}
		return nil
	})
}

func (c *Client) stream(ctx context.Context, r Call, read func(io.Reader) error) error {
	var body io.ReadCloser
	err := c.persist(ctx, func() error {
		resp, err := c.open(ctx, r.request()) //nolint:bodyclose // closed below
		if err == nil {
			body = resp.Body
		}
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	return read(body)
}
