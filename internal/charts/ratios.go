package main

import (
	"cmp"
	"slices"
)

// ratios draws how many times RabbitMQ's rate each scenario reached.
func ratios(page string) (string, error) {
	const title, width, left, top, longest = "Messages a second, as a multiple of RabbitMQ's", 760, 380, 44, 320
	rows, err := rowsWith(page, "Ratio")
	if err != nil {
		return "", err
	}
	rows = slices.DeleteFunc(rows, func(r row) bool { return numbers(r["Ratio"]) == nil })
	ratio := func(r row) float64 { return numbers(r["Ratio"])[0] }
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(ratio(b), ratio(a)) })
	c := newCanvas(title, width, top+len(rows)*barPitch+12)
	c.heading(16, 28, title)
	for i, r := range rows {
		y := top + i*barPitch
		c.text(16, y+13, r["Load"])
		c.bar(left, y, longest*ratio(r)/ratio(rows[0]), blue, r["Ratio"])
	}
	return c.end(), nil
}
