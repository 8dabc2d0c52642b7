package bench

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/quicamqp"
)

func TestQUICVerifiesTheBroker(t *testing.T) {
	dir := t.TempDir()
	broker := brokertest.Start(t, warren.Config{DataDir: dir, QUIC: "127.0.0.1:0"})
	target, err := ParseTarget("quic://" + broker.Addr("quic"))
	brokertest.Check(t, err)
	opts := Options{Targets: []Target{target}, Scenarios: []string{"acked", "durable"}, Runs: 1, Count: 2000}
	if _, err := Run(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "pin") {
		t.Errorf("with an unknown certificate: %v", err)
	}
	identity, err := quicamqp.LoadIdentity(dir)
	brokertest.Check(t, err)
	opts.Pins = []string{identity.Pin()}
	report, err := Run(t.Context(), opts)
	brokertest.Check(t, err)
	brokertest.Equal(t, "scenarios", len(report.Scenarios), 2)
}
