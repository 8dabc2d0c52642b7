package main

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

func TestJobsSubmittedOverHTTP(t *testing.T) {
	broker := brokertest.Start(t, warren.Config{HTTP: "0"})
	broker.Channel().Queue(queue, nil)
	stopped := make(chan error, 1)
	go func() { stopped <- run(broker.AMQPURL()) }()

	type result struct{ Body string }
	type job struct {
		State    string
		Progress int
		Result   result
	}
	api := "http://guest:guest@" + broker.Addr("http")
	for limit, want := range map[string]job{
		"1":        {"done", 100, result{"0"}},
		"7":        {"done", 100, result{"4"}},
		"100000":   {"done", 100, result{"9592"}},
		"0":        {State: "failed"},
		"50000001": {State: "failed"},
		"many":     {State: "failed"},
	} {
		accepted, err := http.Post(api+"/v1/queues/"+queue+"/jobs", "text/plain", strings.NewReader(limit))
		brokertest.Check(t, err)
		brokertest.Check(t, accepted.Body.Close())
		finished, err := http.Get(api + accepted.Header.Get("Location") + "?wait=30s")
		brokertest.Check(t, err)
		var got job
		brokertest.Check(t, json.NewDecoder(finished.Body).Decode(&got))
		brokertest.Check(t, finished.Body.Close())
		brokertest.Equal(t, "primes up to "+limit, got, want)
	}

	brokertest.Check(t, broker.Close())
	if brokertest.Receive(t, stopped) == nil {
		t.Error("the worker lost the broker, and gave no error")
	}
}
