// Package brokertest runs an embedded broker in a test and talks to it, through
// amqp091-go or frame by frame. Its helpers fail the test instead of returning
// errors, and what they open is closed when the test ends.
package brokertest

import (
	"cmp"
	"log/slog"
	"testing"

	"github.com/warrenmq/warren"
)

// Broker is a broker that listens on a free loopback port.
type Broker struct {
	*warren.Server
	// Config is what Restart starts from.
	Config warren.Config

	t testing.TB
}

// Start runs a broker. Unless config says otherwise, it has a temporary data
// directory, logs nothing and needs no free disk.
func Start(t testing.TB, config warren.Config) *Broker {
	t.Helper()
	if config.DataDir == "" {
		config.DataDir = t.TempDir()
	}
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.MinFreeDisk = cmp.Or(config.MinFreeDisk, new(warren.Size(0)))
	b := &Broker{Config: config, t: t}
	b.start()
	t.Cleanup(func() { Check(t, b.Close()) })
	return b
}

func (b *Broker) start() {
	b.t.Helper()
	server, err := warren.Start(b.Config)
	Check(b.t, err)
	b.Server = server
}

// Restart stops the broker cleanly and starts it on the same data directory, at another port.
func (b *Broker) Restart() {
	b.t.Helper()
	Check(b.t, b.Close())
	b.start()
}

// For returns the same broker for use in a subtest, which must not restart it.
func (b *Broker) For(t testing.TB) *Broker {
	return &Broker{Server: b.Server, Config: b.Config, t: t}
}
