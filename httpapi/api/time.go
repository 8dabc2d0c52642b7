package api

import (
	"fmt"
	"time"
)

// Time is a time in a request. Given a time.Time, the JSON library would read it
// itself, and take almost any byte for a separator.
type Time time.Time

// MarshalText writes RFC 3339.
func (t Time) MarshalText() ([]byte, error) { return time.Time(t).MarshalText() }

// UnmarshalText reads RFC 3339.
func (t *Time) UnmarshalText(text []byte) error {
	if (*time.Time)(t).UnmarshalText(text) != nil {
		return fmt.Errorf("%.40q is not a time such as 2030-01-02T15:04:05Z", text)
	}
	return nil
}
