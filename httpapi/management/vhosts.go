package management

import (
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

type vhostForm struct {
	rabbitjson.VHost
	Tracing      bool              `json:"tracing"`
	ClusterState map[string]string `json:"cluster_state"`
	lengths
	Stats messageStats `json:"message_stats"`
}

func (c *call) showVHost(v core.VHostStatus) vhostForm {
	t, g := c.totals(v.Name)
	return vhostForm{
		rabbitjson.ShowVHost(v.VHostSpec), v.Tracing, map[string]string{c.options.NodeName: "running"},
		c.showLengths(t.Depth, g), showStats(&t.Traffic),
	}
}

// vhosts lists the path's vhost or, without one, all that the caller sees.
func (c *call) vhosts() []core.VHostStatus {
	return only(c.broker.VHosts(), func(v core.VHostStatus) bool { return v.Name == c.vhost || c.vhost == "" && c.sees(v.Name) })
}

func listVHosts(c *call) error {
	name := func(v core.VHostStatus) string { return v.Name }
	return listing[core.VHostStatus, vhostForm]{name: name, show: c.showVHost}.send(c, c.vhosts())
}

func getVHost(c *call) error {
	v, ok := c.broker.VHost(c.vhost)
	if !ok {
		return errNotFound
	}
	return answer(c, c.showVHost(v))
}

func putVHost(c *call) error {
	v, existed := c.broker.VHost(c.vhost)
	v.Name = c.vhost
	if err := c.read(func(o *object) { v.VHostSpec = rabbitjson.ReadVHost(o, v.VHostSpec) }); err != nil {
		return err
	}
	return c.put(existed, c.broker.DefineVHost(v.VHostSpec, c.id.Name))
}

func deleteVHost(c *call) error {
	defer c.readings.forget(c.vhost)
	return c.done(c.changed(gone(c.broker.DeleteVHost(c.vhost))))
}

// changed follows what may have given or taken a right, and passes its error on.
func (c *call) changed(err error) error {
	c.options.Changed()
	return err
}

func (c *call) limits() (list []core.VHostLimits) {
	for _, v := range c.vhosts() {
		if v.Limits != (core.Limits{}) {
			list = append(list, core.VHostLimits{VHost: v.Name, Limits: v.Limits})
		}
	}
	return list
}

func vhostOfLimits(l core.VHostLimits) string { return l.VHost }

func listLimits(c *call) error {
	type form struct {
		VHost string            `json:"vhost"`
		Value rabbitjson.Limits `json:"value"`
	}
	show := func(l core.VHostLimits) form { return form{l.VHost, rabbitjson.ShowParameter(l).Value} }
	return listing[core.VHostLimits, form]{name: vhostOfLimits, show: show}.send(c, c.limits())
}

func putLimit(c *call) error {
	var limit *int
	err := c.read(func(o *object) {
		o.Need("value")
		limit = rabbitjson.ReadLimit(o, "value")
	})
	if err != nil {
		return err
	}
	return c.setLimit(limit)
}

func deleteLimit(c *call) error { return c.setLimit(nil) }

func (c *call) setLimit(limit *int) error {
	switch c.name("limit") {
	case rabbitjson.MaxConnections:
		return c.done(gone(c.broker.SetLimits(c.vhost, func(l *core.Limits) { l.MaxConnections = limit })))
	case rabbitjson.MaxQueues:
		return c.done(gone(c.broker.SetLimits(c.vhost, func(l *core.Limits) { l.MaxQueues = limit })))
	}
	return badRequest("unknown limit %.60q: use %s or %s", c.name("limit"), rabbitjson.MaxConnections, rabbitjson.MaxQueues)
}
