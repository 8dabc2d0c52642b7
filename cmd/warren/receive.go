package main

import (
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/internal/client"
)

type receiveCmd struct {
	Queue name `arg:"" help:"The queue."`

	Count      uint32        `env:"-" short:"n" placeholder:"N" help:"Stop after this many messages."`
	Wait       *api.Duration `env:"-" short:"w" placeholder:"TIME" help:"Stop once no message has come for this long; 0s drains the queue. By default, wait for ever."`
	JSON       bool          `env:"-" xor:"output" help:"Print each message with its properties, as a line of JSON."`
	Raw        bool          `env:"-" xor:"output" help:"Print each body as it is, with no newline after it."`
	Exec       *string       `env:"-" xor:"output" placeholder:"COMMAND" help:"Run this shell command for each message, with the body as its input, and ack only if it succeeds."`
	RetryDelay *api.Duration `env:"-" placeholder:"TIME" help:"How long a message waits after its command failed (default: by the queue's retry settings, or 1s doubling to 1m)."`
	Lease      api.Duration  `env:"-" default:"30s" placeholder:"TIME" help:"How soon a message goes back to the queue if this process dies (default ${default})."`
	Group      string        `env:"-" placeholder:"NAME" help:"For a stream: the consumer group to read it in."`
	Offset     string        `env:"-" placeholder:"WHERE" help:"For a stream: where a new group starts: first, last, next (the default), an offset or a time."`

	Remote remote `embed:"" group:"Broker"`
}

func (c *receiveCmd) Run() error {
	switch {
	case c.Exec != nil && strings.TrimSpace(*c.Exec) == "":
		return errors.New("--exec is empty, which would ack every message unread")
	case c.Exec == nil && c.RetryDelay != nil:
		return errors.New("--retry-delay needs --exec")
	case time.Duration(c.Lease) < time.Second:
		return errors.New("--lease must be at least 1s")
	}
	broker, err := c.Remote.client()
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	// This makes a closed pipe an error, after which the batch can still be settled.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	r := client.Receiver{
		Queue: string(c.Queue), Count: int(c.Count), Wait: (*time.Duration)(c.Wait), Lease: time.Duration(c.Lease),
		Group: c.Group, Offset: c.Offset,
	}
	if c.Exec != nil {
		return broker.Exec(ctx, r, client.Command{Line: *c.Exec, Stdout: os.Stdout, Stderr: os.Stderr, RetryDelay: c.RetryDelay})
	}
	flush := func() error { return nil }
	if info, err := os.Stdout.Stat(); err == nil && info.Mode().IsRegular() {
		flush = os.Stdout.Sync // the ack leaves the file with the only copy
	}
	terminal := term.IsTerminal(int(os.Stdout.Fd()))
	return broker.Print(ctx, r, func(m api.Message) error { return c.print(m, terminal) }, flush)
}

func (c *receiveCmd) print(m api.Message, terminal bool) (err error) {
	switch {
	case c.JSON:
		return printJSON(m)
	case c.Raw:
		_, err = os.Stdout.Write(m.Bytes())
	case terminal:
		_, err = os.Stdout.WriteString(client.Visible(string(m.Bytes())) + "\n")
	default:
		_, err = os.Stdout.Write(append(m.Bytes(), '\n'))
	}
	return err
}

func printJSON(m api.Message) error {
	line, err := client.JSONLine(m)
	if err == nil {
		_, err = os.Stdout.Write(line)
	}
	return err
}
