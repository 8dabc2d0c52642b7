package main

import (
	"fmt"
	"strings"
)

// target judges a row's figures.
type target func(map[transport]figures) (met bool, finding string)

func fewerLate(f map[transport]figures) (bool, string) {
	ratio := min(f[cubic].Late, f[bbr].Late) / f[quic].Late
	return ratio >= 5, fmt.Sprintf("%.1f times fewer late messages than the better TCP (at least 5)", ratio)
}

func shortTail(f map[transport]figures) (bool, string) {
	return f[quic].P99 <= 45, fmt.Sprintf("p99 is %.1f ms (at most 45)", f[quic].P99)
}

func halfTheTail(f map[transport]figures) (bool, string) {
	ratio := f[quic].P99 / min(f[cubic].P99, f[bbr].P99)
	return ratio <= 0.5, fmt.Sprintf("p99 is %.2f of the better TCP's (at most 0.5)", ratio)
}

func copiesHarmless(f map[transport]figures) (bool, string) {
	with, without := f[quic], f[quicBare]
	worst := max(with.P50/without.P50, with.P90/without.P90, with.P99/without.P99)
	return worst <= 1.1, fmt.Sprintf("spare copies change the worst percentile by %+.0f%% (at most +10%%), and the traffic by %+.0f%%",
		100*(worst-1), 100*(float64(with.Bytes)/float64(without.Bytes)-1))
}

func fullSpeed(f map[transport]figures) (bool, string) {
	ratio := f[quic].Mbits / max(f[cubic].Mbits, f[bbr].Mbits)
	return ratio >= 0.9, fmt.Sprintf("%.0f%% of the better TCP's rate (at least 90%%)", 100*ratio)
}

// table returns the figures as Markdown, and then how each target fared.
func table(rows []*row) string {
	var b, findings strings.Builder
	b.WriteString("One-way p50 / p90 / p99 in ms, and the share of late messages.\n\n| Load and link |")
	for _, t := range transports {
		fmt.Fprintf(&b, " %s |", t)
	}
	fmt.Fprintf(&b, "\n|---|%s\n", strings.Repeat("---|", len(transports)))
	var slipped float64
	for _, r := range rows {
		fmt.Fprintf(&b, "| %v |", r.condition)
		for _, t := range transports {
			f, ran := r.Figures[t]
			slipped = max(slipped, f.Slipped)
			switch {
			case !ran:
				b.WriteString(" |")
			case r.Rate == bulk:
				fmt.Fprintf(&b, " %.1f Mbit/s |", f.Mbits)
			default:
				fmt.Fprintf(&b, " %.0f / %.0f / %.0f, %.1f%% |", f.P50, f.P90, f.P99, 100*f.Late)
			}
		}
		b.WriteString("\n")
		if len(r.Figures) < len(r.transports) {
			fmt.Fprintf(&findings, "FAILED  %v\n", r.condition)
			continue
		}
		for _, judge := range r.targets {
			met, finding := judge(r.Figures)
			fmt.Fprintf(&findings, "%-7s %v: %s\n", map[bool]string{true: "met", false: "MISSED"}[met], r.condition, finding)
		}
	}
	return fmt.Sprintf("%s\n%s\nIn the worst trial, a busy machine held up %.2f%% of packets by over %v.\n", &b, &findings, 100*slipped, slipLimit)
}
