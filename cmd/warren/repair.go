package main

import (
	"fmt"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
)

type repairCmd struct {
	Offline offline `embed:""`
}

func (c *repairCmd) Run() error {
	dir := c.Offline.DataDir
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
