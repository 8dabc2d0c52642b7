// Command charts redraws the manual's charts from the tables on its pages, so
// that each figure is written once. Run it in the repository's root.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

var charts = []struct {
	page, file string
	draw       func(page string) (string, error)
}{
	{"performance.md", "ratios.svg", ratios},
	{"quic.md", "quic.svg", lossyLink},
}

func main() {
	for _, c := range charts {
		page, err := os.ReadFile(filepath.Join("docs", c.page))
		if err != nil {
			log.Fatal(err)
		}
		svg, err := c.draw(string(page))
		if err != nil {
			log.Fatalf("%s: %v", c.page, err)
		}
		if err := os.WriteFile(filepath.Join("docs", c.file), []byte(svg), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// row holds a table's cells by heading.
type row map[string]string

// rowsWith returns the rows of the first table that has this heading.
func rowsWith(page, heading string) (rows []row, err error) {
	var headings []string
	for line := range strings.Lines(page) {
		cells := strings.Split(strings.Trim(strings.TrimSpace(line), "|"), "|")
		switch {
		case headings == nil && strings.Contains(line, "| "+heading+" |"):
			headings = cells
		case headings == nil || strings.HasPrefix(line, "|-"):
		case len(cells) == len(headings):
			r := make(row)
			for i, cell := range cells {
				r[strings.TrimSpace(headings[i])] = strings.Trim(cell, " `")
			}
			rows = append(rows, r)
		default:
			return rows, nil
		}
	}
	if rows == nil {
		return nil, fmt.Errorf("no table has the heading %q", heading)
	}
	return rows, nil
}

var number = regexp.MustCompile(`\d+(\.\d+)?`)

func numbers(cell string) (all []float64) {
	for _, text := range number.FindAllString(cell, -1) {
		n, _ := strconv.ParseFloat(text, 64) // the pattern has checked it
		all = append(all, n)
	}
	return all
}
