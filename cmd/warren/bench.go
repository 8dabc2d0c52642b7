package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/warrenmq/warren/internal/bench"
)

type benchCmd struct {
	Brokers []string `arg:"" optional:"" sep:"none" name:"url" help:"Brokers, each [NAME=]amqp[s]://USER:PASSWORD@HOST:PORT/VHOST, or the same with quic://, and then, after commas, any stomp[s]://, ws[s]:// and http[s]:// URLs, and the AMQP URLs of the other nodes of a cluster. Ratios are against the last."`

	Scenario []string      `placeholder:"NAME" help:"What to run: idle, transient, acked, durable, sync, manyq, fanout, topic, large, latency, churn, due, stomp, stomp-ws, poll, http, http-batch, polls, cluster, cluster-follower, overload, backlog. All by default."`
	Runs     int           `default:"3" help:"Runs of each scenario on each broker. The median is reported."`
	Duration time.Duration `default:"5s" help:"How long each run publishes."`
	JSON     bool          `help:"Print JSON, with every run's figure, instead of a table."`
	Ceiling  bool          `default:"true" negatable:"" help:"Also run the load against a bare relay, to show its own limit."`
	Disk     string        `type:"existingdir" placeholder:"DIR" help:"Also measure synced writes to a temporary file in this directory."`
	Keep     bool          `help:"Only fill the backlog, once, and leave its queue on the broker."`
	Hold     bool          `help:"With --keep, read the memory while a consumer acks nothing."`
	PID      []int         `name:"pid" placeholder:"PID" help:"Each broker's process, in order, for CPU and memory. By default, or for 0, the one that listens on its port."`
	CA       []byte        `name:"ca" type:"filecontent" placeholder:"FILE" help:"Trust only these PEM certificates for TLS."`
	Pin      []string      `placeholder:"PIN" help:"Trust the quic:// broker with this key. Repeatable."`

	Count       int `group:"Overrides" placeholder:"N" help:"Messages in a run, instead of a duration. The backlog has 2000000."`
	Size        int `group:"Overrides" placeholder:"BYTES" help:"Size of a body, at least 16."`
	Ahead       int `group:"Overrides" placeholder:"N" help:"Messages that a publisher may be ahead of its consumers."`
	Prefetch    int `group:"Overrides" placeholder:"N" help:"Prefetch, where a scenario acks."`
	Unconfirmed int `group:"Overrides" placeholder:"N" help:"Unconfirmed publishes in durable, manyq and backlog."`
	Rate        int `group:"Overrides" placeholder:"N" help:"Messages a second in latency and due."`
	Connections int `group:"Overrides" placeholder:"N" help:"Connections in idle and polls."`

	QueueArg    []string `group:"Queue features" sep:"none" placeholder:"NAME=VALUE" help:"Declare queues with this argument. Repeatable."`
	ConsumerArg []string `group:"Queue features" sep:"none" placeholder:"NAME=VALUE" help:"Consume with this argument. Repeatable."`
	Header      []string `group:"Queue features" sep:"none" placeholder:"NAME=VALUE" help:"Give messages this header, in which {n} is the message's number and {n%100} that modulo 100. Repeatable."`
	MessageID   bool     `group:"Queue features" name:"message-id" help:"Give each message a message_id of its own."`
	Priorities  uint8    `group:"Queue features" placeholder:"N" help:"Give messages the priorities from 0 to N-1 in turn."`
}

func (c *benchCmd) Run() error {
	opts, err := c.options()
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()

	report, err := bench.Run(ctx, opts)
	switch {
	case err != nil && len(report.Scenarios) == 0:
		return err
	case c.JSON:
		return errors.Join(err, report.WriteJSON(os.Stdout))
	}
	return errors.Join(err, report.WriteTable(os.Stdout))
}

func (c *benchCmd) options() (bench.Options, error) {
	opts := bench.Options{
		Scenarios: c.Scenario, Runs: c.Runs, Duration: c.Duration, Count: c.Count, Size: c.Size, Ahead: c.Ahead,
		Prefetch: c.Prefetch, Unconfirmed: c.Unconfirmed, Rate: c.Rate, Connections: c.Connections,
		Keep: c.Keep, Hold: c.Hold, Ceiling: c.Ceiling, DiskDir: c.Disk, Pins: c.Pin, Progress: os.Stderr,
		Features: bench.Features{
			QueueArgs: c.QueueArg, ConsumerArgs: c.ConsumerArg, Headers: c.Header, MessageID: c.MessageID, Priorities: c.Priorities,
		},
	}
	if len(c.PID) > 0 && len(c.PID) != len(c.Brokers) {
		return opts, fmt.Errorf("--pid names %d processes for %d brokers", len(c.PID), len(c.Brokers))
	}
	for i, arg := range c.Brokers {
		target, err := bench.ParseTarget(arg)
		if err != nil {
			return opts, fmt.Errorf("argument %d: %w", i+1, err)
		}
		if len(c.PID) > 0 {
			target.PID = c.PID[i]
		}
		opts.Targets = append(opts.Targets, target)
	}
	roots, err := certPool(c.CA)
	opts.TLS = &tls.Config{RootCAs: roots}
	return opts, err
}
