package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func readDoc(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", "..", "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n") // git may have changed the line ends
}

func TestChartsShowTheirTables(t *testing.T) {
	for _, c := range charts {
		svg, err := c.draw(readDoc(t, c.page))
		if err == nil {
			err = xml.Unmarshal([]byte(svg), new(struct{}))
		}
		if err != nil {
			t.Errorf("%s: %v", c.page, err)
		} else if svg != readDoc(t, c.file) {
			t.Errorf("%s is out of date: go run ./internal/charts", c.file)
		}
	}
}
