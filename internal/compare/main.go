// Command compare sends the same random AMQP 0-9-1 operations to two brokers, and
// prints a short script for the first difference in what they answer.
//
//	go run ./internal/compare amqp://localhost:5672 amqp://localhost:5673
//
// The differences that warren intends are left out in known.go.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	A        string        `arg:"" name:"url-a" help:"The first broker, as amqp://user:password@host:port/vhost."`
	B        string        `arg:"" name:"url-b" help:"The second broker. It may be the same one."`
	Seed     uint64        `default:"1" help:"The seed of the first run; each later run takes the next."`
	Runs     int           `default:"20" help:"How many scripts to run."`
	Ops      int           `default:"200" help:"Random operations in each script."`
	Patience time.Duration `default:"300ms" help:"How long a broker may lag before that counts as a difference."`
	Shrink   time.Duration `default:"2m" help:"How long to spend on shortening a script that differs."`
}

var errDiffer = errors.New("the brokers differ")

func main() {
	var o options
	cli := kong.Parse(&o, kong.Name("compare"), kong.Description("Compare two AMQP 0-9-1 brokers on random operations."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := compare(ctx, o, os.Stdout)
	stop()
	cli.FatalIfErrorf(err)
}

func compare(ctx context.Context, o options, out io.Writer) error {
	var steps, races int
	for i := range o.Runs {
		seed := o.Seed + uint64(i)
		r, err := play(ctx, o, generate(seed, o.Ops))
		if err != nil {
			return fmt.Errorf("seed %d: %w", seed, err)
		}
		if steps += len(r.played); !r.differs() {
			continue
		}
		small, err := shrink(ctx, o, r)
		if err != nil {
			return fmt.Errorf("seed %d: %w", seed, err)
		}
		if small.differs() {
			_, err := fmt.Fprintf(out, "seed %d differs:\n%s", seed, small)
			return errors.Join(errDiffer, err)
		}
		races++
		if _, err := fmt.Fprintf(out, "seed %d differed, but not on every replay:\n%s", seed, r.lastStep()); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(out, "%d runs, %d operations, no repeatable difference, %d not repeatable\n", o.Runs, steps, races)
	return err
}
