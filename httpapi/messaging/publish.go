package messaging

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"strconv"
	"unsafe"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/internal/front"
)

type publishParams struct {
	api.PublishOptions
	Headers headerParams `json:"header.NAME" doc:"A header, with any name in place of NAME. Its value is a string or, if it is repeated, an array."`
}

type exchangeParams struct {
	Key string `json:"key" doc:"The routing key."`
	publishParams
}

func publishToQueue(c *call, p *publishParams, body *rawBody) (*api.Published, error) {
	return c.publish(&api.PublishItem{Queue: c.name}, p, *body, core.NoJob)
}

func publishToExchange(c *call, p *exchangeParams, body *rawBody) (*api.Published, error) {
	return c.publish(&api.PublishItem{Exchange: c.name, Key: p.Key}, &p.publishParams, *body, core.NoJob)
}

// publish sends the request's body to the item's target.
func (c *call) publish(item *api.PublishItem, p *publishParams, body []byte, job core.JobMode) (*api.Published, error) {
	headers, err := p.Headers.table()
	if err != nil {
		return nil, err
	}
	h := c.R.Header
	item.PublishOptions, item.Headers = p.PublishOptions, api.Table(headers)
	item.ContentType, item.IdempotencyKey = h.Get("Content-Type"), h.Get("Idempotency-Key")
	item.ContentEncoding = cmp.Or(item.ContentEncoding, h.Get("Content-Encoding"))
	if item.ID == "" && job == core.NoJob { // a job's message gets the job's id
		item.ID = rand.Text()
	}
	m, err := c.compose(item, body)
	if err != nil {
		return nil, err
	}
	result, err := c.submit(item, m, job)
	if result.Status == http.StatusOK {
		c.status = result.Status
	}
	return &api.Published{ID: result.ID, Duplicate: result.Duplicate, Routed: result.Routed}, err
}

func (c *call) submit(item *api.PublishItem, m message.Message, job core.JobMode) (result api.PublishResult, err error) {
	receipt, err := c.Session.Submit(core.Submission{Message: m, IdempotencyKey: item.IdempotencyKey, Job: job})
	switch {
	case err != nil:
		return result, err
	case receipt.Refused:
		return result, front.Problem(http.StatusTooManyRequests, "a queue is full and refused the message: try again once its consumers have caught up")
	case receipt.Duplicate:
		return api.PublishResult{Status: http.StatusOK, ID: receipt.ID, Duplicate: true}, nil
	case receipt.Routed:
		return api.PublishResult{Status: http.StatusCreated, ID: receipt.ID}, nil
	case item.Queue != "":
		return result, front.Problem(http.StatusNotFound, "no queue '%s' in vhost '%s'; check the name and the vhost, or create it first", item.Queue, c.vhost)
	case isFalse(item.Mandatory):
		return api.PublishResult{Status: http.StatusOK, ID: receipt.ID, Routed: new(false)}, nil
	}
	return result, front.Problem(http.StatusUnprocessableEntity,
		"no queue is bound to exchange '%s' for key '%s'; bind one, or set mandatory to false to have such messages dropped", item.Exchange, item.Key)
}

func publishBatch(c *call, _ *none, req *api.PublishRequest) (*api.PublishResults, error) {
	if req.Messages == nil {
		return nil, badRequest(`the body needs "messages", a list`)
	}
	if len(req.Messages) > api.MaxBatch {
		return nil, front.Problem(http.StatusRequestEntityTooLarge, "the batch has %d messages: split it into batches of at most %d", len(req.Messages), api.MaxBatch)
	}
	key := c.R.Header.Get("Idempotency-Key")
	if err := checkShort("the idempotency key", key); err != nil {
		return nil, err
	}
	messages := make([]message.Message, len(req.Messages))
	for i := range messages {
		var err error
		if messages[i], err = c.composeItem(&req.Messages[i]); err != nil {
			p := c.server.explain(err)
			return nil, front.Problem(p.Status, "messages[%d]: %s; none of the batch was sent", i, p.Detail)
		}
		if item := &req.Messages[i]; key != "" && item.IdempotencyKey == "" {
			item.IdempotencyKey = key + "\n" + strconv.Itoa(i)
		}
	}
	results := make([]api.PublishResult, len(messages))
	for i, m := range messages {
		var err error
		if results[i], err = c.submit(&req.Messages[i], m, core.NoJob); err != nil {
			p := c.server.explain(err)
			results[i] = api.PublishResult{Status: p.Status, ID: req.Messages[i].ID, Detail: p.Detail}
		}
	}
	return &api.PublishResults{Results: results}, nil
}

func (c *call) composeItem(item *api.PublishItem) (message.Message, error) {
	body := item.BodyBase64
	if item.Body != nil {
		if body != nil {
			return nil, badRequest(`a message has "body" or "body_base64", not both`)
		}
		body = unsafe.Slice(unsafe.StringData(*item.Body), len(*item.Body)) // it is only copied from
	}
	if item.ID == "" {
		item.ID = rand.Text()
	}
	m, err := c.compose(item, body)
	if err != nil {
		return nil, err
	}
	return m, c.Session.CheckMessage(m)
}
