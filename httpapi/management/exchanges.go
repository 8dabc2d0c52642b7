package management

import (
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

type exchangeForm struct {
	rabbitjson.Exchange
	Policy    string  `json:"policy,omitempty"`
	Alternate *string `json:"alternate_exchange,omitempty"`
	Delayed   int     `json:"messages_delayed"`
	Stats     struct {
		In         uint64  `json:"publish_in"`
		InDetails  details `json:"publish_in_details"`
		Out        uint64  `json:"publish_out"`
		OutDetails details `json:"publish_out_details"`
		unroutable
	} `json:"message_stats"`
}

func showExchange(x core.ExchangeStatus) exchangeForm {
	form := exchangeForm{Exchange: rabbitjson.ShowExchange(x.VHost, x.ExchangeSpec), Policy: x.Policy, Alternate: x.Alternate, Delayed: x.Delayed}
	form.Stats.In, form.Stats.InDetails = sum(&x.Traffic, core.Published)
	form.Stats.Out, form.Stats.OutDetails = sum(&x.Traffic, core.Routed)
	form.Stats.unroutable = showUnroutable(&x.Traffic)
	return form
}

func listExchanges(c *call) error {
	name := func(x core.ExchangeStatus) string { return x.Name }
	return listing[core.ExchangeStatus, exchangeForm]{name: name, show: showExchange}.send(c, visible(c, c.broker.Exchanges))
}

func getExchange(c *call) error {
	x, ok := c.broker.Exchange(c.vhost, c.exchange("exchange"))
	if !ok {
		return errNotFound
	}
	return answer(c, showExchange(x))
}

func putExchange(c *call, s *core.Session) error {
	var spec core.ExchangeSpec
	if err := c.read(func(o *object) { spec = rabbitjson.ReadExchange(o, c.exchange("exchange"), false) }); err != nil {
		return err
	}
	if err := c.checkNesting(spec.Args); err != nil {
		return err
	}
	_, existed := c.broker.Exchange(c.vhost, spec.Name)
	return c.put(existed, s.DeclareExchange(spec))
}

func deleteExchange(c *call, s *core.Session) error {
	var ifUnused bool
	if err := c.flags(map[string]*bool{"if-unused": &ifUnused}); err != nil {
		return err
	}
	x, ok := c.broker.Exchange(c.vhost, c.exchange("exchange"))
	if !ok {
		return errNotFound
	}
	return c.done(s.DeleteExchange(x.Name, ifUnused))
}
