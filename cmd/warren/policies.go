package main

import (
	"encoding/json"
	"fmt"
)

type policiesCmd struct {
	noun
	List  listPoliciesCmd `cmd:"" default:"withargs" help:"List policies (the default)."`
	Set   setPolicyCmd    `cmd:"" help:"Create or replace a policy."`
	Clear clearPolicyCmd  `cmd:"" help:"Delete a policy."`
}

type listPoliciesCmd struct{ listing }

func (c *listPoliciesCmd) Run(a *admin) error {
	return c.print(a, list{path: a.scoped("policies"), columns: []column{{"VHOST", "vhost"}, {"NAME", "name"}, {"PATTERN", "pattern"},
		{"APPLY TO", "apply-to"}, {"PRIORITY", "priority"}, {"DEFINITION", "definition"}}})
}

type setPolicyCmd struct {
	Name       name   `arg:"" help:"The policy."`
	Pattern    string `arg:"" help:"A regular expression for the names that it applies to."`
	Definition string `arg:"" help:"A JSON object, such as {\"max-length\": 1000}."`
	Priority   int    `env:"-" placeholder:"N" help:"Of the policies that match, only the highest applies."`
	ApplyTo    string `env:"-" default:"all" placeholder:"KIND" help:"all (the default), queues, classic_queues, quorum_queues, streams or exchanges."`
}

func (c *setPolicyCmd) Run(a *admin) error {
	var definition object
	if json.Unmarshal([]byte(c.Definition), &definition) != nil || definition == nil {
		return fmt.Errorf(`the definition %.60q is not a JSON object, such as {"max-length": 1000}`, c.Definition)
	}
	body := object{"pattern": encode(c.Pattern), "definition": encode(definition), "priority": encode(c.Priority), "apply-to": encode(c.ApplyTo)}
	return a.change("set", a.describe("policy", c.Name), put(body, "policies", a.vhost(), string(c.Name)))
}

type clearPolicyCmd struct {
	Name name `arg:"" help:"The policy."`
}

func (c *clearPolicyCmd) Run(a *admin) error {
	return a.change("cleared", a.describe("policy", c.Name), remove("policies", a.vhost(), string(c.Name)))
}
