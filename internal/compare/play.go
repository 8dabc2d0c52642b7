package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
)

// result is a run up to its first difference.
type result struct {
	played []step   // as generated
	sent   []step   // with real delivery tags
	a, b   []string // what the last step led to
}

func (r result) differs() bool { return !slices.Equal(r.a, r.b) }

func (r result) String() string {
	var text strings.Builder
	for _, st := range r.sent[:len(r.sent)-1] {
		fmt.Fprintf(&text, "  %s\n", st)
	}
	return text.String() + r.lastStep()
}

// lastStep marks the lines that only one broker has.
func (r result) lastStep() string {
	var text strings.Builder
	fmt.Fprintf(&text, "  %s\n", r.sent[len(r.sent)-1])
	for _, side := range []struct {
		name       string
		own, other []string
	}{{"A", r.a, r.b}, {"B", r.b, r.a}} {
		fmt.Fprintf(&text, "%s:\n", side.name)
		for _, line := range side.own {
			mark := "!"
			if slices.Contains(side.other, line) {
				mark = " "
			}
			fmt.Fprintf(&text, "%s %s\n", mark, line)
		}
	}
	return text.String()
}

// play runs a script on both brokers in lockstep, and cleans up.
func play(ctx context.Context, o options, script []step) (r result, err error) {
	a, err := openSide(o.A)
	if err != nil {
		return r, fmt.Errorf("broker A: %w", err)
	}
	defer func() { err = errors.Join(err, a.close()) }()
	b, err := openSide(o.B)
	if err != nil {
		return r, fmt.Errorf("broker B: %w", err)
	}
	defer func() { err = errors.Join(err, b.close()) }()

	m := newModel()
	for _, planned := range script {
		st, possible := m.resolve(planned)
		if !possible || m.avoids(st) {
			continue
		}
		r.played, r.sent = append(r.played, planned), append(r.sent, st)
		if r.a, r.b, err = playStep(m, st, a, b, o.Patience); err != nil {
			return r, fmt.Errorf("%s: %w", st, err)
		}
		if r.differs() || ctx.Err() != nil {
			break
		}
	}
	return r, ctx.Err()
}

func playStep(m *model, st step, a, b *side, patience time.Duration) (seenA, seenB []string, err error) {
	confirming := m.clients[st.client].confirming
	if err := errors.Join(a.do(st, confirming), b.do(st, confirming)); err != nil {
		return nil, nil, err
	}
	if declare, ok := st.method.(*wire.QueueDeclare); ok {
		m.noteDeclare(declare, a.clients[st.client].heard)
	}
	// A difference may be only that one broker is not done yet.
	for pause := time.Duration(0); pause <= patience/4; pause = 2*pause + time.Millisecond {
		if err := errors.Join(a.settle(m, pause), b.settle(m, pause)); err != nil {
			return nil, nil, err
		}
		if seenA, seenB = a.observe(m), b.observe(m); slices.Equal(seenA, seenB) {
			break
		}
	}
	m.note(st, a)
	return seenA, seenB, nil
}

// replays is how often a difference must recur. Where two of a broker's processes
// race, it can differ from itself.
const replays = 2

// shrink drops the steps that a difference does not need. If that difference is
// not repeatable, it returns a run that shows none.
func shrink(ctx context.Context, o options, r result) (result, error) {
	for range replays {
		if again, err := play(ctx, o, r.played); err != nil || !again.differs() {
			return again, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, o.Shrink)
	defer cancel()
	for size := len(r.played) / 2; size > 0; size /= 2 {
		for end := len(r.played) - 1; end > 0; end = min(end-size, len(r.played)-1) {
			less, err := play(ctx, o, slices.Delete(slices.Clone(r.played), max(0, end-size), end))
			if ctx.Err() != nil {
				return r, nil // the shortest so far
			}
			if err != nil {
				return r, err
			}
			if less.differs() {
				r = less
			}
		}
	}
	return r, nil
}
