// Package metrics serves the broker's figures to Prometheus. A figure that means
// what one of RabbitMQ's does has that one's name and type.
package metrics

import (
	"cmp"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/management"
)

// Options say where the figures come from. The functions are called for each scrape.
type Options struct {
	Version string
	// Broker returns nil on a follower and during recovery.
	Broker func() *core.Broker
	// Node describes this node.
	Node func() management.Node
	// Cluster is nil on a single node.
	Cluster func() Cluster
	Logger  *slog.Logger
}

// Cluster is a node's own view of its cluster.
type Cluster struct {
	// Name must be the same on every node, as dashboards group nodes by it.
	Name        string
	Term        uint64
	Unreachable int
}

// New serves /metrics and /metrics/per-object. It asks for no login.
func New(o Options) http.Handler {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(newRegistry(&collector{o, aggregated}), promhttp.HandlerOpts{
		ErrorLog: slog.NewLogLogger(o.Logger.Handler(), slog.LevelDebug), // it tells only of scrapers that left
	}))
	mux.Handle("GET /metrics/per-object", &objectHandler{
		broker: o.Broker, rest: newRegistry(&collector{o, perObject}), slots: make(chan struct{}, maxObjectScrapes),
	})
	return mux
}

func newRegistry(own prometheus.Collector) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(own, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// endpoint is the value of the label rabbitmq_endpoint.
type endpoint string

const (
	aggregated endpoint = "aggregated"
	perObject  endpoint = "per-object"
)

// collector gives the metrics whose number does not grow with the broker's objects.
type collector struct {
	Options
	endpoint endpoint
}

// Describe names nothing, since what there is depends on the node's role.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	out, broker := sink(metrics), c.Broker()
	c.collectNode(out, broker)
	if broker == nil {
		return
	}
	totals := broker.Totals("")
	out.counter("warren_messages_damaged_total", "Bodies that failed their checksum and were not delivered.", float64(broker.Health().Damaged))
	collectTotals(out, &totals)
	sum := figures{totals.Depth, totals.Traffic.Count}
	out.measures(globalMeasures, &sum)
	if c.endpoint == aggregated {
		for _, list := range [][]measure{queueMeasures, exchangeMeasures, channelMeasures} {
			out.measures(list, &sum)
		}
	}
}

type sink chan<- prometheus.Metric

func (s sink) put(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
	for key, text := range labels {
		labels[key] = labelValue(text)
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), kind, value)
}

func (s sink) gauge(name, help string, value float64) {
	s.put(prometheus.GaugeValue, name, help, value, nil)
}

func (s sink) counter(name, help string, value float64) {
	s.put(prometheus.CounterValue, name, help, value, nil)
}

func (s sink) measures(list []measure, f *figures) {
	for _, m := range list {
		s.put(m.kind, m.name, m.help, m.value(f), nil)
	}
}
