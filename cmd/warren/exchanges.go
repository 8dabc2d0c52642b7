package main

import (
	"net/url"
	"strconv"
)

type exchangesCmd struct {
	noun
	List    listExchangesCmd   `cmd:"" default:"withargs" help:"List exchanges (the default)."`
	Declare declareExchangeCmd `cmd:"" help:"Create an exchange."`
	Delete  deleteExchangeCmd  `cmd:"" help:"Delete an exchange and its bindings."`
}

type listExchangesCmd struct{ listing }

func (c *listExchangesCmd) Run(a *admin) error {
	return c.print(a, list{path: a.scoped("exchanges"), columns: []column{{"VHOST", "vhost"}, {"NAME", "name"}, {"TYPE", "type"},
		{"DURABLE", "durable"}, {"INTERNAL", "internal"}, {"POLICY", "policy"}, {"ARGUMENTS", "arguments"}}})
}

type declareExchangeCmd struct {
	Name     name   `arg:"" help:"The exchange."`
	Type     string `env:"-" default:"direct" placeholder:"TYPE" help:"direct (the default), fanout, topic, headers, x-consistent-hash or x-delayed-message."`
	Internal bool   `env:"-" help:"Let only other exchanges publish to it."`
	declaration
}

func (c *declareExchangeCmd) Run(a *admin) error {
	args, err := c.object()
	if err != nil {
		return err
	}
	body := c.body(args)
	body["type"], body["internal"] = encode(c.Type), encode(c.Internal)
	return a.change("declared", a.describe("exchange", c.Name), put(body, "exchanges", a.vhost(), string(c.Name)))
}

type deleteExchangeCmd struct {
	Name     name `arg:"" help:"The exchange."`
	IfUnused bool `env:"-" help:"Fail if anything is bound to it."`
}

func (c *deleteExchangeCmd) Run(a *admin) error {
	call := remove("exchanges", a.vhost(), string(c.Name))
	call.Query = url.Values{"if-unused": {strconv.FormatBool(c.IfUnused)}}
	return a.change("deleted", a.describe("exchange", c.Name), call)
}
