package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/warrenmq/warren/internal/client"
)

type connectionsCmd struct {
	noun
	List      listConnectionsCmd `cmd:"" default:"withargs" help:"List connections (the default)."`
	Channels  listChannelsCmd    `cmd:"" help:"List channels."`
	Consumers listConsumersCmd   `cmd:"" help:"List consumers."`
	Close     closeCmd           `cmd:"" help:"Close one connection, a user's, or all."`
}

func (a *admin) inVHost(o object) bool { return a.only == "" || o.text("vhost") == a.only }

type listConnectionsCmd struct{ listing }

func (c *listConnectionsCmd) Run(a *admin) error {
	return c.print(a, list{path: client.Path("connections"), keep: a.inVHost, columns: []column{{"VHOST", "vhost"}, {"NAME", "name"}, {"USER", "user"},
		{"PROTOCOL", "protocol"}, {"STATE", "state"}, {"CHANNELS", "channels"}, {"CLIENT", "client_properties.connection_name"}}})
}

type listChannelsCmd struct{ listing }

func (c *listChannelsCmd) Run(a *admin) error {
	return c.print(a, list{path: client.Path("channels"), keep: a.inVHost, columns: []column{{"VHOST", "vhost"}, {"NAME", "name"}, {"USER", "user"},
		{"CONFIRM", "confirm"}, {"PREFETCH", "prefetch_count"}, {"CONSUMERS", "consumer_count"}, {"UNACKED", "messages_unacknowledged"}}})
}

type listConsumersCmd struct{ listing }

func (c *listConsumersCmd) Run(a *admin) error {
	return c.print(a, list{path: a.scoped("consumers"), columns: []column{{"VHOST", "queue.vhost"}, {"QUEUE", "queue.name"}, {"TAG", "consumer_tag"},
		{"ACKS", "ack_required"}, {"PREFETCH", "prefetch_count"}, {"ACTIVE", "active"}, {"CHANNEL", "channel_details.name"}}})
}

type closeCmd struct {
	Name   *name  `arg:"" optional:"" help:"The connection's name, as listed."`
	User   *name  `env:"-" xor:"which" placeholder:"NAME" help:"Close this user's, in --vhost if that is given."`
	All    bool   `env:"-" xor:"which" help:"Close all, in --vhost if that is given."`
	Reason string `env:"-" default:"closed by an administrator" placeholder:"TEXT" help:"What the client is told."`
}

func (c *closeCmd) Run(a *admin) error {
	if (c.Name != nil) == (c.User != nil || c.All) {
		return errors.New("give one of a connection's name, --user and --all")
	}
	if c.Name != nil {
		return c.close(a, *c.Name)
	}
	var names []name
	call := client.Call{Path: client.Path("connections"), Query: url.Values{"columns": {"name,user,vhost"}}}
	err := client.Each(context.Background(), a.broker, call, func(o object) error {
		if a.inVHost(o) && (c.All || o.text("user") == string(*c.User)) {
			names = append(names, name(o.text("name")))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(names) == 0 {
		_, err = fmt.Println("no connection matches")
	}
	for _, n := range names {
		if err := c.close(a, n); err != nil && client.Status(err) != http.StatusNotFound { // it may have left by itself
			return err
		}
	}
	return err
}

func (c *closeCmd) close(a *admin, n name) error {
	call := remove("connections", string(n))
	call.Header = http.Header{"X-Reason": {client.Visible(c.Reason)}}
	return a.change("closed", n.as("connection"), call)
}
