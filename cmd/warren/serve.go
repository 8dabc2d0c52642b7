package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/gcpolicy"
)

// settings are shared by the commands that work on a data directory, so that one
// file serves them all.
type settings struct {
	File      configFile `name:"config" placeholder:"FILE" help:"TOML file whose keys are these flags' names."`
	LogLevel  slog.Level `default:"info" placeholder:"LEVEL" help:"debug, info, warn or error (default ${default})."`
	LogFormat string     `default:"text" enum:"text,json" placeholder:"FORMAT" help:"text or json (default ${default})."`
}

func (s settings) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

type serveCmd struct {
	Settings settings      `embed:""`
	Config   warren.Config `embed:""`

	DefaultPassFile   string `group:"Security" placeholder:"FILE" help:"Read --default-pass from this file."`
	ClusterSecretFile string `group:"Cluster" placeholder:"FILE" help:"Read the cluster's secret from this file."`
}

func (c *serveCmd) Run() error {
	ctx, stop := interruptible()
	defer stop()
	config := c.Config
	config.Logger = c.Settings.logger()
	if err := cmp.Or(readInto(&config.DefaultPass, c.DefaultPassFile, "--default-pass-file"), readInto(&config.ClusterSecret, c.ClusterSecretFile, "--cluster-secret-file")); err != nil {
		return err
	}
	warnContainerUser(config, os.DirFS("/"))
	if config.TLSCert != "" {
		config.AMQPS, config.HTTPS = cmp.Or(config.AMQPS, "5671"), cmp.Or(config.HTTPS, "15671")
		config.STOMPS = cmp.Or(config.STOMPS, "61614")
	}
	if config.MemoryLimit == 0 {
		return errors.New("--memory-limit cannot be 0")
	}
	if os.Getenv("GOMAXPROCS") == "" {
		// A goroutine that waits for a sync keeps its place in the scheduler for a while.
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	}
	// With Linux's default limits on UDP buffers, quic-go would warn at every start.
	if c.Settings.LogLevel > slog.LevelDebug {
		_ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true") // the name is valid
	}
	go gcpolicy.Run(ctx, int64(config.MemoryLimit))
	server, err := warren.Start(config)
	if err != nil {
		return err
	}
	fmt.Print(greeting(server, config))
	select {
	case <-ctx.Done():
	case err = <-server.Failed():
	}
	config.Logger.Info("shutting down")
	return cmp.Or(err, server.Close())
}

func greeting(server *warren.Server, config warren.Config) string {
	var b strings.Builder
	if config.Node != "" {
		fmt.Fprintf(&b, "warren %s is listening as node %s\n", warren.Version(), config.Node)
	} else {
		fmt.Fprintf(&b, "warren %s is ready\n", warren.Version())
	}
	login := config.DefaultUser + "@"
	if config.DefaultUser == "guest" && cmp.Or(config.DefaultPass, "guest") == "guest" {
		login = "guest:guest@"
	}
	for _, e := range server.Endpoints() {
		url := e.Protocol + "://" + login + e.Addr + "/"
		switch e.Protocol {
		case "http", "https":
			url = e.Protocol + "://" + e.Addr + "/"
		case "metrics":
			url = "http://" + e.Addr + "/metrics"
		case "quic":
			url = "quic://" + e.Addr
		case "web-stomp":
			url = "ws://" + e.Addr + "/ws"
		}
		fmt.Fprintf(&b, "  %-6s %s\n", e.Protocol, url)
	}
	dir, _ := filepath.Abs(config.DataDir) // the broker has just used it
	fmt.Fprintf(&b, "  %-6s %s\n", "data", dir)
	return b.String()
}
