package main

import (
	"fmt"
	"slices"
)

const (
	panelWidth, panelTop = 440, 84
	labelWidth           = 70
	barsWidth            = 290
	groupPitch           = 96
	// The places of two figures in a cell.
	p99, lateShare = 2, 3
)

var transports = []struct{ name, color string }{
	{"TCP, CUBIC", "#b4bac2"}, {"TCP, BBR", "#69727d"}, {"QUIC, no spare copies", "#8fc1ee"}, {"QUIC", blue},
}

func lossyLink(page string) (string, error) {
	rows, err := rowsWith(page, "Load and link")
	if err != nil {
		return "", err
	}
	c := newCanvas("AMQP over QUIC and over TCP on a lossy link", 2*panelWidth, panelTop+3*groupPitch)
	x := 16
	for _, t := range transports {
		c.bar(x, 13, 16, t.color, t.name)
		x += 48 + 7*len(t.name)
	}
	c.heading(16, panelTop-18, "Late messages at 320 a second")
	c.heading(panelWidth+16, panelTop-18, "p99 delay at 80 a second")
	if err := panel(c, rows, 16, 320, lateShare, "%.1f%%"); err != nil {
		return "", err
	}
	err = panel(c, rows, panelWidth+16, 80, p99, "%.0f ms")
	return c.end(), err
}

// panel draws a group of bars for each loss.
func panel(c *canvas, rows []row, x, rate, figure int, format string) error {
	losses := []int{1, 2, 5}
	var values []float64
	for _, loss := range losses {
		name := fmt.Sprintf("%d/s, %d%% loss", rate, loss)
		i := slices.IndexFunc(rows, func(r row) bool { return r["Load and link"] == name })
		for _, t := range transports {
			if i < 0 || len(numbers(rows[i][t.name])) <= figure {
				return fmt.Errorf("the table lacks %s for %s", name, t.name)
			}
			values = append(values, numbers(rows[i][t.name])[figure])
		}
	}
	for i, loss := range losses {
		y := panelTop + i*groupPitch
		c.text(x, y+2*barPitch+3, fmt.Sprintf("%d%% loss", loss))
		for j, t := range transports {
			v := values[i*len(transports)+j]
			c.bar(x+labelWidth, y+j*barPitch, barsWidth*v/slices.Max(values), t.color, fmt.Sprintf(format, v))
		}
	}
	return nil
}
