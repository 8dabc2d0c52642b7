package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/warrenmq/warren/internal/client"
	"github.com/warrenmq/warren/internal/migrate"
)

type migrateCmd struct {
	From     string `required:"" placeholder:"URL" help:"RabbitMQ's management API, with an administrator's login: http[s]://USER:PASSWORD@HOST:15672."`
	FromAMQP string `env:"-" name:"from-amqp" placeholder:"URL" help:"Its AMQP address, amqp[s]://[USER:PASSWORD@]HOST:PORT (default: the port that it reports, on the same host)."`
	FromCA   string `env:"-" name:"from-ca" placeholder:"FILE" help:"Trust only these PEM certificates for it."`
	FromCert string `env:"-" and:"identity" placeholder:"FILE" help:"A PEM client certificate to show to its amqps port."`
	FromKey  string `env:"-" and:"identity" placeholder:"FILE" help:"That certificate's key."`

	Messages          bool   `env:"-" help:"Also move the queued messages, which takes them out of RabbitMQ."`
	DryRun            bool   `env:"-" help:"Say what would be done, and change nothing."`
	Parallel          uint8  `env:"-" default:"4" placeholder:"N" help:"How many queues to move at a time (default ${default})."`
	Batch             uint16 `env:"-" default:"500" placeholder:"N" help:"The most messages of a queue that are on their way, and that a kill can double (default ${default})."`
	RiskDeliveryLimit bool   `env:"-" help:"Also move queues whose delivery limit cannot be raised, where RabbitMQ drops a message on its last attempt if this command is killed."`

	noun
}

// leftBehind is the end of a migration that did all it could, with messages still at the source.
type leftBehind struct{}

func (leftBehind) Error() string { return "messages are left at the source: see the list above" }
func (leftBehind) ExitCode() int { return 3 }

func (c *migrateCmd) Run(a *admin) (err error) {
	if c.Parallel == 0 || c.Batch == 0 {
		return errors.New("--parallel and --batch must be at least 1")
	}
	o := migrate.Options{From: c.From, FromAMQP: c.FromAMQP, To: a.broker, VHost: a.only, RetryFor: time.Duration(c.Remote.RetryFor),
		Messages: c.Messages, DryRun: c.DryRun, Parallel: int(c.Parallel), Batch: int(c.Batch), RiskDeliveryLimit: c.RiskDeliveryLimit, Progress: os.Stderr}
	if c.FromCA != "" {
		if o.FromCA, err = os.ReadFile(c.FromCA); err != nil {
			return err
		}
	}
	if c.FromCert != "" {
		identity, err := tls.LoadX509KeyPair(c.FromCert, c.FromKey)
		if err != nil {
			return fmt.Errorf("--from-cert and --from-key: %w", err)
		}
		o.FromIdentity = []tls.Certificate{identity}
	}
	ctx, stop := interruptible()
	defer stop()

	report, err := migrate.Run(ctx, o)
	if _, failure := fmt.Print(report); err != nil || failure != nil {
		return errors.New(client.Visible(cmp.Or(err, failure).Error())) // it can quote the source
	}
	if len(report.Left) > 0 && !c.DryRun {
		return leftBehind{}
	}
	return nil
}
