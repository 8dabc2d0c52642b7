// Package bench measures any AMQP 0-9-1 broker, or several side by side, over AMQP, STOMP and HTTP.
//
// Every broker gets the same declarations and the same load, and every message is checked for
// count, order and body. The load shares a machine with what it measures, so it works in batches
// and allocates nothing per message.
package bench

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// Options say what to measure. A zero field means the default, or the scenario's own value.
type Options struct {
	Targets   []Target // ratios are against the last
	Scenarios []string // all if empty
	Runs      int      // of each scenario on each target; the median is reported
	Duration  time.Duration
	Count     int // messages to publish in a run, instead of publishing for Duration

	Size        int // of a body, in bytes
	Ahead       int // messages that a publisher may be ahead of its consumers
	Prefetch    int // where the scenario acks
	Unconfirmed int // where the scenario uses confirms
	Rate        int // messages a second, for latency and due
	Connections int // for idle and polls

	Features Features

	Keep    bool   // only fill the backlog, once, and leave its queue
	Hold    bool   // with Keep, read the memory while a consumer acks nothing
	Ceiling bool   // also run the load against an in-process relay
	DiskDir string // also measure the disk under this directory

	TLS      *tls.Config
	Pins     []string      // keys to trust over QUIC
	Settle   time.Duration // how long memory must hold still to count as settled
	Patience time.Duration // how long a broker may send nothing before the run fails
	Progress io.Writer
}

// Run measures. On an error it also returns the scenarios that had finished.
func Run(ctx context.Context, opts Options) (*Report, error) {
	report := &Report{}
	scenarios, err := opts.resolve()
	if err != nil {
		return report, err
	}
	targets := slices.Clone(opts.Targets)
	for i := range targets {
		target := &targets[i]
		if err := target.probe(ctx, &opts); err != nil {
			return report, fmt.Errorf("%s: %w", target.Name, err)
		}
		report.Brokers = append(report.Brokers, target.describe())
		if target.processErr != nil {
			report.note(fmt.Sprintf("%s: no CPU or memory figures: %v", target.Name, target.processErr))
		}
		for _, s := range scenarios {
			// Most brokers are no cluster, which is worth a note only if that was asked for.
			if lack := target.lacks(s); lack != "" && (!s.clustered || len(opts.Scenarios) > 0) {
				report.note(fmt.Sprintf("%s: %s is left out, since %s", target.Name, s.name, lack))
			}
		}
	}
	if opts.Ceiling && !opts.Keep && len(targets) > 0 {
		r, err := startRelay()
		if err != nil {
			return report, err
		}
		defer r.stop()
		targets = append(targets, r.target())
	}

	steps := plan(scenarios, targets, opts.Runs)
	progress := newProgress(opts.Progress, len(steps))
	defer progress.clear()
	for _, s := range steps {
		progress.start(s.String())
		result, err := runTrial(ctx, &opts, s, progress)
		if err != nil {
			return report, fmt.Errorf("%v: %w", s, err)
		}
		report.add(s, result)
		progress.finish(result)
	}
	if opts.DiskDir != "" {
		progress.start("disk")
		if report.Disk, err = measureDisk(ctx, opts.DiskDir, opts.Duration); err != nil {
			return report, fmt.Errorf("measure the disk: %w", err)
		}
	}
	return report, nil
}

// resolve checks the options, fills in their defaults and returns the scenarios to run.
func (o *Options) resolve() ([]scenario, error) {
	const maxSize, maxPrefetch = 1 << 30, 1<<16 - 1
	switch {
	case len(o.Targets) == 0 && o.DiskDir == "":
		return nil, errors.New("nothing to measure: give a broker's URL or a directory")
	case min(o.Runs, o.Count, o.Ahead, o.Prefetch, o.Unconfirmed, o.Rate, o.Connections) < 0 || min(o.Duration, o.Settle, o.Patience) < 0:
		return nil, errors.New("counts and durations cannot be negative")
	case o.Size != 0 && (o.Size < stampSize || o.Size > maxSize):
		return nil, fmt.Errorf("size must be from %d bytes, which number the message, to 1 GiB", stampSize)
	case o.Prefetch > maxPrefetch:
		return nil, fmt.Errorf("prefetch can be at most %d", maxPrefetch)
	case o.Rate > int(time.Second/time.Microsecond):
		return nil, errors.New("rate can be at most 1,000,000 a second")
	case o.Keep && len(o.Scenarios) > 0 && !slices.Equal(o.Scenarios, []string{"backlog"}):
		return nil, errors.New("keep applies to the backlog scenario alone")
	case o.Hold && !o.Keep:
		return nil, errors.New("hold goes with keep")
	}
	for i, t := range o.Targets {
		if t.Name == ceilingName || slices.ContainsFunc(o.Targets[:i], func(u Target) bool { return u.Name == t.Name }) {
			return nil, fmt.Errorf("the name %q is taken: give the broker another, as NAME=URL", t.Name)
		}
	}
	if o.Keep {
		o.Scenarios, o.Runs = []string{"backlog"}, 1
	}
	o.Runs = cmp.Or(o.Runs, 3)
	o.Duration = cmp.Or(o.Duration, 5*time.Second)
	o.Settle = cmp.Or(o.Settle, 3*time.Second)
	o.Patience = cmp.Or(o.Patience, 30*time.Second)
	return selectScenarios(o)
}

// step is one run of a scenario on a target.
type step struct {
	scenario  scenario
	target    *Target
	run, runs int
}

func (s step) String() string {
	return fmt.Sprintf("%s on %s, run %d of %d", s.scenario.name, s.target.Name, s.run, s.runs)
}

// plan interleaves the targets, so that a change in the machine's mood falls on all of them.
func plan(scenarios []scenario, targets []Target, runs int) (steps []step) {
	for _, s := range scenarios {
		n := runs
		if s.once {
			n = 1
		}
		for run := range n {
			for i := range targets {
				if targets[i].lacks(s) == "" && (targets[i].Name != ceilingName || !s.noCeiling) {
					steps = append(steps, step{s, &targets[i], run + 1, n})
				}
			}
		}
	}
	return steps
}
