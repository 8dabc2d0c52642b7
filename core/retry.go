package core

import (
	"cmp"
	"errors"
	"math"
	"strconv"

	"github.com/warrenmq/warren/core/message"
)

// retry says how long a requeued message waits: by warren's exponential schedule
// or by RabbitMQ's linear one.
type retry struct {
	first, most int64
	multiplier  float64

	when      retryWhen
	step, cap int64
}

type retryWhen string

const (
	retryNever    retryWhen = "disabled"
	retryAll      retryWhen = "all"
	retryFailed   retryWhen = "failed"
	retryReturned retryWhen = "returned"
)

const (
	defaultMultiplier = 2
	defaultMaxDelay   = 3_600_000
)

func multiplier(v message.Value) (float64, error) {
	// Every numeric type, and a decimal string, prints as a number.
	f, err := strconv.ParseFloat(v.String(), 64)
	if err != nil || !(f >= 1) || math.IsInf(f, 0) {
		return 0, unwanted(v, "a number, 1 or more")
	}
	return f, nil
}

func (r *retry) linear() bool { return r.when != "" && r.when != retryNever }

func (r *retry) enabled() bool { return r.first != unset || r.linear() }

// check returns an argument that makes no sense beside the others.
func (r *retry) check() (arg string, err error) {
	switch {
	case r.first == unset && r.multiplier != 0:
		return "x-retry-multiplier", errors.New("it needs x-retry-delay")
	case r.first == unset && r.most != unset:
		return "x-retry-max-delay", errors.New("it needs x-retry-delay")
	case r.linear() && r.step == unset:
		return "x-delayed-retry-type", errors.New("it needs x-delayed-retry-min")
	case r.linear() && r.first != unset:
		return "x-delayed-retry-type", errors.New("give either it or x-retry-delay")
	}
	return "", nil
}

// wait returns the delay after a number of attempts, from 1.
func (r *retry) wait(attempts uint32, outcome Outcome) int64 {
	var wait float64
	var most int64
	switch {
	case r.first > 0 && outcome != abandoned:
		wait = float64(r.first) * math.Pow(cmp.Or(r.multiplier, defaultMultiplier), float64(attempts-1))
		if most = r.most; most == unset {
			most = max(r.first, defaultMaxDelay)
		}
	case r.when == retryAll, r.when == retryReturned && outcome == Return, r.when == retryFailed && outcome != Return:
		wait = float64(r.step) * float64(attempts)
		if most = r.cap; most == unset {
			most = longestTime
		}
	}
	return int64(min(wait, float64(most)))
}
