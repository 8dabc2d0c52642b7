package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/internal/client"
)

type peekCmd struct {
	Queue name `arg:"" help:"The queue."`

	Limit uint32 `env:"-" short:"n" default:"50" placeholder:"N" help:"The most messages to show; 0 for all (default ${default})."`
	JSON  bool   `env:"-" help:"Print each message in full, with its properties, as a line of JSON."`

	Remote remote `embed:"" group:"Broker"`
}

func (c *peekCmd) Run() error {
	broker, err := c.Remote.client()
	if err != nil {
		return err
	}
	heading := "STATE\tID\tKEY\tBYTES\tBODY\n"
	return broker.Peek(context.Background(), string(c.Queue), int(c.Limit), func(page []api.Message) error {
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		for _, m := range page {
			var err error
			if c.JSON {
				err = printJSON(m)
			} else {
				_, err = fmt.Fprint(table, heading, peekRow(m))
				heading = ""
			}
			if err != nil {
				return err
			}
		}
		return table.Flush()
	})
}

func peekRow(m api.Message) string {
	body := m.Bytes()
	shown := fmt.Sprintf("%.80s", body)
	if len(shown) < len(body) {
		shown += "…"
	}
	cell := func(text string) string { return cmp.Or(client.Visible(text), "-") }
	return fmt.Sprintf("%s\t%s\t%s\t%d\t%s\n", cell(m.State), cell(m.ID), cell(m.Key), len(body), client.Visible(shown))
}
