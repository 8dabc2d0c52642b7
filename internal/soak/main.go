//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

var binary = flag.String("binary", "", "the warren command to run, instead of building it")

func main() {
	length := flag.Duration("for", 3*time.Minute, "how long to run")
	flag.Parse()
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "warren-soak-")
	if err == nil {
		err = buildInto(dir)
	}
	if err == nil {
		err = run(ctx, filepath.Join(dir, "data"), *length)
	}
	if err != nil {
		log.Fatalf("FAILED: %v\nthe data directory is kept under %s", err, dir)
	}
	_ = os.RemoveAll(dir) // it is only temporary files
	log.Print("passed")
}

// soak is one run, through all the lives of its broker.
type soak struct {
	dir      string
	broker   *broker
	lines    []*line
	baseline usage
}

// run has two halves. Each begins with three short lives of the broker, which end under
// load, and goes on with a long one, in which the load comes to rest five times.
func run(ctx context.Context, dir string, length time.Duration) (err error) {
	s := &soak{dir: dir, lines: newLines()}
	if err := s.start(); err != nil {
		return err
	}
	defer func() {
		if err = cmp.Or(context.Cause(ctx), err); err != nil {
			err = fmt.Errorf("%w\nthe broker said:\n%s", err, s.broker.lastWords())
		}
		err = errors.Join(err, s.broker.end(syscall.SIGTERM))
	}()
	if s.baseline, err = s.broker.usage(ctx); err != nil {
		return err
	}
	log.Printf("baseline: %v", s.baseline)

	const halves, rests = 2, 5
	next, spell := time.Now(), length/(halves*(1+rests))
	for range halves {
		endings := []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGKILL}
		for _, ending := range endings {
			next = next.Add(spell / time.Duration(len(endings)))
			if err := s.loadAndRestart(ctx, next, ending); err != nil {
				return err
			}
		}
		for range rests {
			next = next.Add(spell)
			if err := s.loadAndRest(ctx, next); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *soak) start() error {
	b, err := startBroker(s.dir, 0, "--webhook-allow", "127.0.0.1/32")
	if err == nil {
		s.broker = b
	}
	return err
}

func (s *soak) loadAndRestart(ctx context.Context, until time.Time, ending syscall.Signal) error {
	l := startLoad(ctx, s.broker, s.lines)
	defer l.stop()
	if err := l.runUntil(until); err != nil {
		return err
	}
	l.excused.Store(true)
	if err := s.broker.end(ending); err != nil {
		return err
	}
	l.stop()
	log.Printf("%v under load: %v", ending, tallyOf(s.lines))
	return s.start()
}

func (s *soak) loadAndRest(ctx context.Context, until time.Time) error {
	l := startLoad(ctx, s.broker, s.lines)
	defer l.stop()
	if err := l.runUntil(until); err != nil {
		return err
	}
	loaded, err := s.broker.usage(ctx)
	if err != nil {
		return err
	}
	if err := l.drain(); err != nil {
		return err
	}
	l.stop()
	if err := cleanUp(ctx, s.broker); err != nil {
		return err
	}
	rested, err := s.broker.awaitUsage(ctx, s.baseline)
	log.Printf("up %v: %v, none lost\n\tloaded:  %v\n\tat rest: %v",
		time.Since(s.broker.started).Round(time.Second), tallyOf(s.lines), loaded, rested)
	return err
}
