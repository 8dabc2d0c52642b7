package management

import (
	"cmp"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

// A vhost's limits are the only runtime parameter, and the cluster's name the only global one.

func (c *call) parameters() []core.VHostLimits {
	if component := c.name("component"); component != "" && component != rabbitjson.LimitComponent {
		return nil
	}
	return c.limits()
}

func listParameters(c *call) error {
	return listing[core.VHostLimits, rabbitjson.Parameter]{name: vhostOfLimits, show: rabbitjson.ShowParameter}.send(c, c.parameters())
}

func getParameter(c *call) error {
	list := c.parameters()
	if len(list) == 0 || c.name("name") != "limits" {
		return errNotFound
	}
	return answer(c, rabbitjson.ShowParameter(list[0]))
}

const noParameters = "warren has no federation, shovels or other runtime parameters; a vhost's limits are under /api/vhost-limits"

func deleteParameter(c *call) error {
	if len(c.parameters()) > 0 {
		return badRequest(noParameters)
	}
	return errNotFound
}

func listGlobalParameters(c *call) error {
	type form = rabbitjson.GlobalParameter
	list := listing[form, form]{name: func(p form) string { return p.Name }, show: func(p form) form { return p }}
	return list.send(c, rabbitjson.GlobalParameters(c.broker.ClusterName()))
}

func (c *call) hasGlobalParameter() bool {
	return c.name("name") == rabbitjson.ClusterName && c.broker.ClusterName() != ""
}

func getGlobalParameter(c *call) error {
	if !c.hasGlobalParameter() {
		return errNotFound
	}
	return answer(c, rabbitjson.GlobalParameter{Name: rabbitjson.ClusterName, Value: c.broker.ClusterName()})
}

func putGlobalParameter(c *call) error {
	if c.name("name") != rabbitjson.ClusterName {
		return badRequest("warren's only global parameter is %s", rabbitjson.ClusterName)
	}
	existed := c.hasGlobalParameter()
	return c.put(existed, c.setClusterName("value"))
}

func deleteGlobalParameter(c *call) error {
	if !c.hasGlobalParameter() {
		return errNotFound
	}
	return badRequest("the cluster's name can be changed, but not removed")
}

func (c *call) clusterName() string {
	return cmp.Or(c.broker.ClusterName(), c.options.ClusterID, c.options.NodeName)
}

func getClusterName(c *call) error { return answer(c, named{c.clusterName()}) }
func putClusterName(c *call) error { return c.done(c.setClusterName("name")) }

func (c *call) setClusterName(field string) error {
	var name string
	err := c.read(func(o *object) {
		o.Need(field)
		name = o.Short(field)
	})
	if err != nil {
		return err
	}
	return c.broker.SetClusterName(name)
}
