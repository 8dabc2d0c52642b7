// Command warren is a RabbitMQ-compatible message broker.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/warrenmq/warren"
)

type cli struct {
	Serve   serveCmd   `cmd:"" help:"Run the broker."`
	Send    sendCmd    `cmd:"" help:"Publish an argument, a file, or each line of standard input."`
	Receive receiveCmd `cmd:"" help:"Print a queue's messages, or run a command for each."`
	Peek    peekCmd    `cmd:"" help:"Show a queue's messages without taking them."`
	Redrive redriveCmd `cmd:"" help:"Move dead letters back to the queues they died in."`

	Admin   adminCommands `embed:"" group:"Managing a running broker"`
	Data    dataCommands  `embed:"" group:"Looking after data"`
	Cluster clusterCmd    `cmd:"" group:"Managing a running broker" help:"Show and change a cluster."`

	Tunnel  tunnelCmd  `cmd:"" help:"Carry AMQP over QUIC for clients, or a broker, that only speak TCP."`
	Pin     pinCmd     `cmd:"" help:"Print the pin by which QUIC clients trust this server."`
	Repair  repairCmd  `cmd:"" help:"Make a damaged data directory usable again."`
	Bench   benchCmd   `cmd:"" help:"Measure one or more AMQP brokers."`
	Version versionCmd `cmd:"" help:"Print the version."`
}

type adminCommands struct {
	Status      statusCmd      `cmd:"" help:"Show the broker's nodes, totals and alarms."`
	Queues      queuesCmd      `cmd:"" help:"List, declare, purge and delete queues."`
	Exchanges   exchangesCmd   `cmd:"" help:"List, declare and delete exchanges."`
	Bindings    bindingsCmd    `cmd:"" help:"List, add and delete bindings."`
	Connections connectionsCmd `cmd:"" help:"List connections, channels and consumers, and close connections."`
	Users       usersCmd       `cmd:"" help:"List and change users."`
	VHosts      vhostsCmd      `cmd:"" name:"vhosts" help:"List and change vhosts, their limits and tracing."`
	Permissions permissionsCmd `cmd:"" help:"List, set and clear permissions."`
	Policies    policiesCmd    `cmd:"" help:"List, set and clear policies."`
	Export      exportCmd      `cmd:"" help:"Write the definitions in RabbitMQ's JSON format."`
	Import      importCmd      `cmd:"" help:"Load a definitions file."`
	Migrate     migrateCmd     `cmd:"" help:"Copy a running RabbitMQ's definitions, and move its messages."`
}

type dataCommands struct {
	Ready         readyCmd         `cmd:"" help:"Exit with status 0 if this machine's broker can serve clients."`
	Backup        backupCmd        `cmd:"" help:"Save a running broker's messages, definitions and users to a file."`
	Restore       restoreCmd       `cmd:"" help:"Make a data directory from a backup."`
	ResetPassword resetPasswordCmd `cmd:"" help:"Set a password without logging in: on a stopped broker, or a running cluster."`
}

type versionCmd struct{}

func (versionCmd) Run() error {
	_, err := fmt.Println("warren", warren.Version())
	return err
}

// interruptible returns a context that ends at the first interrupt. A second one ends the process at once.
func interruptible() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func newParser(commands *cli) *kong.Kong {
	// Container tools pass on a variable that was left blank as an empty one.
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value == "" && strings.HasPrefix(name, "WARREN_") {
			_ = os.Unsetenv(name) // it fails only for a malformed name
		}
	}
	return kong.Must(commands,
		kong.Name("warren"),
		kong.Description("A RabbitMQ-compatible message broker."),
		kong.DefaultEnvars("WARREN"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
	)
}

func main() {
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parser := newParser(new(cli))
	if args[0] == "serve" {
		parser.FatalIfErrorf(adoptEnvironment())
	}
	command, err := parser.Parse(args)
	parser.FatalIfErrorf(err)
	parser.FatalIfErrorf(command.Run())
}
