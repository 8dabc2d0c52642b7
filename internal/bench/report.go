package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// Report is all that a Run measured.
type Report struct {
	Brokers   []Broker   `json:"brokers,omitempty"`
	Scenarios []Scenario `json:"scenarios,omitempty"`
	Disk      *Disk      `json:"disk,omitempty"`
	Notes     []string   `json:"notes,omitempty"`
}

// Broker says what was behind a URL.
type Broker struct {
	Name      string `json:"name"`
	Address   string `json:"address"`
	Announces string `json:"announces"`         // its product and version
	Process   string `json:"process,omitempty"` // whose CPU and memory were read
}

// Scenario holds the figures of one scenario.
type Scenario struct {
	Name       string `json:"name"`
	Definition string `json:"definition"`
	Rows       []Row  `json:"figures"`
}

// Row is one metric, for each broker that has it and for "ceiling".
type Row struct {
	metric
	Cells map[string]Cell `json:"brokers"`
}

// Cell is one metric on one broker.
type Cell struct {
	Median float64   `json:"median"`
	Runs   []float64 `json:"runs"`
	Ratio  float64   `json:"ratio,omitempty"` // of this median to the last broker's
}

type metric struct {
	Name          string `json:"name"`
	Unit          string `json:"unit"`
	LowerIsBetter bool   `json:"lower_is_better"`
}

const (
	brokerCPU = "broker CPU"
	loadCPU   = "load CPU"
)

type figure struct {
	metric
	value float64
}

func (r *Report) note(text string) {
	if !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

// add takes in a result. The steps of a scenario come one after another.
func (r *Report) add(s step, res result) {
	if n := len(r.Scenarios); n == 0 || r.Scenarios[n-1].Name != s.scenario.name {
		r.Scenarios = append(r.Scenarios, Scenario{s.scenario.name, s.scenario.definition(), []Row{}})
	}
	rows := &r.Scenarios[len(r.Scenarios)-1].Rows
	for _, f := range res.figures {
		i := slices.IndexFunc(*rows, func(row Row) bool { return row.metric == f.metric })
		if i < 0 {
			i, *rows = len(*rows), append(*rows, Row{f.metric, map[string]Cell{}})
		}
		(*rows)[i].add(s.target.Name, f.value, r.Brokers)
	}
	for _, text := range res.notes {
		r.note(text)
	}
	if s.target.Name == ceilingName {
		r.note("ceiling: the same load against a relay inside the benchmark, with no queues, routing or disk; its load CPU includes the relay")
	}
}

func (row Row) add(name string, value float64, brokers []Broker) {
	runs := append(row.Cells[name].Runs, value)
	row.Cells[name] = Cell{Median: median(runs), Runs: runs}
	last := len(brokers) - 1
	base := row.Cells[brokers[last].Name].Median
	for _, b := range brokers[:last] {
		if cell, ok := row.Cells[b.Name]; ok && base > 0 && row.Name != loadCPU {
			cell.Ratio = cell.Median / base
			row.Cells[b.Name] = cell
		}
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// WriteJSON writes the report for programs, with every run's figure.
func (r *Report) WriteJSON(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(r)
}

// WriteTable writes the report for people.
func (r *Report) WriteTable(w io.Writer) error {
	var blocks [][]string
	var brokers, definitions []string
	for _, b := range r.Brokers {
		line := fmt.Sprintf("%s\t%s, announces %q", b.Name, b.Address, b.Announces)
		if b.Process != "" {
			line += ", " + b.Process
		}
		brokers = append(brokers, line)
	}
	for _, s := range r.Scenarios {
		definitions = append(definitions, s.Name+"\t"+s.Definition)
	}
	blocks = append(blocks, brokers, r.figures(), definitions)
	if d := r.Disk; d != nil {
		blocks = append(blocks, []string{fmt.Sprintf("disk under %s: %s MB/s in synced writes of 512 KiB; %s syncs a second of 1 KiB",
			d.Dir, number(d.MBPerSecond), number(d.SyncsPerSecond))})
	}
	var text []string
	for _, lines := range append(blocks, r.Notes) {
		if len(lines) > 0 {
			text = append(text, strings.Join(lines, "\n")+"\n")
		}
	}
	tw := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(tw, strings.Join(text, "\n")); err != nil {
		return err
	}
	return tw.Flush()
}

// figures returns the lines of the table, with tabs between their cells.
func (r *Report) figures() (lines []string) {
	var names []string
	for _, b := range r.Brokers {
		names = append(names, b.Name)
	}
	if slices.ContainsFunc(r.Scenarios, Scenario.hasCeiling) {
		names = append(names, ceilingName)
	}
	for _, s := range r.Scenarios {
		label := s.Name
		for _, row := range s.Rows {
			cells := []string{label, row.Name + ", " + row.Unit}
			for _, name := range names {
				cells = append(cells, row.format(name))
			}
			lines, label = append(lines, strings.Join(cells, "\t")), ""
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return slices.Insert(lines, 0, "scenario\tmedian\t"+strings.Join(names, "\t"))
}

func (s Scenario) hasCeiling() bool {
	return slices.ContainsFunc(s.Rows, func(row Row) bool { return row.Cells[ceilingName].Runs != nil })
}

func (row Row) format(name string) string {
	cell, ok := row.Cells[name]
	switch {
	case !ok:
		return "-"
	case cell.Ratio == 0:
		return number(cell.Median)
	case !row.LowerIsBetter:
		return fmt.Sprintf("%s (%s×)", number(cell.Median), number(cell.Ratio))
	case cell.Ratio <= 1:
		return fmt.Sprintf("%s (%s× less)", number(cell.Median), number(1/cell.Ratio))
	}
	return fmt.Sprintf("%s (%s× more)", number(cell.Median), number(cell.Ratio))
}

// number shows three significant digits, or the whole of a larger number.
func number(v float64) string {
	if v >= 99.95 {
		return humanize.Comma(int64(math.Round(v)))
	}
	return fmt.Sprintf("%#.3g", v)
}
