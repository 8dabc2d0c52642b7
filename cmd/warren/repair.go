package main

import (
	"fmt"

	"github.com/warrenmq/warren/cluster"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
)

type repairCmd struct {
	Offline offline `embed:""`
}

func (c *repairCmd) Run() error {
	dir := c.Offline.DataDir
	if cluster.IsMember(dir) {
		return fmt.Errorf("%s belongs to a node of a cluster, which a repair would set at odds with the others: empty it, and the node copies their data", dir)
	}
	if err := checkOwner(dir); err != nil {
		return err
	}
	report, err := core.Repair(journal.Options{Dir: dir, Logger: c.Offline.Settings.logger()})
	if err != nil {
		return err
	}
	_, err = fmt.Println(report)
	return err
}
