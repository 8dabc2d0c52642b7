package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
)

// Send publishes one message, described by item, and returns its id once it is
// safe. It always has an idempotency key, so a retry cannot store it twice.
func (c *Client) Send(ctx context.Context, item api.PublishItem, body []byte) (id string, err error) {
	if item.IdempotencyKey == "" {
		item.IdempotencyKey = rand.Text()
	}
	if strings.ContainsFunc(item.ContentType+item.IdempotencyKey, unicode.IsControl) {
		return "", errors.New("--content-type and --idempotency-key cannot hold control characters")
	}
	r := request{method: http.MethodPost, path: route("queues", item.Queue, "/messages"), body: body}
	if r.query, err = parameters(item.PublishOptions); err != nil {
		return "", err
	}
	if item.Exchange != "" {
		r.path = route("exchanges", item.Exchange, "/messages")
		r.query.Set("key", item.Key)
	}
	for name, value := range message.Table(item.Headers).All() {
		r.query.Set("header."+string(name), value.String())
	}
	if r.header = (http.Header{"Idempotency-Key": {item.IdempotencyKey}}); item.ContentType != "" {
		r.header.Set("Content-Type", item.ContentType)
	}
	published, err := call[api.Published](ctx, c, r)
	return published.ID, err
}

// parameters goes by way of JSON, whose field names are the parameters' too.
func parameters(options api.PublishOptions) (url.Values, error) {
	encoded, err := json.Marshal(options)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	err = json.Unmarshal(encoded, &fields)
	query := url.Values{}
	for name, raw := range fields {
		text := string(raw)
		_ = json.Unmarshal(raw, &text) // a number or a boolean stays as it is written
		query.Set(name, text)
	}
	return query, err
}

// sendBatch returns a result for each item, with status 0 where none came. It
// repeats only the items that met back-pressure.
func (c *Client) sendBatch(ctx context.Context, items []api.PublishItem) ([]api.PublishResult, error) {
	results := make([]api.PublishResult, len(items))
	return results, c.persist(ctx, func() error {
		var batch api.PublishRequest
		var places []int
		for i, item := range items {
			if results[i].Status/100 != 2 {
				batch.Messages, places = append(batch.Messages, item), append(places, i)
			}
		}
		r, err := post("/v1/publish", batch)
		if err != nil {
			return err
		}
		answer, err := callOnce[api.PublishResults](ctx, c, r)
		if err != nil {
			return err
		}
		if len(answer.Results) != len(places) {
			return fmt.Errorf("%s gave %d results for %d messages", c.base, len(answer.Results), len(places))
		}
		var refused, busy error
		for i, result := range answer.Results {
			switch results[places[i]] = result; {
			case isPassing(result.Status):
				busy = passing{error: problem(result.Status, result.Detail)}
			case result.Status/100 != 2 && refused == nil:
				refused = problem(result.Status, result.Detail)
			}
		}
		if refused != nil {
			return refused
		}
		return busy
	})
}
