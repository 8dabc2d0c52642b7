package main

import (
	"fmt"
	"slices"
	"strings"
)

const (
	panelWidth = 440
	labelWidth = 70
	barsWidth  = 290
	barPitch   = 19
	groupPitch = 96
	panelTop   = 84
)

var colors = map[transport]string{cubic: "#b4bac2", bbr: "#69727d", quicBare: "#8fc1ee", quic: "#0b62c4"}

// chart draws the two main results as SVG.
func chart(rows []*row) string {
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[2]d" width="%[1]d" height="%[2]d" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>AMQP over QUIC and over TCP on a lossy link</title>
<rect width="%[1]d" height="%[2]d" fill="#fff"/>
`, 2*panelWidth, panelTop+3*groupPitch)
	x := 16
	for _, t := range transports {
		fmt.Fprintf(&b, `<rect x="%d" y="14" width="14" height="14" fill="%s"/><text x="%d" y="26">%s</text>`+"\n", x, colors[t], x+20, t)
		x += 48 + 7*len(t)
	}
	panel(&b, rows, 16, 320, "Late messages at 320 a second", "%.1f%%", func(f figures) float64 { return 100 * f.Late })
	panel(&b, rows, panelWidth+16, 80, "p99 delay at 80 a second", "%.0f ms", func(f figures) float64 { return f.P99 })
	return b.String() + "</svg>\n"
}

// panel draws a group of bars for each loss that was measured at this rate.
func panel(b *strings.Builder, rows []*row, x, rate int, title, format string, value func(figures) float64) {
	var groups []*row
	var longest float64
	for _, loss := range []float64{1, 2, 5} {
		if i := slices.IndexFunc(rows, func(r *row) bool { return r.condition == up(rate, loss) }); i >= 0 {
			groups = append(groups, rows[i])
			for _, f := range rows[i].Figures {
				longest = max(longest, value(f))
			}
		}
	}
	fmt.Fprintf(b, `<text x="%d" y="%d" font-size="15" font-weight="bold">%s</text>`+"\n", x, panelTop-18, title)
	for i, r := range groups {
		y := panelTop + i*groupPitch
		fmt.Fprintf(b, `<text x="%d" y="%d">%g%% loss</text>`+"\n", x, y+2*barPitch+3, 100*r.Link.Loss)
		for _, t := range transports {
			v := value(r.Figures[t])
			width := barsWidth * v / longest
			fmt.Fprintf(b, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d">%s</text>`+"\n",
				x+labelWidth, y, width, barPitch-3, colors[t], float64(x+labelWidth+6)+width, y+13, fmt.Sprintf(format, v))
			y += barPitch
		}
	}
}
