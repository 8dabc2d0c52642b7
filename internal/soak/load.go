//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// load is all the clients of one spell. The first error of any ends it.
type load struct {
	ctx     context.Context
	fail    context.CancelCauseFunc
	lines   []*line
	windUp  context.CancelFunc // leaves only the consumers, and wakes those that nap
	excused atomic.Bool        // the broker is being ended
	running sync.WaitGroup
}

func startLoad(ctx context.Context, b *broker, lines []*line) *load {
	l := &load{lines: lines}
	l.ctx, l.fail = context.WithCancelCause(ctx)
	var busy context.Context
	busy, l.windUp = context.WithCancel(l.ctx)
	start := func(ctx context.Context, name string, work func() error) {
		l.running.Go(func() {
			if err := work(); err != nil && ctx.Err() == nil && !l.excused.Load() {
				l.fail(fmt.Errorf("%s: %w", name, err))
			}
		})
	}
	for _, line := range lines {
		if err := line.declare(l.ctx, b); err != nil {
			l.fail(err)
		}
		start(busy, "the publisher to "+line.name, func() error { return line.runPublisher(busy, b) })
		start(l.ctx, "the consumer of "+line.name, func() error { return line.runConsumer(l.ctx, b, busy) })
	}
	for _, c := range chores {
		// A chore that is under way finishes, or its requests could outrun the clean-up.
		start(l.ctx, c.name, func() error { return c.repeat(l.ctx, b, busy) })
	}
	return l
}

// runUntil lets the load run for a second at least.
func (l *load) runUntil(end time.Time) error {
	pause(l.ctx, max(time.Until(end), time.Second))
	return context.Cause(l.ctx)
}

// drain stops publishing, and waits for every confirmed message.
func (l *load) drain() error {
	l.windUp()
	err := await(l.ctx, 100*time.Millisecond, func() error {
		for _, line := range l.lines {
			if t := line.count(); t.owed > 0 || t.confirmed == 0 {
				return fmt.Errorf("messages were lost, or none passed, on %s: %v", line.name, t)
			}
		}
		return nil
	})
	if cause := context.Cause(l.ctx); cause != nil {
		return cause
	}
	return err
}

func (l *load) stop() {
	l.fail(nil)
	l.running.Wait()
}

// cleanUp deletes all that a load has made. The default vhost stays, so that what it fails to forget shows.
func cleanUp(ctx context.Context, b *broker) error {
	defer web.CloseIdleConnections()
	kinds := []struct{ list, remove, keep string }{
		{"connections", "", ""},
		{"vhosts", "/api/vhosts/", "/"}, {"users", "/api/users/", "guest"}, {"policies", "/api/policies/%2F/", ""},
		{"exchanges", "/v1/exchanges/", ""}, {"queues", "/v1/queues/", ""},
	}
	if err := b.script(ctx, "DELETE /v1/webhooks/webhook"); err != nil {
		return err
	}
	// What belongs to a client that has gone is deleted by the broker, in its own time.
	return await(ctx, 100*time.Millisecond, func() (left error) {
		for _, kind := range kinds {
			var items []struct{ Name string }
			page, err := b.call(ctx, "GET /api/"+kind.list+"?columns=name", "")
			if err != nil {
				return err
			}
			if err := json.Unmarshal(page, &items); err != nil {
				return err
			}
			for _, item := range items {
				if item.Name == kind.keep || kind.list == "exchanges" && strings.HasPrefix(item.Name, "amq.") {
					continue
				}
				if left = fmt.Errorf("%q stays among the %s", item.Name, kind.list); kind.remove == "" {
					return left
				}
				_, _ = b.call(ctx, "DELETE "+kind.remove+url.PathEscape(item.Name), "") // the next listing tells
			}
		}
		return left
	})
}
