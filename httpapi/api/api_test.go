package api

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/core/message"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0s": 0, "500ms": 500 * time.Millisecond, "20s": 20 * time.Second, "10m": 10 * time.Minute,
		"1h": time.Hour, "1h30m": 90 * time.Minute, "7d": 7 * day,
	} {
		if got, err := parseDuration(text); got != want || err != nil || Duration(want).String() != text {
			t.Errorf("%s is %v (%v), and is written %s", text, got, err, Duration(want))
		}
	}
	if got, _ := parseDuration("1d12h"); got != 36*time.Hour {
		t.Errorf("1d12h is %v", got)
	}
	for _, text := range []string{"", "5", "d", "-1s", "-1d", "1d-1h", "1.5d", "1h1d", "106752d", "106751d24h", "1w"} {
		if got, err := parseDuration(text); err == nil {
			t.Errorf("%q is %v, want an error", text, got)
		}
	}
}

func FuzzDuration(f *testing.F) {
	f.Add("106751d23h1.5s")
	f.Fuzz(func(t *testing.T, text string) {
		d, err := parseDuration(text)
		if again, _ := parseDuration(Duration(d).String()); err == nil && (d < 0 || again != d) {
			t.Fatalf("%q is %v, and then %v", text, d, again)
		}
	})
}

func TestWhatJSONLacks(t *testing.T) {
	table := message.Table(nil).
		Append("nan", message.Float64(math.NaN())).
		Append("raw", message.String("\xff")).
		Append("nan", message.Bool(true))
	got, err := json.Marshal(Table(table))
	if want := `{"nan":"NaN","raw":{"$base64":"/w=="}}`; string(got) != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func TestBadTables(t *testing.T) {
	deep := strings.Repeat(`{"a":`, 200) + "1" + strings.Repeat("}", 200)
	for _, text := range []string{`[]`, `{"a": 1e999}`, `{"a": {"$base64": "!"}}`, deep, `{"a": "` + strings.Repeat("x", 1<<20) + `"}`} {
		if json.Unmarshal([]byte(text), new(Table)) == nil {
			t.Errorf("%.40s was taken", text)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add([]byte(`{"a": [1, -2.0, 1e300, null, true, {"$base64": "/w=="}], "b": {"c": "\u00e9"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Table
		if json.Unmarshal(data, &first) != nil {
			return
		}
		if _, err := message.Table(first).Validate(maxNesting); err != nil {
			t.Fatal(err)
		}
		written, _ := first.MarshalJSON()
		err := json.Unmarshal(written, &second)
		if err != nil || message.Table(first).Canonical() != message.Table(second).Canonical() {
			t.Fatalf("%s became %s: %v", data, written, err)
		}
	})
}
