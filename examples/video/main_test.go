package main

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

func TestVideosFinishOrAreDeadLettered(t *testing.T) {
	broker := brokertest.Start(t, warren.Config{})
	var out strings.Builder
	brokertest.Check(t, run(broker.AMQPURL(), &out))

	// The videos overlap, but each one's story has a fixed order.
	stories := map[string][]string{}
	for line := range strings.Lines(out.String()) {
		video, event, _ := strings.Cut(strings.TrimSpace(line), ": ")
		stories[video] = append(stories[video], event)
	}
	brokertest.Equal(t, "output", stories, map[string][]string{
		"holiday.mov": {"uploaded", "video.compress done", "video.convert done", "video.notify done"},
		"lecture.mov": {
			"uploaded",
			"video.compress attempt 1 failed: storage is busy",
			"video.compress done", "video.convert done", "video.notify done",
		},
		"corrupt.mov": {
			"uploaded",
			"video.compress done",
			"video.convert attempt 1 failed: unknown codec",
			"video.convert attempt 2 failed: unknown codec",
			"video.convert attempt 3 failed: unknown codec",
			"dead-lettered from video.convert (delivery_limit)",
		},
	})
	for _, s := range pipeline {
		brokertest.Equal(t, "left in "+s.queue, broker.Channel().Inspect(s.queue).Messages, 0)
	}
}
