// Linkbench measures AMQP over QUIC and over TCP through a broker, across an emulated lossy link.
//
// Each trial is a process with two network namespaces of its own, which it joins by copying
// IP packets between two TUN devices. It needs Linux, root and the ip command.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"
)

// trialVariable holds the trial, as JSON, that a child process is to run.
const trialVariable = "LINKBENCH_TRIAL"

type options struct {
	duration time.Duration
	seed     uint64
	budget   int
	only     *regexp.Regexp
	json     bool
}

func main() {
	log.SetFlags(0)
	o := options{only: regexp.MustCompile("")}
	flag.DurationVar(&o.duration, "duration", time.Minute, "how long a paced trial measures; bulk takes a sixth of it")
	flag.Uint64Var(&o.seed, "seed", 1, "decides which packets are lost")
	flag.IntVar(&o.budget, "budget", 3600, "messages a second of all the trials that run side by side")
	flag.TextVar(o.only, "only", o.only, "run the rows whose names match this `expression`")
	flag.BoolVar(&o.json, "json", false, "print JSON instead of a table")
	flag.Parse()
	run := o.run
	if os.Getenv(trialVariable) != "" {
		run = runChild
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func runChild() error {
	var t trial
	if err := json.Unmarshal([]byte(os.Getenv(trialVariable)), &t); err != nil {
		return err
	}
	result, err := t.run()
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

func (o options) run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	rows := slices.DeleteFunc(plan(), func(r *row) bool { return !o.only.MatchString(r.String()) })
	switch {
	case len(rows) == 0:
		return errors.New("-only matches no row; a name is like \"80/s, 2% loss\"")
	case o.duration < time.Second:
		return errors.New("-duration must be at least 1s")
	case os.Geteuid() != 0:
		return errors.New("making network namespaces needs Linux and root")
	}
	var failures error
	all := waves(rows, o.budget)
	for i, wave := range all {
		log.Printf("%d of %d: %q", i+1, len(all), wave)
		failures = errors.Join(failures, o.runWave(ctx, wave))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	if o.json {
		return errors.Join(failures, json.NewEncoder(os.Stdout).Encode(rows))
	}
	fmt.Print(table(rows))
	return failures
}

func (o options) runWave(ctx context.Context, wave []*row) (failures error) {
	var mu sync.Mutex
	var running sync.WaitGroup
	for _, r := range wave {
		for _, transport := range r.transports {
			t := trial{condition: r.condition, Transport: transport, Duration: o.duration, Seed: o.seed}
			if t.Rate == bulk {
				t.Duration /= 6
			}
			running.Go(func() {
				result, err := t.spawn(ctx)
				mu.Lock()
				defer mu.Unlock()
				if err != nil {
					failures = errors.Join(failures, fmt.Errorf("%v, %s: %w", r, transport, err))
					return
				}
				r.Figures[transport] = result
			})
		}
	}
	running.Wait()
	return failures
}

// spawn runs the trial in a child process.
func (t trial) spawn(ctx context.Context) (result figures, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*t.Duration+2*patience)
	defer cancel()
	if t.DataDir, err = os.MkdirTemp("", "linkbench"); err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(t.DataDir)) }()
	self, err := os.Executable()
	if err != nil {
		return result, err
	}
	encoded, err := json.Marshal(t)
	if err != nil {
		return result, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), trialVariable+"="+string(encoded)), os.Stderr
	isolate(cmd)
	output, err := cmd.Output()
	if err != nil {
		return result, err
	}
	err = json.Unmarshal(output, &result)
	return result, err
}
