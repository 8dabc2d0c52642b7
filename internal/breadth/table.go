package main

import (
	"fmt"
	"io"
	"math"
	"time"
)

// result is what a trial measured. It is zero for one that was left out.
type result struct {
	operations                  int64
	elapsed, brokerCPU, loadCPU time.Duration
}

func (r result) rate() float64 { return float64(r.operations) / r.elapsed.Seconds() }

func (r result) microsEach(cpu time.Duration) float64 {
	return cpu.Seconds() * 1e6 / float64(r.operations)
}

// ratio compares a row's first result with its last.
type ratio struct {
	name string
	of   func(first, last result) float64
}

var (
	speedRatio = ratio{"speed", func(first, last result) float64 { return first.rate() / last.rate() }}
	costRatio  = ratio{"cost", func(first, last result) float64 {
		return last.microsEach(last.brokerCPU) / first.microsEach(first.brokerCPU)
	}}
)

// table prints each row as soon as it is measured.
type table struct {
	out     io.Writer
	columns []string
	ratio   ratio
	rows    int
}

func (t *table) add(name string, results []result) error {
	var text string
	if t.rows++; t.rows == 1 {
		text = fmt.Sprintf("\n%-31s", "case")
		for _, column := range t.columns {
			text += fmt.Sprintf("%15s%11s%10s", column+" /s", "broker µs", "load µs")
		}
		text += fmt.Sprintf("%9s\n", t.ratio.name)
	}
	text += fmt.Sprintf("%-31s", name)
	for _, r := range results {
		text += fmt.Sprintf("%15s%11s%10s", figure(r.rate(), 0), figure(r.microsEach(r.brokerCPU), 1), figure(r.microsEach(r.loadCPU), 1))
	}
	_, err := fmt.Fprintf(t.out, "%s%9s\n", text, figure(t.ratio.of(results[0], results[len(results)-1]), 2))
	return err
}

// figure shows a dash for what could not be measured.
func figure(v float64, decimals int) string {
	if v == 0 || math.IsNaN(v) || math.IsInf(v, 0) {
		return "-"
	}
	return fmt.Sprintf("%.*f", decimals, v)
}
