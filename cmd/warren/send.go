package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/internal/client"
)

type sendCmd struct {
	To   string    `arg:"" name:"queue" help:"The queue or, with --exchange, the routing key."`
	Body *verbatim `arg:"" optional:"" help:"The message. Without it or --file, each line of standard input is one."`

	File           *string `env:"-" short:"f" placeholder:"FILE" help:"Send this file as one message; - is standard input."`
	Exchange       string  `env:"-" short:"x" placeholder:"NAME" help:"Publish to this exchange."`
	IdempotencyKey string  `env:"-" placeholder:"KEY" help:"Make running the same command again within 10 minutes store nothing twice."`
	Mandatory      bool    `env:"-" default:"true" negatable:"" help:"Fail if no queue takes the message (the default)."`
	Quiet          bool    `env:"-" short:"q" help:"Do not print the ids."`

	ID              string        `group:"Message" env:"-" name:"id" placeholder:"ID" help:"Its message_id (default random)."`
	Header          []string      `group:"Message" env:"-" short:"H" sep:"none" placeholder:"NAME=VALUE" help:"A header; repeat for more."`
	ContentType     string        `group:"Message" env:"-" placeholder:"TYPE" help:"Such as application/json."`
	ContentEncoding string        `group:"Message" env:"-" placeholder:"NAME" help:"Such as gzip; the body is sent as it is."`
	Delay           api.Duration  `group:"Message" env:"-" xor:"when" placeholder:"TIME" help:"Deliver it no sooner than this from now."`
	At              *time.Time    `group:"Message" env:"-" xor:"when" placeholder:"RFC3339" help:"Deliver it no sooner than this."`
	TTL             *api.Duration `group:"Message" env:"-" name:"ttl" placeholder:"TIME" help:"Expire it if it waits this long."`
	Priority        *uint8        `group:"Message" env:"-" placeholder:"N" help:"From 0 to 255."`
	Group           string        `group:"Message" env:"-" placeholder:"NAME" help:"Deliver the messages of this group one at a time, in order."`
	ReplyTo         string        `group:"Message" env:"-" placeholder:"QUEUE" help:"Where a worker should answer."`
	CorrelationID   string        `group:"Message" env:"-" name:"correlation-id" placeholder:"ID" help:"Ties an answer to its request."`
	Type            string        `group:"Message" env:"-" placeholder:"NAME" help:"Its type property."`
	Persistent      bool          `group:"Message" env:"-" default:"true" negatable:"" help:"Have it survive a restart (the default)."`

	Remote remote `embed:"" group:"Broker"`
}

// verbatim is an argument taken byte for byte. Kong's own strings lose what is not UTF-8.
type verbatim struct{ bytes []byte }

func (v *verbatim) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("body")
	v.bytes = []byte(token.String())
	return err
}

func (c *sendCmd) Run() error {
	item, err := c.item()
	if err != nil {
		return err
	}
	broker, err := c.Remote.client()
	if err != nil {
		return err
	}
	var out io.Writer = os.Stdout
	if c.Quiet {
		out = io.Discard
	}
	if c.Body == nil && c.File == nil {
		return broker.SendLines(context.Background(), item, os.Stdin, out)
	}
	body, err := c.body()
	if err != nil {
		return err
	}
	id, err := broker.Send(context.Background(), item, body)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, client.Visible(id))
	return err
}

func (c *sendCmd) body() ([]byte, error) {
	switch {
	case c.Body != nil:
		return c.Body.bytes, nil
	case *c.File == "-":
		return client.ReadBody(os.Stdin)
	}
	file, err := os.Open(*c.File)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return client.ReadBody(file)
}

func (c *sendCmd) item() (api.PublishItem, error) {
	item := api.PublishItem{ContentType: c.ContentType, IdempotencyKey: c.IdempotencyKey, PublishOptions: api.PublishOptions{
		ID: c.ID, Persistent: &c.Persistent, Mandatory: &c.Mandatory, Delay: c.Delay, At: (*api.Time)(c.At), TTL: c.TTL, Priority: c.Priority,
		Group: c.Group, ReplyTo: c.ReplyTo, CorrelationID: c.CorrelationID, ContentEncoding: c.ContentEncoding, Type: c.Type,
	}}
	for _, header := range c.Header {
		name, value, ok := strings.Cut(header, "=")
		if !ok || name == "" || len(name) > message.MaxShortString {
			return item, fmt.Errorf("--header %.40q is not NAME=VALUE, with a name of 1 to %d bytes", header, message.MaxShortString)
		}
		item.Headers = api.Table(message.Table(item.Headers).With(name, message.String(value)))
	}
	switch {
	case c.Body != nil && c.File != nil:
		return item, errors.New("give either a message or --file")
	case c.Body == nil && c.File == nil && c.ID != "":
		return item, errors.New("--id names one message, so it needs an argument or --file")
	case c.Exchange != "":
		item.Exchange, item.Key = c.Exchange, c.To
		return item, nil
	case c.To == "":
		return item, errors.New("the queue's name is empty")
	}
	item.Queue = c.To
	return item, nil
}
