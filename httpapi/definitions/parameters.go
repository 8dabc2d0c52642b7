package definitions

import (
	"cmp"
	"strings"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

func (p *parser) globalParameter(e *entry) func() {
	name := e.nameIn("name")
	e.call("global parameter", name, "")
	switch {
	case name == rabbitjson.ClusterName:
		value := e.Short("value")
		return func() { p.result.ClusterName = value }
	// RabbitMQ keeps the first two for itself.
	case !e.Filled("value") || name == "internal_cluster_id" || name == "imported_definition_hash_value":
		return func() {}
	}
	return func() { p.skip(e.name, "warren's only global parameter is cluster_name") }
}

var lacking = map[string]string{
	"federation-upstream":     "warren has no federation",
	"federation-upstream-set": "warren has no federation",
	"shovel":                  "warren has no shovels",
	"operator_policy":         "warren has no operator policies: move its keys into a policy",
}

func (p *parser) parameter(e *entry) func() {
	component, vhost := e.nameIn("component"), p.vhostOf(e)
	e.call(component+" parameter", cmp.Or(e.Short("name"), "limits"), vhost)
	if component != rabbitjson.LimitComponent {
		e.Ignore("value")
		return func() { p.skip(e.name, cmp.Or(lacking[component], "warren has no such component")) }
	}
	limits := core.VHostLimits{VHost: vhost}
	e.Need("value")
	e.Within("value", func(o *object) {
		limits.MaxConnections, limits.MaxQueues = rabbitjson.ReadLimit(o, rabbitjson.MaxConnections), rabbitjson.ReadLimit(o, rabbitjson.MaxQueues)
		p.noteUnknown(o, "limits")
	})
	return func() { once(p, e, &p.result.Limits, limits) }
}

func (p *parser) policy(e *entry) func() {
	policy := rabbitjson.ReadPolicy(e.object, p.vhostOf(e), e.nameIn("name"))
	e.call("policy", policy.Name, policy.VHost)
	var kept message.Table
	var foreign []string
	for name, value := range policy.Definition.All() {
		if key := strings.ToLower(string(name)); core.IsPolicyKey(key) {
			if _, twice := kept.Get(key); twice {
				e.Fail(`"definition" has the key %q twice`, key)
			}
			kept = kept.Append(key, typed("x-"+key, value))
		} else if meant, ok := rabbitjson.Resembles(key, core.PolicyKeys()); ok {
			e.Fail("unknown policy key %q: did you mean %q?", key, meant)
		} else {
			foreign = append(foreign, key)
		}
	}
	policy.Definition = kept
	return func() {
		for _, key := range foreign {
			p.skip("key '"+key+"' of "+e.name, "warren has no such policy key")
		}
		if len(kept) == 0 && len(foreign) > 0 {
			p.skip(e.name, "none of its keys is left, so a policy of lower priority may apply in its place")
		} else {
			once(p, e, &p.result.Policies, policy)
		}
	}
}
