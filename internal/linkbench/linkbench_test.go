package main

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/brokertest"
)

func TestLossHasTheShareAndBurstsAskedFor(t *testing.T) {
	for _, l := range []link{{Loss: 0.02}, {Loss: 0.05}, {Loss: 0.02, Burst: 20 * time.Millisecond}} {
		const packets = 4_000_000 // one a millisecond
		w := newWire(l, 1, 0)
		var lost, runs float64
		start, wasLost := time.Now(), false
		for n := range packets {
			isLost := w.loses(start.Add(time.Duration(n) * time.Millisecond))
			if isLost {
				lost++
			}
			if isLost && !wasLost {
				runs++
			}
			wasLost = isLost
		}
		wantRun := max(float64(l.Burst.Milliseconds()), 1/(1-l.Loss))
		if math.Abs(lost/packets/l.Loss-1) > 0.08 || math.Abs(lost/runs/wantRun-1) > 0.08 {
			t.Errorf("%+v: lost %.4f in runs of %.2f", l, lost/packets, lost/runs)
		}
	}
}

func TestABusyLinkQueuesAndThenDrops(t *testing.T) {
	w, now := newWire(link{Mbits: 0.2, Delay: 25 * time.Millisecond}, 1, 0), time.Now()
	var arrivals []int64
	for _, at := range []time.Duration{0, 0, 0, 0, time.Second} {
		if due, ok := w.schedule(now.Add(at), 1000); ok {
			arrivals = append(arrivals, due.Sub(now).Milliseconds())
		}
	}
	brokertest.Equal(t, "arrivals", arrivals, []int64{65, 105, 145, 1065})
}

func TestSummarize(t *testing.T) {
	var delays []time.Duration
	for ms := 200; ms > 0; ms-- {
		delays = append(delays, time.Duration(ms)*time.Millisecond)
	}
	brokertest.Equal(t, "figures", summarize(delays, 150*time.Millisecond), figures{Messages: 200, P50: 100, P90: 180, P99: 198, Late: 0.25})
}

func TestWavesHoldEachRowOnceWithinTheBudget(t *testing.T) {
	const budget = 2000
	seen := map[condition]bool{}
	for _, wave := range waves(plan(), budget) {
		total := 0
		for _, r := range wave {
			total += r.Rate * len(r.transports)
			if seen[r.condition] || total > budget || r.Rate == bulk && len(wave) > 1 {
				t.Errorf("%v in the wave %q", r, wave)
			}
			seen[r.condition] = true
		}
	}
	brokertest.Equal(t, "rows", len(seen), len(plan()))
}

func TestReportJudgesAgainstTheBetterTCP(t *testing.T) {
	rows := plan()[:2]
	rows[0].Figures = map[transport]figures{
		cubic:    {P50: 29, P90: 72, P99: 212, Late: 0.3},
		bbr:      {P50: 26, P90: 59, P99: 87, Late: 0.12},
		quicBare: {P50: 26, P90: 27, P99: 80, Late: 0.04},
		quic:     {P50: 26, P90: 27, P99: 84, Late: 0.03},
	}
	for _, want := range []string{
		"| 320/s, 1% loss | 29 / 72 / 212, 30.0% |",
		"MISSED  320/s, 1% loss: 4.0 times fewer",
		"met     320/s, 1% loss: spare copies change the worst percentile by +5%",
		"FAILED  320/s, 2% loss",
	} {
		if got := table(rows); !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}
