// Breadth times many short cases with stock clients, to find what is slow
// outside the paths that `warren bench` measures. See docs/bench.md.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"regexp"
	"time"
)

type options struct {
	duration time.Duration
	only     *regexp.Regexp
	shrink   int // divides the numbers of queues, bindings, consumers and waiting messages
	tls      *tls.Config
}

func main() {
	log.SetFlags(0)
	o := options{only: regexp.MustCompile(""), shrink: 1}
	flag.DurationVar(&o.duration, "duration", time.Second, "how long a case runs on each broker")
	flag.TextVar(o.only, "only", o.only, "run the cases whose names match this `expression`")
	flag.Func("ca", "trust the certificates in this `file`", o.trust)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := o.run(ctx, flag.Args(), os.Stdout)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func (o *options) trust(path string) error {
	certificates, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if o.tls = (&tls.Config{RootCAs: x509.NewCertPool()}); !o.tls.RootCAs.AppendCertsFromPEM(certificates) {
		return errors.New("it holds no PEM certificate")
	}
	return nil
}

func (o *options) run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) == 0 {
		return errBroker
	}
	var brokers []*broker
	for _, arg := range args {
		b, err := parseBroker(arg)
		if err != nil {
			return err
		}
		if err := b.probe(o.tls); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		brokers = append(brokers, b)
	}
	compared, scaled := table{out: out, ratio: speedRatio}, table{out: out, ratio: costRatio}
	for _, b := range brokers {
		compared.columns = append(compared.columns, b.name)
	}
	scaled.columns = []string{brokers[0].name, "ten times"}

	for _, c := range o.comparisons() {
		var trials []*trial
		for _, b := range brokers {
			trials = append(trials, &trial{broker: b, load: c.load})
		}
		if err := o.row(ctx, &compared, c.name, trials...); err != nil {
			return err
		}
	}
	for _, s := range scalings {
		n := max(s.base/o.shrink, 1)
		few, many := &trial{broker: brokers[0], load: s.load(n)}, &trial{broker: brokers[0], load: s.load(10 * n)}
		if err := o.row(ctx, &scaled, fmt.Sprintf("scale-%s-%d", s.name, s.base), few, many); err != nil {
			return err
		}
	}
	if compared.rows+scaled.rows == 0 {
		return fmt.Errorf("no case matches %q", o.only)
	}
	return nil
}

func (o *options) row(ctx context.Context, table *table, name string, trials ...*trial) error {
	if !o.only.MatchString(name) {
		return nil
	}
	results := make([]result, len(trials))
	for i := range trials {
		var err error
		if results[i], err = trials[i].run(ctx, o); err != nil && !errors.Is(err, errNoURL) {
			return fmt.Errorf("%s on %s: %w", name, trials[i].broker.name, err)
		}
	}
	return table.add(name, results)
}
