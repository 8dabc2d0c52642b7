package bench

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/amqp/wire"
)

// The relay delivers at once, and says that its queues are empty.
func TestAnEarlyMessageFailsDue(t *testing.T) {
	b := startFaultyBroker(t, onDelivery(-1, nil))
	opts := Options{Targets: []Target{b.Target}, Scenarios: []string{"due"}, Runs: 1, Count: 600, Rate: 1}
	if _, err := Run(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "early") {
		t.Errorf("error = %v", err)
	}
}

func TestDueIsLeftOutWhereNothingIsScheduled(t *testing.T) {
	b := startFaultyBroker(t, onMethod(wire.QueueDeclareOkID, &wire.QueueDeclareOk{MessageCount: 1}))
	report, err := Run(t.Context(), Options{Targets: []Target{b.Target}, Scenarios: []string{"due"}, Runs: 1})
	if err != nil || !hasNote(report, "due is left out, since the broker ignores x-deliver-at") {
		t.Errorf("Run = %+v, %v", report, err)
	}
}
