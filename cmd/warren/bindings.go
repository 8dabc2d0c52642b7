package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/internal/client"
)

type bindingsCmd struct {
	noun
	List   listBindingsCmd  `cmd:"" default:"withargs" help:"List bindings, but for those of the default exchange (the default)."`
	Add    addBindingCmd    `cmd:"" help:"Bind a queue or an exchange to an exchange."`
	Delete deleteBindingCmd `cmd:"" help:"Delete the binding that has this key and these arguments."`
}

type listBindingsCmd struct{ listing }

func (c *listBindingsCmd) Run(a *admin) error {
	return c.print(a, list{
		path: a.scoped("bindings"),
		keep: func(b object) bool { return b.text("source") != "" },
		columns: []column{{"VHOST", "vhost"}, {"SOURCE", "source"}, {"DESTINATION", "destination"}, {"KIND", "destination_type"},
			{"KEY", "routing_key"}, {"ARGUMENTS", "arguments"}},
	})
}

type binding struct {
	Source      name   `arg:"" help:"The exchange that messages come from."`
	Destination name   `arg:"" help:"The queue that they go to."`
	Key         string `arg:"" optional:"" help:"The binding key."`
	ToExchange  bool   `env:"-" help:"The destination is an exchange."`
	arguments
}

func (b binding) locate(a *admin) (what string, path []string) {
	kind := "queue"
	if b.ToExchange {
		kind = "exchange"
	}
	return fmt.Sprintf("the binding from %s to %s", b.Source.as("exchange"), a.describe(kind, b.Destination)),
		[]string{"bindings", a.vhost(), "e", string(b.Source), kind[:1], string(b.Destination)}
}

type addBindingCmd struct{ binding }

func (c *addBindingCmd) Run(a *admin) error {
	args, err := c.object()
	if err != nil {
		return err
	}
	what, path := c.locate(a)
	call := put(object{"routing_key": encode(c.Key), "arguments": encode(args)}, path...)
	call.Method = http.MethodPost
	return a.change("added", what, call)
}

type deleteBindingCmd struct{ binding }

// Run looks the binding up, since only the broker can name one that has arguments.
func (c *deleteBindingCmd) Run(a *admin) error {
	args, err := c.object()
	if err != nil {
		return err
	}
	var wanted api.Table
	if err := json.Unmarshal(encode(args), &wanted); err != nil {
		return fmt.Errorf("--arg: %w", err)
	}
	what, path := c.locate(a)
	between, err := client.Ask[[]struct {
		Key       string    `json:"routing_key"`
		Arguments api.Table `json:"arguments"`
		Name      string    `json:"properties_key"`
	}](context.Background(), a.broker, client.Call{Path: client.Path(path...)})
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	for _, b := range between {
		if b.Key == c.Key && message.Table(b.Arguments).Canonical() == message.Table(wanted).Canonical() {
			return a.change("deleted", what, remove(append(path, b.Name)...))
		}
	}
	return fmt.Errorf("%s: there is none with this key and these arguments; `warren bindings` lists them", what)
}
