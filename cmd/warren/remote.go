package main

import (
	"os"
	"time"

	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/internal/client"
)

// remote are the flags of the commands that use a broker's HTTP API. Only these
// have variables: one left in the environment must not change what is sent or run.
type remote struct {
	URL      string       `name:"url" default:"http://guest:guest@localhost:15672" placeholder:"URL" help:"The broker's HTTP address, with user and password (default ${default})."`
	Token    string       `placeholder:"TOKEN" help:"Log in with a token instead."`
	VHost    string       `name:"vhost" placeholder:"NAME" help:"The vhost (default /; but lists, export, import and migrate cover all)."`
	CA       string       `name:"ca" placeholder:"FILE" help:"Trust only these PEM certificates for https."`
	RetryFor api.Duration `default:"1m" placeholder:"TIME" help:"How long to keep trying while the broker is busy or restarting (default ${default})."`
}

func (r remote) client() (_ *client.Client, err error) {
	config := client.Config{URL: r.URL, Token: r.Token, VHost: r.VHost, RetryFor: time.Duration(r.RetryFor), Notes: os.Stderr}
	if r.CA != "" {
		if config.CA, err = os.ReadFile(r.CA); err != nil {
			return nil, err
		}
	}
	return client.New(config)
}
