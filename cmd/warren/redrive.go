package main

import (
	"context"
	"fmt"

	"github.com/warrenmq/warren/httpapi/api"
)

type redriveCmd struct {
	Queue name `arg:"" help:"The queue that holds the dead letters."`

	Limit uint32 `env:"-" short:"n" placeholder:"N" help:"The most messages to move (default all)."`
	To    string `env:"-" placeholder:"QUEUE" help:"Move all ready messages to this queue instead."`

	Remote remote `embed:"" group:"Broker"`
}

func (c *redriveCmd) Run() error {
	broker, err := c.Remote.client()
	if err != nil {
		return err
	}
	moved, err := broker.Redrive(context.Background(), string(c.Queue), api.RedriveRequest{Limit: int(c.Limit), To: c.To})
	if err != nil {
		return err
	}
	_, err = fmt.Println("moved", moved)
	return err
}
