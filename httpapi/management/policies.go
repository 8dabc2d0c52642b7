package management

import (
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

func listPolicies(c *call) error {
	name := func(p core.Policy) string { return p.Name }
	return listing[core.Policy, rabbitjson.Policy]{name: name, show: rabbitjson.ShowPolicy}.send(c, visible(c, c.broker.Policies))
}

func (c *call) policy() (core.Policy, bool) {
	return first(c.broker.Policies(c.vhost), func(p core.Policy) bool { return p.Name == c.name("name") })
}

func getPolicy(c *call) error {
	p, ok := c.policy()
	if !ok {
		return errNotFound
	}
	return answer(c, rabbitjson.ShowPolicy(p))
}

func putPolicy(c *call) error {
	var p core.Policy
	if err := c.read(func(o *object) { p = rabbitjson.ReadPolicy(o, c.vhost, c.name("name")) }); err != nil {
		return err
	}
	_, existed := c.policy()
	return c.put(existed, c.broker.SetPolicy(p))
}

func deletePolicy(c *call) error { return c.done(gone(c.broker.DeletePolicy(c.vhost, c.name("name")))) }
