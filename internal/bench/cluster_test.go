package bench

import (
	"testing"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/internal/brokertest"
)

func TestClusterScenariosNeedThreeNodes(t *testing.T) {
	_, opts := embedded(t, "cluster")
	opts.Targets[0].nodes = opts.Targets[0].nodes[:1]
	report, err := Run(t.Context(), opts)
	if err != nil || len(report.Scenarios) > 0 || !hasNote(report, "three nodes") {
		t.Errorf("Run = %+v, %v", report, err)
	}
}

func TestClusterScenariosUseTheNodesTheyName(t *testing.T) {
	for name, want := range map[string][3]int{"cluster": {1, 1, 0}, "cluster-follower": {1, 0, 1}} {
		b, opts := embedded(t, name)
		var nodes [2]*faultyBroker
		for i := range nodes {
			nodes[i] = startWatchedBroker(t, b.Addr("amqp"), func() tamper { return func(_ int, frames []byte) []byte { return frames } })
		}
		opts.Targets[0].address, opts.Targets[0].nodes[0].address = nodes[0].address, nodes[1].address
		mustMeasure(t, opts)
		got := [3]int{nodes[0].sent(wire.QueueDeclareOkID), nodes[0].sent(wire.BasicConsumeOkID), nodes[1].sent(wire.BasicConsumeOkID)}
		brokertest.Equal(t, name+": declares on the first node, and consumers on the first and second", got, want)
	}
}
