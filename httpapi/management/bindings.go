package management

import (
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

type bindingForm struct {
	rabbitjson.Binding
	PropertiesKey string `json:"properties_key"`
}

// propertiesKey tells apart the bindings between the same two ends.
func propertiesKey(b core.BindingSpec) string {
	key := strings.ReplaceAll(url.QueryEscape(b.Key), "~", "%7E")
	if len(b.Args) > 0 {
		digest := sha256.Sum256([]byte(b.Args.Canonical()))
		return key + "~" + base64.RawURLEncoding.EncodeToString(digest[:9])
	} else if key == "" {
		return "~"
	}
	return key
}

func showBinding(vhost string, b core.BindingSpec) bindingForm {
	return bindingForm{rabbitjson.ShowBinding(vhost, b), propertiesKey(b)}
}

// implicit is the binding that every queue has to the default exchange.
func implicit(q core.Queue) core.BindingSpec {
	return core.BindingSpec{Destination: q.Name(), Key: q.Name()}
}

func listBindings(c *call) error {
	all := visible(c, func(vhost string) []core.Binding {
		queues, declared := c.broker.Queues(vhost), c.broker.Bindings(vhost)
		list := make([]core.Binding, len(queues), len(queues)+len(declared))
		for i, q := range queues {
			list[i] = core.Binding{VHost: q.VHost(), BindingSpec: implicit(q)}
		}
		return append(list, declared...)
	})
	name := func(b core.Binding) string { return b.Destination }
	show := func(b core.Binding) bindingForm { return showBinding(b.VHost, b.BindingSpec) }
	return listing[core.Binding, bindingForm]{name: name, show: show}.send(c, all)
}

// sendBindings is for those of the path's vhost.
func (c *call) sendBindings(specs []core.BindingSpec) error {
	name := func(b core.BindingSpec) string { return b.Destination }
	show := func(b core.BindingSpec) bindingForm { return showBinding(c.vhost, b) }
	return listing[core.BindingSpec, bindingForm]{name: name, show: show}.send(c, specs)
}

func listBindingsFrom(c *call) error {
	if exchange := c.exchange("exchange"); exchange != "" {
		return c.sendBindings(c.broker.BindingsFrom(c.vhost, exchange))
	}
	show := func(q core.Queue) bindingForm { return showBinding(c.vhost, implicit(q)) }
	return listing[core.Queue, bindingForm]{name: core.Queue.Name, show: show}.send(c, c.broker.Queues(c.vhost))
}

// ends returns the source and the destination that the path names.
func (c *call) ends() core.BindingSpec {
	if queue := c.name("queue"); queue != "" {
		return core.BindingSpec{Source: c.exchange("exchange"), Destination: queue}
	}
	return core.BindingSpec{Source: c.exchange("exchange"), Destination: c.exchange("destination"), ToExchange: true}
}

// leadingTo lists the bindings to the path's destination.
func (c *call) leadingTo() []core.BindingSpec {
	ends := c.ends()
	if ends.ToExchange {
		return c.broker.BindingsTo(c.vhost, ends.Destination)
	}
	if q, ok := c.broker.Queue(c.vhost, ends.Destination); ok {
		return append([]core.BindingSpec{implicit(q)}, q.Bindings()...)
	}
	return nil
}

func (c *call) between() []core.BindingSpec {
	source := c.exchange("exchange")
	return only(c.leadingTo(), func(b core.BindingSpec) bool { return b.Source == source })
}

func listBindingsTo(c *call) error      { return c.sendBindings(c.leadingTo()) }
func listBindingsBetween(c *call) error { return c.sendBindings(c.between()) }

func (c *call) binding() (core.BindingSpec, error) {
	key := c.name("key")
	// Scripts often encode a routing key only once, or in another way.
	decoded, err := url.QueryUnescape(key)
	plain := err == nil && !strings.Contains(key, "~")
	b, ok := first(c.between(), func(b core.BindingSpec) bool {
		return propertiesKey(b) == key || plain && b.Key == decoded && len(b.Args) == 0
	})
	if !ok {
		return b, errNotFound
	}
	return b, nil
}

func getBinding(c *call) error {
	b, err := c.binding()
	if err != nil {
		return err
	}
	return answer(c, showBinding(c.vhost, b))
}

func postBinding(c *call, s *core.Session) error {
	spec := c.ends()
	if err := c.read(func(o *object) { spec.Key, spec.Args = o.Short("routing_key"), o.Table("arguments") }); err != nil {
		return err
	}
	if err := c.checkNesting(spec.Args); err != nil {
		return err
	}
	c.W.Header().Set("Location", escape(spec.Destination)+"/"+escape(propertiesKey(spec)))
	return c.put(false, s.Bind(spec))
}

// escape encodes a segment so that it reads the same as a path and as a query.
func escape(segment string) string { return strings.ReplaceAll(url.QueryEscape(segment), "+", "%20") }

func deleteBinding(c *call, s *core.Session) error {
	b, err := c.binding()
	if err == nil {
		err = s.Unbind(b)
	}
	return c.done(err)
}
