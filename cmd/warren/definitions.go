package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/warrenmq/warren/internal/client"
)

type exportCmd struct {
	noun
	File name `arg:"" default:"-" help:"Where to write them; - (the default) is standard output."`
}

func (c *exportCmd) Run(a *admin) error {
	definitions, err := client.Ask[json.RawMessage](context.Background(), a.broker, client.Call{Path: a.scoped("definitions")})
	if err != nil {
		return a.inScope(err)
	}
	if c.File == "-" {
		return printIndented(definitions)
	}
	text, err := indented(definitions)
	if err != nil {
		return err
	}
	_, err = replaceWhenWhole(string(c.File), func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
	return err
}

type importCmd struct {
	noun
	File    name `arg:"" help:"The definitions; - is standard input."`
	DryRun  bool `env:"-" help:"Check the file and change nothing."`
	Partial bool `env:"-" help:"Skip faulty entries instead of refusing the file."`
	JSON    bool `env:"-" help:"Print the counts and what was skipped as JSON."`
}

func (c *importCmd) Run(a *admin) (err error) {
	file := client.Import{VHost: a.only, DryRun: c.DryRun, Partial: c.Partial}
	if c.File == "-" {
		file.Definitions, err = io.ReadAll(os.Stdin)
	} else {
		file.Definitions, err = os.ReadFile(string(c.File))
	}
	if err != nil {
		return err
	}
	result, err := a.broker.Import(context.Background(), file)
	if err != nil {
		return a.inScope(err)
	}
	if c.JSON {
		encoded, _ := json.Marshal(result) // strings and numbers always can be
		return printIndented(encoded)
	}
	_, err = fmt.Println(result.Summary(c.DryRun))
	for _, skipped := range result.Skipped {
		_, err = fmt.Println("skipped", skipped)
	}
	return err
}
