package messaging

import (
	"cmp"
	"net/url"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/webhook"
)

// Webhook is the answer to GET /v1/webhooks/{name}.
type Webhook struct {
	Name        string       `json:"name"`
	Queue       string       `json:"queue"`
	URL         string       `json:"url"`
	Concurrency int          `json:"concurrency"`
	Timeout     api.Duration `json:"timeout"`
	Creator     string       `json:"creator" doc:"The user whose rights it runs with."`
	webhook.Status
}

// Webhooks is the answer to GET /v1/webhooks.
type Webhooks struct {
	Webhooks []Webhook `json:"webhooks"`
}

func putWebhook(c *call, _ *none, req *api.WebhookRequest) (*api.WebhookSecret, error) {
	hook := core.Webhook{
		Name: c.name, Queue: req.Queue, URL: req.URL, Secret: webhook.NewSecret(),
		Concurrency: cmp.Or(req.Concurrency, webhook.DefaultConcurrency), Timeout: cmp.Or(time.Duration(req.Timeout), webhook.DefaultTimeout),
	}
	switch {
	case hook.Queue == "" || hook.URL == "":
		return nil, badRequest(`a webhook needs a "queue" and a "url"`)
	case hook.Concurrency < 1 || hook.Concurrency > webhook.MaxConcurrency:
		return nil, badRequest(`"concurrency" must be from 1 to %d`, webhook.MaxConcurrency)
	case hook.Timeout > webhook.MaxTimeout:
		return nil, badRequest(`"timeout" can be at most %s`, api.Duration(webhook.MaxTimeout))
	}
	if err := checkShort("queue", hook.Queue); err != nil {
		return nil, err
	}
	if err := c.server.webhooks.Check(hook.URL); err != nil {
		return nil, badRequest(`invalid "url": %v`, err)
	}
	if old, err := c.Session.Webhook(c.name); err == nil && !req.RotateSecret {
		hook.Secret = old.Secret
	}
	hook, err := c.Session.PutWebhook(hook)
	c.W.Header()["Cache-Control"] = noStore
	return &api.WebhookSecret{Secret: hook.Secret}, c.syncWebhooks(err)
}

// syncWebhooks carries out a change, unless it failed.
func (c *call) syncWebhooks(err error) error {
	if err != nil {
		return err
	}
	defer c.server.webhooks.Sync()
	return c.Session.AwaitSafe()
}

func getWebhook(c *call, _, _ *none) (*Webhook, error) {
	hook, err := c.Session.Webhook(c.name)
	if err != nil {
		return nil, err
	}
	return new(c.describeWebhook(hook)), nil
}

func listWebhooks(c *call, _, _ *none) (*Webhooks, error) {
	hooks, err := c.Session.Webhooks()
	list := make([]Webhook, len(hooks))
	for i, hook := range hooks {
		list[i] = c.describeWebhook(hook)
	}
	return &Webhooks{list}, err
}

func (c *call) describeWebhook(hook core.Webhook) Webhook {
	if target, err := url.Parse(hook.URL); err == nil {
		hook.URL = target.Redacted()
	}
	return Webhook{
		Name: hook.Name, Queue: hook.Queue, URL: hook.URL, Concurrency: hook.Concurrency, Timeout: api.Duration(hook.Timeout),
		Creator: hook.Creator, Status: c.server.webhooks.Status(c.vhost, hook.Name),
	}
}

func deleteWebhook(c *call, _, _ *none) (*none, error) {
	return &none{}, c.syncWebhooks(c.Session.DeleteWebhook(c.name))
}

// SyncWebhooks stops those that have gone with their vhost.
func (s *Server) SyncWebhooks() { s.webhooks.Sync() }
