package main

import (
	"errors"
	"fmt"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/core/store/vfs"
)

// offline are the flags of the commands that write to a stopped broker's data.
type offline struct {
	Settings settings `embed:""`
	DataDir  string   `default:"warren-data" placeholder:"DIR" help:"The data directory; no broker may be running on it (default ${default})."`
}

func (o offline) config() warren.Config {
	// The broker's floor of free disk holds back publishers, and should not stop a rescue.
	return warren.Config{DataDir: o.DataDir, Logger: o.Settings.logger(), MinFreeDisk: new(warren.Size(0))}
}

func (o offline) explain(err error) error {
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("a broker is running on %s: stop it first", o.DataDir)
	}
	return err
}
