package core

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/core/message"
)

// longestTime caps times and waits, far beyond any use, so that sums cannot overflow.
const longestTime = 1 << 53

// unwanted says what was given and what is accepted.
func unwanted(v message.Value, want string) error {
	return fmt.Errorf("got '%s' of type '%s', want %s", brief(v.String()), v.TypeName(), want)
}

// count reads an integer of any width within bounds.
func count(v message.Value, least, most int64) (int64, error) {
	n, ok := v.Int()
	switch {
	case ok && n >= least && (n <= most || most == longestTime):
		return min(n, most), nil
	case most == longestTime:
		return 0, unwanted(v, fmt.Sprintf("an integer, %d or more", least))
	}
	return 0, unwanted(v, fmt.Sprintf("an integer from %d to %d", least, most))
}

// decimal reads an integer that may come as text, as it must over STOMP.
func decimal(v message.Value) (int64, bool) {
	if text, ok := v.Text(); ok {
		n, err := strconv.ParseInt(string(text), 10, 64)
		return n, err == nil
	}
	return v.Int()
}

func signedMillis(v message.Value) (int64, error) {
	n, ok := decimal(v)
	if !ok {
		return 0, unwanted(v, "milliseconds, as an integer or a decimal string")
	}
	return max(-longestTime, min(n, longestTime)), nil
}

func millis(v message.Value) (int64, error) {
	n, err := signedMillis(v)
	if err != nil || n < 0 {
		return 0, unwanted(v, "0 or more milliseconds, as an integer or a decimal string")
	}
	return n, nil
}

func flag(v message.Value) (bool, error) {
	on, ok := v.Bool()
	if !ok {
		return false, unwanted(v, "a boolean")
	}
	return on, nil
}

// nameValue reads the name of an exchange, or a routing key.
func nameValue(v message.Value) (string, error) {
	text, ok := v.Text()
	if !ok || len(text) > message.MaxShortString {
		return "", unwanted(v, "a string of at most 255 bytes")
	}
	return string(text), nil
}

// word reads one of a few strings.
func word[T ~string](v message.Value, words ...T) (T, error) {
	if text, ok := v.Text(); ok && slices.Contains(words, T(text)) {
		return T(text), nil
	}
	quoted := make([]string, len(words))
	for i, w := range words {
		quoted[i] = "'" + string(w) + "'"
	}
	return "", unwanted(v, strings.Join(quoted, " or "))
}

// keyText reads a key that a client chose. A number equals its decimal text.
func keyText(v message.Value) ([]byte, error) {
	if text, ok := v.Text(); ok {
		return text, nil
	}
	if n, ok := v.Int(); ok {
		return strconv.AppendInt(nil, n, 10), nil
	}
	return nil, unwanted(v, "a string or an integer")
}

var ageUnits = map[byte]int64{'s': 1e3, 'm': 60e3, 'h': 3600e3, 'D': 86400e3, 'M': 30 * 86400e3, 'Y': 365 * 86400e3}

const ageForm = "a number and one of the units Y, M, D, h, m, s, such as '7D'"

// age reads a stream's interval, in milliseconds.
func age(v message.Value) (int64, error) {
	if text, _ := v.Text(); len(text) > 1 {
		n, err := strconv.ParseUint(string(text[:len(text)-1]), 10, 32)
		if unit := ageUnits[text[len(text)-1]]; err == nil && unit != 0 {
			return min(int64(n), longestTime/unit) * unit, nil
		}
	}
	return 0, unwanted(v, ageForm)
}

// sameArg compares one argument of two declarations by value.
func (r resource) sameArg(name string, received, current message.Table) error {
	a, hasA := received.Get(name)
	b, hasB := current.Get(name)
	describe := func(v message.Value) string { return fmt.Sprintf("the value '%s' of type '%s'", v, v.TypeName()) }
	switch {
	case !hasA && !hasB:
		return nil
	case !hasA:
		return r.inequivalent(name, "none", describe(b))
	case !hasB:
		return r.inequivalent(name, describe(a), "none")
	case a.Equal(b) || a.String() == b.String():
		return nil
	}
	return r.inequivalent(name, "'"+a.String()+"'", "'"+b.String()+"'")
}
