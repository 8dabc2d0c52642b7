package messaging

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/internal/front"
)

func (c *call) checkNesting(what string, t api.Table) error {
	if _, err := message.Table(t).Validate(c.server.options.MaxNesting); err != nil {
		return badRequest("invalid %s: %v (--max-nesting)", what, err)
	}
	return nil
}

func declareQueue(c *call, _ *none, req *api.QueueRequest) (*api.Queue, error) {
	if err := c.checkNesting("arguments", req.Arguments); err != nil {
		return nil, err
	}
	// A mistake in a binding should leave no queue behind.
	for _, b := range req.Bindings {
		if b.Exchange == "" {
			return nil, badRequest(`a binding needs an "exchange"`)
		}
		err := cmp.Or(checkShort("a binding's exchange", b.Exchange), checkShort("a binding's key", b.Key), c.checkNesting("arguments", b.Arguments))
		if err := cmp.Or(err, c.Session.CheckBinding(b.Exchange, c.name)); err != nil {
			return nil, err
		}
	}
	if _, err := c.Session.QueueArgs(c.name); !errors.Is(err, core.ErrNotFound) {
		c.status = http.StatusOK
	}
	info, err := c.Session.DeclareQueue(core.QueueSpec{Name: c.name, Durable: true, Args: message.Table(req.Arguments)})
	if err != nil {
		return nil, err
	}
	for _, b := range req.Bindings {
		if err := c.Session.Bind(core.BindingSpec{Source: b.Exchange, Destination: c.name, Key: b.Key, Args: message.Table(b.Arguments)}); err != nil {
			return nil, err
		}
	}
	return c.describeQueue(info)
}

func inspectQueue(c *call, _, _ *none) (*api.Queue, error) {
	info, err := c.Session.InspectQueue(c.name)
	if err != nil {
		return nil, err
	}
	return c.describeQueue(info)
}

func (c *call) describeQueue(info core.QueueInfo) (*api.Queue, error) {
	args, err := c.Session.QueueArgs(info.Name)
	return &api.Queue{
		Name: info.Name, Ready: info.Ready, Unacked: info.Unacked, Delayed: info.Delayed,
		Consumers: info.Consumers, Arguments: api.Table(args),
	}, err
}

type deleteParams struct {
	IfUnused bool `json:"if_unused" doc:"Refuse if a queue has consumers, or an exchange has bindings."`
}

type deleteQueueParams struct {
	deleteParams
	IfEmpty bool `json:"if_empty" doc:"Refuse if it has messages."`
}

func deleteQueue(c *call, p *deleteQueueParams, _ *none) (*none, error) {
	_, err := c.Session.DeleteQueue(c.name, p.IfUnused, p.IfEmpty)
	return &none{}, stillInUse(err)
}

func deleteExchange(c *call, p *deleteParams, _ *none) (*none, error) {
	return &none{}, stillInUse(c.Session.DeleteExchange(c.name, p.IfUnused))
}

func stillInUse(err error) error {
	if errors.Is(err, core.ErrPrecondition) {
		return front.Problem(http.StatusConflict, "%v; wait, or delete it without the condition", err)
	}
	return err
}

func declareExchange(c *call, _ *none, req *api.ExchangeRequest) (*api.Exchange, error) {
	if err := cmp.Or(checkShort("the type", req.Type), c.checkNesting("arguments", req.Arguments)); err != nil {
		return nil, err
	}
	if c.Session.CheckExchange(c.name) == nil {
		c.status = http.StatusOK
	}
	x := &api.Exchange{Name: c.name, Type: cmp.Or(req.Type, "direct"), Arguments: req.Arguments}
	return x, c.Session.DeclareExchange(core.ExchangeSpec{Name: x.Name, Kind: x.Type, Durable: true, Args: message.Table(x.Arguments)})
}
