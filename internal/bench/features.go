package bench

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/core/message"
)

// Features switch on what a queue does beyond passing messages along. Every broker is sent the
// same. Each string is NAME=VALUE, where the value is an integer, true, false, or else text.
type Features struct {
	QueueArgs    []string
	ConsumerArgs []string
	Headers      []string // a value may hold one {n} or {n%N}, for the message's number
	MessageID    bool
	Priorities   uint8 // messages take those from 0 up to this in turn
}

// features are Features, parsed.
type features struct {
	queueArgs, consumerArgs, headers message.Table

	counters []counter
	setters  []setter // one for each counter

	orderedEvery int  // if above 0, order holds only between numbers a multiple of this apart
	unordered    bool // no order holds
	described    []string
}

// setter puts a counter's value in its place.
type setter func(props message.Properties, value string) message.Properties

const (
	queueTypeArg = "x-queue-type"
	groupHeader  = "x-group-id"
	dueHeader    = "x-deliver-at"

	numberDigits = 12
	maxModulus   = 10_000_000
)

var (
	placeholder  = regexp.MustCompile(`\{n(%[^}]*)?\}`)
	delayHeaders = []string{dueHeader, "x-deliver-after", "x-delay"}
)

func (given Features) parse() (f features, err error) {
	if given.MessageID {
		f.described = append(f.described, "a message_id each")
		f.count(numberDigits, func(n int64) int64 { return n }, func(props message.Properties, value string) message.Properties {
			return props.WithText(message.MessageID, value)
		})
	}
	if levels := int64(given.Priorities); levels > 0 {
		f.described, f.orderedEvery = append(f.described, fmt.Sprint(levels, " priorities in turn")), int(levels)
		f.count(0, func(n int64) int64 { return n % levels }, func(props message.Properties, value string) message.Properties {
			return props.WithOctet(message.Priority, value[0])
		})
	}
	if f.queueArgs, err = f.table("queue argument", given.QueueArgs); err != nil {
		return f, err
	}
	if f.consumerArgs, err = f.table("consumer argument", given.ConsumerArgs); err != nil {
		return f, err
	}
	headers, err := f.table("header", given.Headers)
	if err != nil {
		return f, err
	}
	grouped := false
	for name, value := range headers.All() {
		period, err := f.header(string(name), value)
		switch {
		case err != nil:
			return f, fmt.Errorf("header %s: %w", name, err)
		case string(name) == groupHeader: // a group keeps its order whatever the priorities and delays
			grouped, f.orderedEvery, f.unordered = true, period, period == 0
		case !grouped && slices.Contains(delayHeaders, string(name)):
			f.unordered = true
		}
	}
	if f.unordered {
		f.described = append(f.described, "in any order")
	} else if f.orderedEvery > 1 {
		f.described = append(f.described, "in order within each of "+comma(f.orderedEvery))
	}
	return f, nil
}

func (f *features) table(kind string, pairs []string) (table message.Table, err error) {
	for _, pair := range pairs {
		name, text, ok := strings.Cut(pair, "=")
		if !ok || name == "" || len(name) > message.MaxShortString {
			return nil, fmt.Errorf("the %s %.80q is not NAME=VALUE with a name of 1 to 255 bytes", kind, pair)
		}
		value := message.String(text)
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			value = message.Int64(n)
		} else if text == "true" || text == "false" {
			value = message.Bool(text == "true")
		}
		table, f.described = table.With(name, value), append(f.described, kind+" "+pair)
	}
	return table, nil
}

// header adds one, and returns after how many messages its value repeats, or 0 for never.
func (f *features) header(name string, value message.Value) (period int, err error) {
	text, _ := value.Text()
	around := placeholder.Split(string(text), -1)
	switch {
	case len(around) <= 1:
		f.headers = f.headers.With(name, value)
		return 1, nil
	case len(around) > 2:
		return 0, fmt.Errorf("%q has more than one placeholder", text)
	}
	digits, number := numberDigits, func(n int64) int64 { return n }
	if modulus := placeholder.FindSubmatch(text)[1]; modulus != nil {
		if period, err = strconv.Atoi(string(modulus[1:])); err != nil || period < 1 || period > maxModulus {
			return 0, fmt.Errorf("the N of {n%%N} must be from 1 to %s", comma(maxModulus))
		}
		digits, number = len(strconv.Itoa(period-1)), func(n int64) int64 { return n % int64(period) }
	}
	f.count(digits, number, headerSetter(name, around[0], around[1]))
	return period, nil
}

func headerSetter(name, before, after string) setter {
	return func(props message.Properties, value string) message.Properties {
		return props.WithHeaders(props.Headers().With(name, message.String(before+value+after)))
	}
}

func (f *features) count(digits int, value func(n int64) int64, set setter) {
	f.counters, f.setters = append(f.counters, counter{digits, value}), append(f.setters, set)
}

// properties returns those of a message whose counters have these values.
func (f *features) properties(values []string) (props message.Properties) {
	if len(f.headers) > 0 {
		props = props.WithHeaders(f.headers)
	}
	for i, set := range f.setters {
		props = set(props, values[i])
	}
	return props
}

// strands returns those of one queue; see order.
func (f *features) strands() int {
	if f.unordered {
		return 0
	}
	return max(f.orderedEvery, 1)
}
