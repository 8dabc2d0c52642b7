package main

import (
	"context"
	"fmt"

	"github.com/warrenmq/warren"
)

type resetPasswordCmd struct {
	User          string  `arg:"" help:"Whose password to set; a user that does not exist is made, as an administrator."`
	Administrator bool    `env:"-" help:"Also make the user an administrator."`
	Offline       offline `embed:""`

	Node              string `hidden:""` // so that serve's cluster flags can be pasted whole
	Peers             string `group:"Cluster" placeholder:"a=ADDR,..." help:"As for serve: go through this running cluster, and not to a data directory."`
	ClusterSecret     string `group:"Cluster" placeholder:"SECRET" help:"As for serve."`
	ClusterSecretFile string `group:"Cluster" placeholder:"FILE" help:"As for serve."`
}

func (c *resetPasswordCmd) Run() error {
	config := c.Offline.config()
	config.Peers, config.ClusterSecret = c.Peers, c.ClusterSecret
	err := readInto(&config.ClusterSecret, c.ClusterSecretFile, "--cluster-secret-file")
	if err == nil && c.Peers == "" {
		err = checkOwner(config.DataDir)
	}
	if err != nil {
		return err
	}
	password, err := readPassword()
	if err != nil {
		return err
	}
	switch created, err := warren.ResetPassword(context.Background(), config, c.User, password, c.Administrator); {
	case err != nil:
		return c.Offline.explain(err)
	case created:
		_, err = fmt.Printf("made %q, a new administrator: give it permissions with `warren permissions set`\n", c.User)
		return err
	}
	_, err = fmt.Printf("set the password of %q\n", c.User)
	return err
}
