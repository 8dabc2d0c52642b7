package main

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

func TestEachSubscriberGetsEveryEvent(t *testing.T) {
	broker := brokertest.Start(t, warren.Config{})
	var out strings.Builder
	brokertest.Check(t, run(broker.AMQPURL(), &out))
	brokertest.Equal(t, "output", out.String(), `billing got: order 1 placed
shipping got: order 1 placed
billing got: order 2 placed
shipping got: order 2 placed
`)
}
