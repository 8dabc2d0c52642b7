package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

// embedded starts a broker, and returns the options of a tiny run against it.
func embedded(t *testing.T, scenarios ...string) (*brokertest.Broker, Options) {
	t.Helper()
	b := brokertest.Start(t, warren.Config{STOMP: "0", HTTP: "0"})
	target, err := ParseTarget(fmt.Sprintf("w=%s,stomp://%s,ws://%[3]s,http://%[3]s,%[1]s,%[1]s", b.AMQPURL(), b.Addr("stomp"), b.Addr("http")))
	brokertest.Check(t, err)
	return b, Options{
		Targets: []Target{target}, Scenarios: scenarios, Runs: 1, Count: 41, Ahead: 7, Connections: 9,
		Duration: time.Millisecond, Settle: time.Millisecond,
	}
}

func mustMeasure(t *testing.T, opts Options) *Report {
	t.Helper()
	report, err := Run(t.Context(), opts)
	brokertest.Check(t, err)
	if len(report.Scenarios) != len(opts.Scenarios) || hasNote(report, "left out") || hasNote(report, "management") {
		t.Fatalf("report = %+v", report)
	}
	for _, s := range report.Scenarios {
		// These two have no figure without the broker's own process.
		if len(s.Rows) == 0 && s.Name != "idle" && s.Name != "polls" {
			t.Errorf("%s has no figure", s.Name)
		}
	}
	return report
}

func hasNote(r *Report, text string) bool {
	return slices.ContainsFunc(r.Notes, func(note string) bool { return strings.Contains(note, text) })
}

func TestEveryScenarioPassesOnWarren(t *testing.T) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			_, opts := embedded(t, s.name)
			if s.batch > 0 {
				opts.Count = s.connections*s.batch*2 + 3
			}
			mustMeasure(t, opts)
		})
	}
}

func TestLargeBodiesPassOverEveryProtocol(t *testing.T) {
	_, opts := embedded(t, "stomp", "stomp-ws", "http", "http-batch")
	opts.Size, opts.Count = 200_000, 7
	mustMeasure(t, opts)
}

func TestFeaturesPassOnWarren(t *testing.T) {
	list := strings.Fields
	for name, f := range map[string]Features{
		"limits":       {QueueArgs: list("x-message-ttl=3600000 x-max-length=1000 x-dead-letter-exchange= x-delivery-limit=5")},
		"retry":        {QueueArgs: list("x-retry-delay=1000 x-consumer-timeout=3600000 x-single-active-consumer=true")},
		"priorities":   {QueueArgs: list("x-queue-type=classic x-max-priority=5"), Priorities: 5},
		"dedup window": {QueueArgs: list("x-dedup-window=3600000"), MessageID: true},
		"dedup header": {QueueArgs: list("x-message-deduplication=true"), Headers: list("x-deduplication-header=job-{n}")},
		"groups":       {Headers: list("x-group-id={n%7}"), Priorities: 3},
		"delay":        {Headers: list("x-deliver-after=1")},
		"stream":       {QueueArgs: list("x-queue-type=stream"), ConsumerArgs: list("x-stream-offset=first")},
		"stream group": {QueueArgs: list("x-queue-type=stream"), ConsumerArgs: list("x-stream-offset=first x-stream-group=g")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, opts := embedded(t, "durable", "backlog")
			opts.Features = f
			for _, s := range mustMeasure(t, opts).Scenarios {
				for _, pair := range slices.Concat(f.QueueArgs, f.ConsumerArgs, f.Headers) {
					if !strings.Contains(s.Definition, pair) {
						t.Errorf("%q does not mention %s", s.Definition, pair)
					}
				}
			}
		})
	}
}

func TestKeptMessagesCarryTheFeatures(t *testing.T) {
	b, opts := embedded(t, "backlog")
	opts.Keep, opts.Count = true, 12
	opts.Features = Features{Headers: []string{"a=k{n%11}!", "b={n}", "c=5", "d=true", "e=x=y"}, MessageID: true, Priorities: 2}
	report := mustMeasure(t, opts)
	_, queue, _ := strings.Cut(report.Notes[len(report.Notes)-1], "kept the queue ")
	var got, want []string
	for n, d := range b.Channel().Drain(queue) {
		got = append(got, fmt.Sprintf("%s %d %#v", d.MessageId, d.Priority, d.Headers))
		want = append(want, fmt.Sprintf(`%012d %d amqp091.Table{"a":"k%02d!", "b":"%012[1]d", "c":5, "d":true, "e":"x=y"}`, n, n%2, n%11))
	}
	brokertest.Equal(t, "count", len(got), opts.Count)
	brokertest.Equal(t, "messages", got, want)
}

func TestAScenarioWithoutItsURLIsLeftOut(t *testing.T) {
	_, opts := embedded(t, "transient", "stomp")
	delete(opts.Targets[0].others, schemeSTOMP)
	report, err := Run(t.Context(), opts)
	if err != nil || len(report.Scenarios) != 1 || !hasNote(report, "w: stomp is left out, since no stomp:// URL") {
		t.Errorf("Run = %+v, %v", report, err)
	}
}

func TestAWrongPasswordFailsEveryProtocol(t *testing.T) {
	for scenario, want := range map[string]string{"stomp": "ERROR", "stomp-ws": "ERROR", "http": "401"} {
		_, opts := embedded(t, scenario)
		for scheme, e := range opts.Targets[0].others {
			e.password = "wrong"
			opts.Targets[0].others[scheme] = e
		}
		if _, err := Run(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v, want %s", scenario, err, want)
		}
	}
}
