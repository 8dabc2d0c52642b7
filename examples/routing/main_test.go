package main

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

func TestEachBindingGetsWhatItMatches(t *testing.T) {
	broker := brokertest.Start(t, warren.Config{})
	var out strings.Builder
	brokertest.Check(t, run(broker.AMQPURL(), &out))
	brokertest.Equal(t, "output", out.String(), `topic eu.*      [eu.order]
topic eu.#      [eu.order eu.order.refund]
topic #.refund  [eu.order.refund us.order.refund]
topic e*.order  []
pdf and urgent  [eu.order]
pdf or urgent   [eu.order eu.order.refund us.order.refund]
`)
}
