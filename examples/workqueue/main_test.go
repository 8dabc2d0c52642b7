package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

func TestEachJobIsDoneOnce(t *testing.T) {
	broker := brokertest.Start(t, warren.Config{})
	var out strings.Builder
	brokertest.Check(t, run(broker.AMQPURL(), &out))

	// Which worker takes which job, and finishes first, varies.
	anonymous := regexp.MustCompile(` by worker [12]`).ReplaceAllString(out.String(), "")
	brokertest.Equal(t, "output", slices.Sorted(strings.Lines(anonymous)), []string{
		"6 jobs confirmed\n",
		"job 1 done\n", "job 2 done\n", "job 3 done\n", "job 4 done\n", "job 5 done\n", "job 6 done\n",
	})
	brokertest.Equal(t, "jobs left", broker.Channel().Inspect(queue).Messages, 0)
}
