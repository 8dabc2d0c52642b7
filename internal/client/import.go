package client

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Import is a definitions file, and how to load it.
type Import struct {
	Definitions []byte
	VHost       string // for a file of one vhost
	DryRun      bool
	Partial     bool // skip faulty entries
}

// Imported is what an import did or would do.
type Imported struct {
	Counts  map[string]int `json:"counts"`
	Skipped []Skipped      `json:"skipped"`
}

// Skipped is something that was left out.
type Skipped struct {
	Entry  string `json:"entry"`
	Reason string `json:"reason"`
}

// String is safe on a terminal.
func (s Skipped) String() string { return Visible(s.Entry + ": " + s.Reason) }

// Import loads definitions.
func (c *Client) Import(ctx context.Context, file Import) (Imported, error) {
	path := Path("warren", "import")
	if file.VHost != "" {
		path = Path("warren", "import", file.VHost)
	}
	query := url.Values{"dry_run": {strconv.FormatBool(file.DryRun)}, "partial": {strconv.FormatBool(file.Partial)}}
	return Ask[Imported](ctx, c, Call{Method: http.MethodPost, Path: path, Query: query, Body: file.Definitions})
}

// Summary gives the counts in a line.
func (i Imported) Summary(dryRun bool) string {
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(i.Counts)) {
		if i.Counts[kind] > 0 {
			counts = append(counts, fmt.Sprint(Visible(strings.ReplaceAll(kind, "_", " ")), " ", i.Counts[kind]))
		}
	}
	if counts == nil {
		counts = []string{"nothing"}
	}
	if dryRun {
		return "would import: " + strings.Join(counts, ", ")
	}
	return "imported: " + strings.Join(counts, ", ")
}
