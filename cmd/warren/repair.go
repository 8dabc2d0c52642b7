package main

import (
	"fmt"

	"github.com/warrenmq/warren/cluster"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
)

type repairCmd struct {
	Settings settings `embed:""`
	DataDir  string   `default:"warren-data" placeholder:"DIR" help:"The data directory; no broker may be running on it (default ${default})."`
}

func (c *repairCmd) Run() error {
	if cluster.IsMember(c.DataDir) {
		return fmt.Errorf("%s belongs to a node of a cluster, which a repair would set at odds with the others: empty it, and the node copies their data", c.DataDir)
	}
	report, err := core.Repair(journal.Options{Dir: c.DataDir, Logger: c.Settings.logger()})
	if err != nil {
		return err
	}
	_, err = fmt.Println(report)
	return err
}
