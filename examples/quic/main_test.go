package main

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/quicamqp"
)

func TestTheMessageComesBackOverQUIC(t *testing.T) {
	dir := t.TempDir()
	broker := brokertest.Start(t, warren.Config{DataDir: dir, QUIC: "127.0.0.1:0"})
	identity, err := quicamqp.LoadIdentity(dir)
	brokertest.Check(t, err)
	var out strings.Builder
	brokertest.Check(t, run("amqp://"+broker.Addr("quic"), identity.Pin(), &out))
	brokertest.Equal(t, "output", out.String(), "received 21.5 °C over udp\n")
}
