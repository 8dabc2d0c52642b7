package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/warrenmq/warren/internal/client"
)

// column shows a field of each item. A dot in its name leads into an object.
type column struct{ heading, field string }

// listing is the flag of the commands that list.
type listing struct {
	JSON bool `env:"-" help:"Print every field, as a JSON array."`
}

// list is what a command lists.
type list struct {
	path    string
	query   url.Values
	keep    func(object) bool // nil for all; it can rely only on the columns' fields
	columns []column
}

func (l listing) print(a *admin, what list) error {
	call := client.Call{Path: what.path, Query: url.Values{}}
	maps.Copy(call.Query, what.query)
	out := bufio.NewWriter(os.Stdout)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if !l.JSON {
		var fields []string
		for _, c := range what.columns {
			outer, _, _ := strings.Cut(c.field, ".")
			fields = append(fields, outer)
		}
		call.Query.Set("columns", strings.Join(fields, ","))
		writeRow(table, what.columns, func(c column) string { return c.heading })
	}
	before := "[\n"
	var line bytes.Buffer
	err := client.Each(context.Background(), a.broker, call, func(raw json.RawMessage) (err error) {
		var item object
		if what.keep != nil || !l.JSON {
			err = json.Unmarshal(raw, &item)
		}
		switch {
		case err != nil || what.keep != nil && !what.keep(item):
		case l.JSON:
			line.Reset()
			_ = json.Compact(&line, raw) // it was decoded once already
			_, err = out.Write(client.AppendVisibleJSON([]byte(before), line.Bytes()))
			before = ",\n"
		default:
			writeRow(table, what.columns, func(c column) string { return cell(item.at(c.field)) })
		}
		return err
	})
	if err != nil {
		return a.inScope(err)
	}
	if l.JSON {
		fmt.Fprint(out, strings.Trim(before, ",\n"), "\n]\n")
	}
	return cmp.Or(table.Flush(), out.Flush())
}

func writeRow(table io.Writer, columns []column, text func(column) string) {
	cells := make([]string, len(columns))
	for i, c := range columns {
		cells[i] = text(c)
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
}

func (o object) at(field string) json.RawMessage {
	outer, rest, nested := strings.Cut(field, ".")
	if !nested {
		return o[outer]
	}
	var inner object
	_ = json.Unmarshal(o[outer], &inner) // anything else has no fields
	return inner.at(rest)
}

// cell renders a value on one line that is safe on a terminal, with a dash for nothing.
func cell(value json.RawMessage) string {
	text := string(value)
	var words []string
	switch {
	case text == "" || text == "null" || text == "{}":
		text = ""
	case text[0] == '"':
		_ = json.Unmarshal(value, &text) // it was decoded once already
	case text[0] == '[' && json.Unmarshal(value, &words) == nil:
		text = strings.Join(words, ",")
	}
	return cmp.Or(client.Visible(text), "-")
}

// indented lays JSON out for people, safe on a terminal.
func indented(encoded []byte) ([]byte, error) {
	var laidOut bytes.Buffer
	if err := json.Indent(&laidOut, bytes.TrimSpace(encoded), "", "  "); err != nil {
		return nil, err
	}
	return append(client.AppendVisibleJSON(nil, laidOut.Bytes()), '\n'), nil
}

func printIndented(encoded []byte) error {
	text, err := indented(encoded)
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}
