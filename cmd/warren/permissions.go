package main

import "github.com/warrenmq/warren/internal/client"

type permissionsCmd struct {
	noun
	List       listPermissionsCmd `cmd:"" default:"withargs" help:"List permissions (the default)."`
	Set        setPermissionsCmd  `cmd:"" help:"Set a user's permissions in a vhost."`
	Clear      clearPermissionCmd `cmd:"" help:"Shut a user out of a vhost."`
	Topics     listTopicsCmd      `cmd:"" help:"List topic permissions."`
	SetTopic   setTopicCmd        `cmd:"" help:"Limit the routing keys that a user may use on a topic exchange."`
	ClearTopic clearTopicCmd      `cmd:"" help:"Lift a user's topic permissions."`
}

type grantListing struct {
	listing
	User string `env:"-" placeholder:"NAME" help:"Only this user's."`
}

func (g grantListing) grants(a *admin, route string, third column) error {
	return g.print(a, list{
		path:    client.Path(route),
		keep:    func(o object) bool { return a.inVHost(o) && (g.User == "" || o.text("user") == g.User) },
		columns: []column{{"VHOST", "vhost"}, {"USER", "user"}, third, {"WRITE", "write"}, {"READ", "read"}},
	})
}

type listPermissionsCmd struct{ grantListing }

func (c *listPermissionsCmd) Run(a *admin) error {
	return c.grants(a, "permissions", column{"CONFIGURE", "configure"})
}

type listTopicsCmd struct{ grantListing }

func (c *listTopicsCmd) Run(a *admin) error {
	return c.grants(a, "topic-permissions", column{"EXCHANGE", "exchange"})
}

type setPermissionsCmd struct {
	User      name   `arg:"" help:"The user."`
	Configure string `arg:"" help:"A regular expression for what they may declare and delete; an empty one allows nothing."`
	Write     string `arg:"" help:"One for what they may publish to."`
	Read      string `arg:"" help:"One for what they may consume from."`
}

func (c *setPermissionsCmd) Run(a *admin) error {
	body := object{"configure": encode(c.Configure), "write": encode(c.Write), "read": encode(c.Read)}
	return a.change("set", "the permissions of "+a.describe("user", c.User), put(body, "permissions", a.vhost(), string(c.User)))
}

type clearPermissionCmd struct {
	User name `arg:"" help:"The user."`
}

func (c *clearPermissionCmd) Run(a *admin) error {
	return a.change("cleared", "the permissions of "+a.describe("user", c.User), remove("permissions", a.vhost(), string(c.User)))
}

type setTopicCmd struct {
	User     name   `arg:"" help:"The user."`
	Exchange name   `arg:"" help:"The topic exchange."`
	Write    string `arg:"" help:"A regular expression for the keys that they may publish with."`
	Read     string `arg:"" help:"One for the keys that they may bind with."`
}

func (c *setTopicCmd) Run(a *admin) error {
	body := object{"exchange": encode(string(c.Exchange)), "write": encode(c.Write), "read": encode(c.Read)}
	return a.change("set", "topic permissions of "+a.describe("user", c.User), put(body, "topic-permissions", a.vhost(), string(c.User)))
}

type clearTopicCmd struct {
	User     name  `arg:"" help:"The user."`
	Exchange *name `arg:"" optional:"" help:"Only those for this exchange."`
}

func (c *clearTopicCmd) Run(a *admin) error {
	path := []string{"topic-permissions", a.vhost(), string(c.User)}
	if c.Exchange != nil {
		path = append(path, string(*c.Exchange))
	}
	return a.change("cleared", "topic permissions of "+a.describe("user", c.User), remove(path...))
}
