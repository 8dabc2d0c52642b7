package metrics

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/warrenmq/warren/core"
)

const (
	// maxObjectScrapes leaves room for a redundant pair of Prometheus servers.
	maxObjectScrapes = 2
	// objectScrapeTime frees the slot of a scraper that has stopped reading.
	objectScrapeTime = time.Minute
)

// objectHandler writes one metric at a time. A registry would hold, check and sort
// them all at once, which is over a million series for 100,000 queues.
type objectHandler struct {
	broker func() *core.Broker
	rest   prometheus.Gatherer
	slots  chan struct{}
}

func (h *objectHandler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	default:
		w.Header().Set("Retry-After", "1")
		http.Error(w, fmt.Sprintf("at most %d scrapes of /metrics/per-object can run at once", maxObjectScrapes), http.StatusServiceUnavailable)
		return
	}
	families, err := h.rest.Gather()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(objectScrapeTime)) // the management API's writer has deadlines of its own
	format, body := expfmt.NewFormat(expfmt.TypeTextPlain), io.Writer(w)
	w.Header().Set("Content-Type", string(format))
	w.Header().Add("Vary", "Accept-Encoding")
	if strings.Contains(req.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		packer, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
		defer func() { _ = packer.Close() }()
		body = packer
	}
	out := &familyWriter{to: body}
	for _, family := range families {
		out.write(family)
	}
	if broker := h.broker(); broker != nil {
		out.queues(broker)
		out.exchanges(broker)
		out.channels(broker)
		out.connections(broker)
	}
}

// familyWriter does nothing more once the scraper has gone.
type familyWriter struct {
	to  io.Writer
	err error
}

func (w *familyWriter) write(family *dto.MetricFamily) {
	if w.err == nil && len(family.Metric) > 0 {
		_, w.err = expfmt.MetricFamilyToText(w.to, family)
	}
}

type object struct {
	labels []*dto.LabelPair
	figures
}

// series writes a metric of every object for each measure, reusing one set of samples.
func (w *familyWriter) series(objects []object, measures ...measure) {
	type sample struct {
		dto.Metric
		gauge   dto.Gauge
		counter dto.Counter
		value   float64
	}
	samples, metrics := make([]sample, len(objects)), make([]*dto.Metric, len(objects))
	for i := range samples {
		s := &samples[i]
		s.gauge.Value, s.counter.Value = &s.value, &s.value
		s.Label, s.Gauge, s.Counter = objects[i].labels, &s.gauge, &s.counter
		metrics[i] = &s.Metric
	}
	for _, m := range measures {
		for i := range objects {
			samples[i].value = m.value(&objects[i].figures)
		}
		w.write(&dto.MetricFamily{Name: &m.name, Help: &m.help, Type: m.kind.ToDTO(), Metric: metrics})
	}
}

func (w *familyWriter) queues(broker *core.Broker) {
	queues := broker.Queues("")
	objects := make([]object, len(queues))
	for i, q := range queues {
		objects[i] = object{labels(q.VHost(), "queue", q.Name()), figures{q.Depth(), q.Traffic().Count}}
	}
	w.series(objects, append([]measure{arrivals}, queueMeasures...)...)
}

func (w *familyWriter) exchanges(broker *core.Broker) {
	var objects []object
	for _, x := range broker.Exchanges("") {
		if x.Traffic.Count[core.Published] > 0 { // as in RabbitMQ
			objects = append(objects, object{labels(x.VHost, "exchange", x.Name), figures{events: x.Traffic.Count}})
		}
	}
	w.series(objects, exchangeMeasures...)
}

func (w *familyWriter) channels(broker *core.Broker) {
	var objects []object
	for _, c := range broker.Channels("") {
		name := fmt.Sprintf("%s (%d)", c.Connection, c.Number)
		depth := core.Depth{Consumers: c.Consumers, Unacked: c.Unacked}
		objects = append(objects, object{labels(c.VHost, "channel", name), figures{depth, c.Traffic.Count}})
	}
	w.series(objects, channelMeasures...)
}

func (w *familyWriter) connections(broker *core.Broker) {
	gauge := dto.MetricType_GAUGE
	channels := &dto.MetricFamily{Name: new("rabbitmq_connection_channels"), Help: new("Open channels."), Type: &gauge}
	blocked := &dto.MetricFamily{Name: new("warren_connection_blocked"), Help: new("1 while its publishes are held back."), Type: &gauge}
	for _, c := range broker.Connections("") {
		// RabbitMQ labels a connection "channel" too.
		pairs := labels(c.VHost, "channel", c.Name)
		channels.Metric = append(channels.Metric, &dto.Metric{Label: pairs, Gauge: &dto.Gauge{Value: new(float64(c.Channels))}})
		blocked.Metric = append(blocked.Metric, &dto.Metric{Label: pairs, Gauge: &dto.Gauge{Value: new(oneIf(c.Blocked))}})
	}
	w.write(channels)
	w.write(blocked)
}

func labels(vhost, kind, name string) []*dto.LabelPair {
	return []*dto.LabelPair{{Name: new("vhost"), Value: new(labelValue(vhost))}, {Name: &kind, Value: new(labelValue(name))}}
}

// labelValue makes a name UTF-8, as Prometheus requires, and keeps different names
// apart: a stray byte, or a byte of U+FFFD itself, becomes U+FFFD and two hex digits.
func labelValue(name string) string {
	if !strings.ContainsRune(name, utf8.RuneError) { // it matches stray bytes too
		return name
	}
	var text []byte
	for rest := []byte(name); len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if r == utf8.RuneError {
			text, size = fmt.Appendf(text, "%c%02x", r, rest[0]), 1
		} else {
			text = append(text, rest[:size]...)
		}
		rest = rest[size:]
	}
	return string(text)
}
