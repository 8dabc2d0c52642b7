package main

import (
	"fmt"
	"os"

	"github.com/warrenmq/warren"
)

type restoreCmd struct {
	File    string  `arg:"" help:"An archive that warren backup wrote, or - for standard input."`
	Offline offline `embed:""`
}

func (c *restoreCmd) Run() (err error) {
	if err := checkOwner(c.Offline.DataDir); err != nil {
		return err
	}
	archive := os.Stdin
	if c.File != "-" {
		if archive, err = os.Open(c.File); err != nil {
			return err
		}
		defer func() { _ = archive.Close() }()
	}
	if err := warren.Restore(c.Offline.config(), archive); err != nil {
		return c.Offline.explain(err)
	}
	_, err = fmt.Println("restored to", c.Offline.DataDir)
	return err
}
