package main

import (
	"fmt"
	"strconv"

	"github.com/warrenmq/warren/internal/client"
)

type vhostsCmd struct {
	noun
	List     listVHostsCmd  `cmd:"" default:"withargs" help:"List vhosts (the default)."`
	Add      addVHostCmd    `cmd:"" help:"Create a vhost, with full permissions for yourself."`
	Update   updateVHostCmd `cmd:"" help:"Change a vhost's description, tags or default queue type."`
	Delete   deleteVHostCmd `cmd:"" help:"Delete a vhost and all that is in it."`
	Limits   listLimitsCmd  `cmd:"" help:"List limits."`
	SetLimit setLimitCmd    `cmd:"" help:"Set or lift a vhost's limit."`
	Trace    traceVHostCmd  `cmd:"" help:"Turn the copying of messages to amq.rabbitmq.trace on or off."`
}

type listVHostsCmd struct{ listing }

func (c *listVHostsCmd) Run(a *admin) error {
	return c.print(a, list{path: client.Path("vhosts"), columns: []column{{"NAME", "name"}, {"QUEUE TYPE", "default_queue_type"},
		{"TRACING", "tracing"}, {"TAGS", "tags"}, {"DESCRIPTION", "description"}}})
}

type vhostSettings struct {
	Name             name    `arg:"" help:"The vhost."`
	Description      *string `env:"-" placeholder:"TEXT" help:"What it is for."`
	Tags             *string `env:"-" placeholder:"TAG,..." help:"Its tags."`
	DefaultQueueType *string `env:"-" enum:"classic,quorum,stream" placeholder:"TYPE" help:"For queues that name none: classic, quorum or stream."`
}

func (s vhostSettings) given() object {
	body := object{}
	for field, value := range map[string]*string{"description": s.Description, "tags": s.Tags, "default_queue_type": s.DefaultQueueType} {
		if value != nil {
			body[field] = encode(*value)
		}
	}
	return body
}

type addVHostCmd struct{ vhostSettings }

func (c *addVHostCmd) Run(a *admin) error {
	if err := a.absent(c.Name.as("vhost"), "vhosts", string(c.Name)); err != nil {
		return err
	}
	return a.change("added", c.Name.as("vhost"), put(c.given(), "vhosts", string(c.Name)))
}

type updateVHostCmd struct{ vhostSettings }

func (c *updateVHostCmd) Run(a *admin) error { return a.updateVHost("updated", c.Name, c.given()) }

// updateVHost repeats the settings that stay, which a PUT would reset.
func (a *admin) updateVHost(did string, n name, changes object) error {
	vhost, err := a.fetch(n.as("vhost"), "vhosts", string(n))
	if err != nil {
		return err
	}
	for _, field := range []string{"description", "tags", "default_queue_type", "tracing"} {
		if changes[field] == nil && vhost[field] != nil {
			changes[field] = vhost[field]
		}
	}
	return a.change(did, n.as("vhost"), put(changes, "vhosts", string(n)))
}

type deleteVHostCmd struct {
	Name name `arg:"" help:"The vhost."`
}

func (c *deleteVHostCmd) Run(a *admin) error {
	return a.change("deleted", c.Name.as("vhost"), remove("vhosts", string(c.Name)))
}

type listLimitsCmd struct{ listing }

func (c *listLimitsCmd) Run(a *admin) error {
	return c.print(a, list{path: a.scoped("vhost-limits"),
		columns: []column{{"VHOST", "vhost"}, {"MAX-CONNECTIONS", "value.max-connections"}, {"MAX-QUEUES", "value.max-queues"}}})
}

type setLimitCmd struct {
	Name  name   `arg:"" help:"The vhost."`
	Limit string `arg:"" enum:"max-connections,max-queues" help:"max-connections or max-queues."`
	Value string `arg:"" help:"A number, or none."`
}

func (c *setLimitCmd) Run(a *admin) error {
	what, path := c.Limit+" of "+c.Name.as("vhost"), []string{"vhost-limits", string(c.Name), c.Limit}
	if c.Value == "none" {
		return a.change("lifted", what, remove(path...))
	}
	most, err := strconv.ParseUint(c.Value, 10, 31)
	if err != nil {
		return fmt.Errorf("the limit %.40q is neither a number from 0 nor none", c.Value)
	}
	return a.change("set", what, put(object{"value": encode(int(most))}, path...))
}

type traceVHostCmd struct {
	Name  name   `arg:"" help:"The vhost."`
	State string `arg:"" enum:"on,off" help:"on or off."`
}

func (c *traceVHostCmd) Run(a *admin) error {
	return a.updateVHost("turned tracing "+c.State+" in", c.Name, object{"tracing": encode(c.State == "on")})
}
