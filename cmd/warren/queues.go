package main

import (
	"net/url"
	"strconv"
	"strings"
)

type queuesCmd struct {
	noun
	List    listQueuesCmd   `cmd:"" default:"withargs" help:"List queues (the default)."`
	Show    showQueueCmd    `cmd:"" help:"Print all about a queue, as JSON."`
	Declare declareQueueCmd `cmd:"" help:"Create a queue."`
	Purge   purgeQueueCmd   `cmd:"" help:"Remove a queue's waiting messages."`
	Delete  deleteQueueCmd  `cmd:"" help:"Delete a queue and its messages."`
}

type listQueuesCmd struct {
	listing
	Match string `env:"-" placeholder:"TEXT" help:"Only those whose names contain this."`
	Sort  string `env:"-" enum:"name,ready,unacked,consumers" default:"name" help:"By name, or the most ready, unacked or consumers first."`
}

func (c *listQueuesCmd) Run(a *admin) error {
	queues := list{
		path: a.scoped("queues"),
		columns: []column{{"VHOST", "vhost"}, {"NAME", "name"}, {"TYPE", "type"}, {"DURABLE", "durable"}, {"READY", "messages_ready"},
			{"UNACKED", "messages_unacknowledged"}, {"DELAYED", "messages_delayed"}, {"CONSUMERS", "consumers"}, {"POLICY", "policy"}},
	}
	if c.Match != "" {
		queues.keep = func(q object) bool { return strings.Contains(q.text("name"), c.Match) }
	}
	for _, column := range queues.columns {
		if c.Sort != "name" && strings.EqualFold(c.Sort, column.heading) {
			queues.query = url.Values{"sort": {column.field}, "sort_reverse": {"true"}}
		}
	}
	return c.print(a, queues)
}

type showQueueCmd struct {
	Name name `arg:"" help:"The queue."`
}

func (c *showQueueCmd) Run(a *admin) error {
	queue, err := a.fetch(a.describe("queue", c.Name), "queues", a.vhost(), string(c.Name))
	if err != nil {
		return err
	}
	return printIndented(encode(queue))
}

// declaration is what queues and exchanges have in common.
type declaration struct {
	Durable    bool `env:"-" default:"true" negatable:"" help:"Have it survive a restart (the default)."`
	AutoDelete bool `env:"-" help:"Delete it once it has been used and no longer is."`
	arguments
}

func (d declaration) body(args object) object {
	return object{"durable": encode(d.Durable), "auto_delete": encode(d.AutoDelete), "arguments": encode(args)}
}

type declareQueueCmd struct {
	Name name    `arg:"" help:"The queue."`
	Type *string `env:"-" enum:"classic,quorum,stream" placeholder:"TYPE" help:"classic, quorum or stream (default: the vhost's)."`
	declaration
}

func (c *declareQueueCmd) Run(a *admin) error {
	args, err := c.object()
	if err != nil {
		return err
	}
	if c.Type != nil {
		args["x-queue-type"] = encode(*c.Type)
	}
	return a.change("declared", a.describe("queue", c.Name), put(c.body(args), "queues", a.vhost(), string(c.Name)))
}

type purgeQueueCmd struct {
	Name name `arg:"" help:"The queue."`
}

func (c *purgeQueueCmd) Run(a *admin) error {
	return a.change("purged", a.describe("queue", c.Name), remove("queues", a.vhost(), string(c.Name), "contents"))
}

type deleteQueueCmd struct {
	Name     name `arg:"" help:"The queue."`
	IfEmpty  bool `env:"-" help:"Fail if it has messages."`
	IfUnused bool `env:"-" help:"Fail if it has consumers."`
}

func (c *deleteQueueCmd) Run(a *admin) error {
	call := remove("queues", a.vhost(), string(c.Name))
	call.Query = url.Values{"if-empty": {strconv.FormatBool(c.IfEmpty)}, "if-unused": {strconv.FormatBool(c.IfUnused)}}
	return a.change("deleted", a.describe("queue", c.Name), call)
}
