package management

import (
	"math"
	"testing"
	"time"

	"github.com/warrenmq/warren/core"
)

func TestGrowthBetweenReadings(t *testing.T) {
	r := readings{byVHost: make(map[string][2]reading)}
	for _, step := range []struct {
		second, ready, unacked int
		want                   growth
	}{{0, 100, 0, growth{}}, {5, 140, 10, growth{10, 2}}, {6, 160, 0, growth{10, 0}}, {15, 0, 0, growth{-15, -1}}} {
		now := reading{time.Unix(int64(step.second), 0), core.Depth{Ready: step.ready, Unacked: step.unacked}}
		if got := r.growth("v", now); got != step.want {
			t.Errorf("at %d s: got %v, want %v", step.second, got, step.want)
		}
	}
}

func TestARateIsAlwaysAFraction(t *testing.T) {
	for _, test := range []struct {
		rate float64
		want string
	}{{2, "2.0"}, {-1.26, "-1.3"}, {-0.01, "0.0"}, {math.NaN(), "0.0"}, {math.Inf(1), "0.0"}} {
		if got := string(appendJSON(nil, &details{rate(test.rate)})); got != `{"rate":`+test.want+`}` {
			t.Errorf("%v: got %s, want %s", test.rate, got, test.want)
		}
	}
}
