package api

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Duration is a time of zero or more, written as in 500ms, 20s, 1h30m or 7d.
type Duration time.Duration

const day = 24 * time.Hour

// parseDuration reads what time.ParseDuration does, after an optional number of whole days.
func parseDuration(text string) (time.Duration, error) {
	var days uint64
	var err error
	rest := text
	if before, after, found := strings.Cut(text, "d"); found {
		days, err = strconv.ParseUint(before, 10, 32)
		if rest = after; rest == "" {
			rest = "0"
		}
	}
	d, restErr := time.ParseDuration(rest)
	if err != nil || restErr != nil || rest[0] == '-' || days > uint64((math.MaxInt64-d)/day) {
		return 0, fmt.Errorf("%.40q is not a duration such as 500ms, 20s, 1h or 7d, from 0 to 292 years", text)
	}
	return time.Duration(days)*day + d, nil
}

func (d Duration) String() string {
	t := time.Duration(d)
	if t > 0 && t%day == 0 {
		return strconv.FormatInt(int64(t/day), 10) + "d"
	}
	text := t.String()
	if t > 0 && t%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if t > 0 && t%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText writes what String does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what String writes, and sums such as 1d12h.
func (d *Duration) UnmarshalText(text []byte) error {
	t, err := parseDuration(string(text))
	*d = Duration(t)
	return err
}
