package metrics_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/httpapi/management"
	"github.com/warrenmq/warren/httpapi/metrics"
	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/transports"
)

var testNode = management.Node{
	Name: "warren@a", Role: "single", Uptime: time.Minute, MemUsed: 1, MemLimit: 2, DiskFree: 3, DiskFreeLimit: 4, DiskAlarm: true, FDUsed: 5, FDTotal: 6,
}

type rig struct {
	*bt.Channel
	broker  *core.Broker
	handler http.Handler
}

func newRig(t testing.TB) rig {
	logger := slog.New(slog.DiscardHandler)
	broker, err := core.Open(core.Options{Log: journal.Options{Dir: t.TempDir()}, Logger: logger, MemoryLimit: 1 << 30})
	bt.Check(t, err)
	server := amqp.NewServer(broker, amqp.Options{Logger: logger})
	listener, err := transports.Listen(transports.ListenConfig{Addr: "127.0.0.1:0", Logger: logger})
	bt.Check(t, err)
	go func() { _ = listener.Serve(server.Serve) }()
	t.Cleanup(func() {
		bt.Check(t, listener.Close())
		server.Close("done")
		bt.Check(t, broker.Close())
	})
	return rig{
		bt.Dial(t, "amqp://"+listener.Addr().String(), amqp091.Config{}).Channel(), broker,
		metrics.New(metrics.Options{Version: "1.2.3", Broker: func() *core.Broker { return broker }, Node: func() management.Node { return testNode }}),
	}
}

// samples are keyed by their type, name and labels.
type samples map[string]float64

func scrape(t *testing.T, handler http.Handler, path string) samples {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	resp, err := server.Client().Get(server.URL + path)
	bt.Check(t, err)
	defer func() { _ = resp.Body.Close() }()
	bt.Equal(t, "status and compression", fmt.Sprint(resp.StatusCode, resp.Uncompressed), "200 true")
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(resp.Body)
	bt.Check(t, err)
	all := samples{}
	for name, family := range families {
		for _, m := range family.Metric {
			key := strings.ToLower(family.Type.String()) + " " + name
			for _, label := range m.Label {
				key += " " + label.GetName() + "=" + label.GetValue()
			}
			if _, repeated := all[key]; repeated {
				t.Errorf("%q comes twice", key)
			}
			all[key] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetUntyped().GetValue()
		}
	}
	return all
}

func (s samples) expect(t *testing.T, want samples) {
	t.Helper()
	for key, value := range want {
		if got, present := s[key]; !present || got != value {
			t.Errorf("%q is %v (present: %v), want %v", key, got, present, value)
		}
	}
}

// The rabbitmq_ types and values are what RabbitMQ 4.2.5 gives after these calls.
func TestFiguresMatchRabbitMQs(t *testing.T) {
	r := newRig(t)
	r.Queue("q", nil)
	r.Queue("qq", amqp091.Table{"x-queue-type": "quorum"})
	bt.Check(t, r.Qos(3, 0, false))
	bt.Check(t, r.Confirm(false))
	for range 10 {
		r.Send("", "q", "x")
		r.Send("", "qq", "x")
	}
	bt.Check(t, r.Publish("amq.topic", "z", false, false, amqp091.Publishing{}))
	last, err := r.PublishWithDeferredConfirm("amq.topic", "z", true, false, amqp091.Publishing{})
	bt.Check(t, err)
	bt.Equal(t, "confirmed", last.Wait(), true)
	for _, autoAck := range []bool{true, false} {
		_, _, err := r.Get("q", autoAck)
		bt.Check(t, err)
	}
	deliveries, err := r.Consume("q", "", false, false, false, false, nil)
	bt.Check(t, err)
	bt.Check(t, bt.Receive(t, deliveries).Ack(false))
	bt.ReceiveN(t, deliveries, 3)
	bt.Eventually(t, "the ack and the last delivery are counted", func() bool {
		count := r.broker.Totals("").Traffic.Count
		return count[core.Acked] == 1 && count[core.Delivered] == 4 && r.broker.Channels("")[0].Traffic.Count == count
	})

	both := samples{
		"gauge rabbitmq_connections": 1, "gauge rabbitmq_channels": 1, "gauge rabbitmq_consumers": 1, "gauge rabbitmq_queues": 2,
		"counter rabbitmq_connections_opened_total": 1, "counter rabbitmq_channels_closed_total": 0, "counter rabbitmq_queues_created_total": 2,
		"counter rabbitmq_global_messages_received_total":                     22,
		"counter rabbitmq_global_messages_confirmed_total":                    22,
		"counter rabbitmq_global_messages_routed_total":                       20,
		"counter rabbitmq_global_messages_unroutable_dropped_total":           1,
		"counter rabbitmq_global_messages_unroutable_returned_total":          1,
		"counter rabbitmq_global_messages_delivered_total":                    6,
		"counter rabbitmq_global_messages_delivered_consume_manual_ack_total": 4,
		"counter rabbitmq_global_messages_delivered_get_auto_ack_total":       1,
		"counter rabbitmq_global_messages_acknowledged_total":                 1,
		"gauge warren_queues_unattended":                                      1,
	}
	all := scrape(t, r.handler, "/metrics")
	all.expect(t, both)
	all.expect(t, samples{
		"gauge rabbitmq_queue_messages_ready": 14, "gauge rabbitmq_queue_messages_unacked": 4, "gauge rabbitmq_queue_messages": 18,
		"gauge rabbitmq_queue_messages_ready_bytes": 14, "gauge rabbitmq_queue_consumers": 1, "gauge rabbitmq_channel_messages_unacked": 4,
		"counter rabbitmq_channel_messages_published_total": 22, "counter rabbitmq_exchange_messages_published_total": 22,
		"counter rabbitmq_queue_get_ack_total": 1, "counter rabbitmq_queue_messages_delivered_ack_total": 4,
	})

	connection := r.broker.Connections("")[0].Name
	all = scrape(t, r.handler, "/metrics/per-object")
	all.expect(t, both)
	all.expect(t, samples{
		"gauge rabbitmq_queue_messages_ready vhost=/ queue=q":                                      4,
		"gauge rabbitmq_queue_messages_unacked vhost=/ queue=q":                                    4,
		"gauge rabbitmq_queue_messages vhost=/ queue=qq":                                           10,
		"counter rabbitmq_queue_messages_published_total vhost=/ queue=q":                          10,
		"counter rabbitmq_queue_messages_acked_total vhost=/ queue=q":                              1,
		"counter rabbitmq_queue_get_total vhost=/ queue=q":                                         1,
		"counter rabbitmq_exchange_messages_published_total vhost=/ exchange=":                     20,
		"counter rabbitmq_exchange_messages_unroutable_returned_total vhost=/ exchange=amq.topic":  1,
		"gauge rabbitmq_channel_messages_unacked vhost=/ channel=" + connection + " (1)":           4,
		"counter rabbitmq_channel_messages_confirmed_total vhost=/ channel=" + connection + " (1)": 22,
		"gauge rabbitmq_connection_channels vhost=/ channel=" + connection:                         1,
	})
	if _, present := all["gauge rabbitmq_queue_messages"]; present {
		t.Error("a sum over queues would count each message twice")
	}
}

func TestCountersOutliveTheirQueue(t *testing.T) {
	r := newRig(t)
	r.Queue("q", amqp091.Table{"x-max-length": 1})
	r.Queue("later", nil)
	r.Send("", "q", "pushed out", "taken")
	r.SendMessage("", "later", amqp091.Publishing{Headers: amqp091.Table{"x-deliver-after": 3_600_000}})
	r.Take("q")
	_, err := r.QueueDelete("q", false, false, false)
	bt.Check(t, err)
	bt.Check(t, r.broker.SetClusterName("shop"))
	scrape(t, r.handler, "/metrics").expect(t, samples{
		"counter rabbitmq_global_messages_dead_lettered_maxlen_total": 1, "counter warren_queue_messages_dead_total": 1,
		"counter rabbitmq_global_messages_delivered_total": 1, "counter rabbitmq_queues_deleted_total": 1, "gauge warren_queue_messages_delayed": 1,
		"untyped rabbitmq_identity_info rabbitmq_cluster=shop rabbitmq_endpoint=aggregated rabbitmq_node=warren@a": 1,
	})
}

func TestFollowerHasOnlyNodeMetrics(t *testing.T) {
	node := testNode
	node.Name, node.Role, node.Lag = "b\xff", "follower", 7
	handler := metrics.New(metrics.Options{
		Version: "1.2.3", Broker: func() *core.Broker { return nil }, Node: func() management.Node { return node },
		Cluster: func() metrics.Cluster { return metrics.Cluster{Name: "shop", Term: 8, Unreachable: 1} },
	})
	for path, endpoint := range map[string]string{"/metrics": "aggregated", "/metrics/per-object": "per-object"} {
		all := scrape(t, handler, path)
		all.expect(t, samples{
			"untyped rabbitmq_identity_info rabbitmq_cluster=shop rabbitmq_endpoint=" + endpoint + " rabbitmq_node=b\ufffdff": 1,
			"untyped rabbitmq_build_info product=warren rabbitmq_version=1.2.3":                                               1,

			"gauge rabbitmq_process_resident_memory_bytes": 1, "gauge rabbitmq_resident_memory_limit_bytes": 2,
			"gauge rabbitmq_disk_space_available_bytes": 3, "gauge rabbitmq_disk_space_available_limit_bytes": 4,
			"gauge rabbitmq_process_open_fds": 5, "gauge rabbitmq_process_max_fds": 6, "gauge rabbitmq_erlang_uptime_seconds": 60,
			"untyped rabbitmq_alarms_memory_used_watermark": 0, "untyped rabbitmq_alarms_free_disk_space_watermark": 1,
			"gauge warren_node_role role=follower": 1, "gauge warren_node_role role=leader": 0, "gauge warren_broker_active": 0,
			"gauge warren_cluster_lag_batches": 7, "gauge warren_cluster_term": 8, "gauge rabbitmq_unreachable_cluster_peers_count": 1,
		})
		if all["gauge go_goroutines"] == 0 {
			t.Errorf("%s lacks the runtime's metrics", path)
		}
		for key := range all {
			if strings.Contains(key, "queue") || strings.Contains(key, "messages") {
				t.Errorf("%s has %s", path, key)
			}
		}
	}
}

func TestNamesStayText(t *testing.T) {
	r := newRig(t)
	want := samples{}
	for name, shown := range map[string]string{
		"a\xff": "a\ufffdff", "a\xfe": "a\ufffdfe", "a\ufffdff": "a\ufffdef\ufffdbf\ufffdbdff", "wärren": "wärren", `"} 1 \n`: `"} 1 \n`,
	} {
		r.Queue(name, nil)
		want["gauge rabbitmq_queue_messages vhost=/ queue="+shown] = 0
	}
	scrape(t, r.handler, "/metrics/per-object").expect(t, want)
}

// stalled is a scraper that reads nothing until it is released.
type stalled struct {
	*httptest.ResponseRecorder
	wait func()
}

func (s stalled) Write(p []byte) (int, error) {
	s.wait()
	return len(p), nil
}

func TestPerObjectScrapesAreLimited(t *testing.T) {
	r := newRig(t)
	ask := func(w http.ResponseWriter) {
		r.handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics/per-object", nil))
	}
	var scrapes sync.WaitGroup
	writing, release := make(chan struct{}), make(chan struct{})
	for range 2 {
		scrapes.Go(func() {
			ask(stalled{httptest.NewRecorder(), sync.OnceFunc(func() { writing <- struct{}{}; <-release })})
		})
		bt.Receive(t, writing)
	}
	refused := httptest.NewRecorder()
	ask(refused)
	bt.Equal(t, "one too many", refused.Code, http.StatusServiceUnavailable)
	scrape(t, r.handler, "/metrics")
	close(release)
	scrapes.Wait()
	scrape(t, r.handler, "/metrics/per-object")
}

func BenchmarkScrape(b *testing.B) {
	r := newRig(b)
	for n := range 100_000 {
		_, err := r.QueueDeclare(fmt.Sprint("queue-", n), false, false, false, true, nil)
		bt.Check(b, err)
	}
	r.Sync()
	for _, path := range []string{"/metrics", "/metrics/per-object"} {
		b.Run(path[1:], func(b *testing.B) {
			b.ReportAllocs()
			req := httptest.NewRequest(http.MethodGet, path, nil)
			req.Header.Set("Accept-Encoding", "gzip")
			for b.Loop() {
				r.handler.ServeHTTP(stalled{httptest.NewRecorder(), func() {}}, req)
			}
		})
	}
}
