package core

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/warrenmq/warren/core/message"
)

// unset stands for a number that was not given.
const unset = -1

const (
	typeArg    = "x-queue-type"
	timeoutArg = "x-consumer-timeout"
)

type queueKind string

const (
	classic     queueKind = "classic"
	quorum      queueKind = "quorum"
	streamQueue queueKind = "stream"
)

type overflow string

const (
	dropHead            overflow = "drop-head"
	rejectPublish       overflow = "reject-publish"
	rejectAndDeadLetter overflow = "reject-publish-dlx"
)

// settings is what a queue's arguments ask for. It is never modified, only
// replaced. Times are milliseconds.
type settings struct {
	kind                queueKind
	ttl, expires        int64
	maxLength, maxBytes int64
	overflow            overflow
	maxPriority         int64
	maxAge              int64
	singleActive        bool
	consumerTimeout     int64
	deliveryLimit       int64
	retry               retry
	dedupWindow         int64
	dedupPending        bool

	deadLetterExchange, deadLetterKey *string
	atLeastOnce                       bool

	// Derived, so that a queue pays one test for features it does not use.
	limited        bool
	selective      bool // it may keep a message out
	countsAttempts bool
}

var defaultSettings = settings{
	kind: classic, overflow: dropHead, ttl: unset, expires: unset, maxLength: unset, maxBytes: unset,
	maxPriority: unset, maxAge: unset, deliveryLimit: unset, retry: retry{first: unset, most: unset, step: unset, cap: unset},
}

// queueArg reads one argument into the settings.
type queueArg struct {
	read func(*settings, message.Value) error
	// Which kinds of queue it means something to.
	queues, streams bool
	// absent is a value that means the same as leaving it out.
	absent string
}

func (a queueArg) appliesTo(kind queueKind) bool {
	return kind == streamQueue && a.streams || kind != streamQueue && a.queues
}

// into makes a reader that stores what parse returns.
func into[T any](field func(*settings) *T, parse func(message.Value) (T, error)) func(*settings, message.Value) error {
	return func(s *settings, v message.Value) (err error) {
		*field(s), err = parse(v)
		return err
	}
}

func between(least, most int64) func(message.Value) (int64, error) {
	return func(v message.Value) (int64, error) { return count(v, least, most) }
}

func oneOf[T ~string](words ...T) func(message.Value) (T, error) {
	return func(v message.Value) (T, error) { return word(v, words...) }
}

func optionalName(v message.Value) (*string, error) {
	name, err := nameValue(v)
	return &name, err
}

func strategy(v message.Value) (atLeastOnce bool, err error) {
	name, err := word(v, "at-most-once", "at-least-once")
	return name == "at-least-once", err
}

// checked makes a reader for an argument that warren has no use for.
func checked[T any](parse func(message.Value) (T, error)) func(*settings, message.Value) error {
	return into(func(*settings) *T { return new(T) }, parse)
}

var queueArgs = map[string]queueArg{
	typeArg:              {into(func(s *settings) *queueKind { return &s.kind }, oneOf(classic, quorum, streamQueue)), true, true, "classic"},
	"x-message-ttl":      {into(func(s *settings) *int64 { return &s.ttl }, between(0, longestTime)), true, false, ""},
	"x-expires":          {into(func(s *settings) *int64 { return &s.expires }, between(1, longestTime)), true, false, ""},
	"x-max-length":       {into(func(s *settings) *int64 { return &s.maxLength }, between(0, longestTime)), true, false, ""},
	"x-max-length-bytes": {into(func(s *settings) *int64 { return &s.maxBytes }, between(0, longestTime)), true, true, ""},
	"x-overflow":         {into(func(s *settings) *overflow { return &s.overflow }, oneOf(dropHead, rejectPublish, rejectAndDeadLetter)), true, false, ""},
	"x-max-priority":     {into(func(s *settings) *int64 { return &s.maxPriority }, between(0, 255)), true, false, ""},
	"x-max-age":          {into(func(s *settings) *int64 { return &s.maxAge }, age), false, true, ""},

	"x-dead-letter-exchange":    {into(func(s *settings) **string { return &s.deadLetterExchange }, optionalName), true, true, ""},
	"x-dead-letter-routing-key": {into(func(s *settings) **string { return &s.deadLetterKey }, optionalName), true, true, ""},
	"x-dead-letter-strategy":    {into(func(s *settings) *bool { return &s.atLeastOnce }, strategy), true, true, ""},

	"x-single-active-consumer": {into(func(s *settings) *bool { return &s.singleActive }, flag), true, true, "false"},
	timeoutArg:                 {into(func(s *settings) *int64 { return &s.consumerTimeout }, millis), true, true, ""},
	"x-delivery-limit":         {into(func(s *settings) *int64 { return &s.deliveryLimit }, between(unset, longestTime)), true, true, ""},

	"x-retry-delay":        {into(func(s *settings) *int64 { return &s.retry.first }, millis), true, true, ""},
	"x-retry-multiplier":   {into(func(s *settings) *float64 { return &s.retry.multiplier }, multiplier), true, true, ""},
	"x-retry-max-delay":    {into(func(s *settings) *int64 { return &s.retry.most }, millis), true, true, ""},
	"x-delayed-retry-type": {into(func(s *settings) *retryWhen { return &s.retry.when }, oneOf(retryNever, retryAll, retryFailed, retryReturned)), true, true, ""},
	"x-delayed-retry-min":  {into(func(s *settings) *int64 { return &s.retry.step }, millis), true, true, ""},
	"x-delayed-retry-max":  {into(func(s *settings) *int64 { return &s.retry.cap }, millis), true, true, ""},

	"x-dedup-window":          {into(func(s *settings) *int64 { return &s.dedupWindow }, millis), true, true, ""},
	"x-message-deduplication": {into(func(s *settings) *bool { return &s.dedupPending }, flag), true, false, "false"},

	"x-quorum-initial-group-size":     {checked(between(1, longestTime)), true, false, ""},
	"x-initial-cluster-size":          {checked(between(1, longestTime)), false, true, ""},
	"x-stream-max-segment-size-bytes": {checked(between(0, longestTime)), false, true, ""},
}

// queueArgNames gives errors a fixed order, with the type first.
var queueArgNames = append([]string{typeArg}, slices.Sorted(maps.Keys(queueArgs))...)

func parseSettings(r resource, args message.Table) (*settings, error) {
	if len(args) == 0 {
		return &defaultSettings, nil
	}
	s := defaultSettings
	for _, name := range queueArgNames {
		value, given := args.Get(name)
		if !given {
			continue
		}
		arg := queueArgs[name]
		if err := arg.read(&s, value); err != nil {
			return nil, r.invalid(name, err)
		}
		if !arg.appliesTo(s.kind) {
			return nil, r.invalid(name, fmt.Errorf("it does not apply to %s '%s'", typeArg, s.kind))
		}
	}
	if s.deadLetterKey != nil && s.deadLetterExchange == nil {
		return nil, r.invalid("x-dead-letter-routing-key", errors.New("it needs x-dead-letter-exchange"))
	}
	if name, err := s.retry.check(); err != nil {
		return nil, r.invalid(name, err)
	}
	s.complete(args)
	return &s, nil
}

// complete follows the reading of all that was given.
func (s *settings) complete(given ...message.Table) {
	hasLimit := func(args message.Table) bool {
		_, ok := args.Get("x-delivery-limit")
		return ok
	}
	// RabbitMQ's default limit is kept only where it discards nothing.
	if s.kind == quorum && s.deadLetterExchange != nil && !slices.ContainsFunc(given, hasLimit) {
		s.deliveryLimit = 20
	}
	s.derive()
}

func (s *settings) derive() {
	s.limited = s.maxLength != unset || s.maxBytes != unset
	s.selective = s.limited && s.overflow != dropHead || s.dedupWindow > 0 || s.dedupPending
	s.countsAttempts = s.kind != classic || s.deliveryLimit != unset || s.retry.enabled()
}

func (r resource) sameQueueArgs(received, current message.Table) error {
	if len(received) == 0 && len(current) == 0 {
		return nil
	}
	for _, name := range queueArgNames {
		if err := r.sameArg(name, received, current); err != nil && (!isDefault(name, received) || !isDefault(name, current)) {
			return err
		}
	}
	return nil
}

func isDefault(name string, args message.Table) bool {
	value, given := args.Get(name)
	absent := queueArgs[name].absent
	return !given || absent != "" && value.String() == absent
}

func (s *settings) exceeded(count int, bytes int64) bool {
	return s.maxLength != unset && int64(count) > s.maxLength || s.maxBytes != unset && bytes > s.maxBytes
}

// twoLevels reports whether priorities are a quorum queue's: normal and high.
func (s *settings) twoLevels() bool { return s.maxPriority == unset && s.kind == quorum }

func (s *settings) rank(priority uint8) int {
	switch {
	case priority == 0:
		return 0
	case s.twoLevels() && priority > 4:
		return 1
	}
	return int(max(0, min(int64(priority), s.maxPriority)))
}
