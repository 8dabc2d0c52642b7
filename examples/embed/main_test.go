package main

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/brokertest"
)

func TestMessagePassesThroughTheEmbeddedBroker(t *testing.T) {
	var out strings.Builder
	brokertest.Check(t, run(t.TempDir(), &out))
	brokertest.Equal(t, "output", out.String(), "received \"hello\"\n")
}
