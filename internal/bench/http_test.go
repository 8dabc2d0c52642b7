package bench

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/internal/brokertest"
)

func TestABrokerWithoutV1(t *testing.T) {
	for _, lossy := range []bool{false, true} {
		b, opts := embedded(t, "http", "http-batch")
		channel, mux := b.Channel(), http.NewServeMux()
		mux.HandleFunc("POST /api/exchanges/%2F/amq.default/publish", func(w http.ResponseWriter, r *http.Request) {
			var m struct {
				Key     string `json:"routing_key"`
				Payload string
			}
			err := json.NewDecoder(r.Body).Decode(&m)
			if first := strings.HasPrefix(m.Payload, "0000000000"); err == nil && (!lossy || !first) {
				err = channel.Publish("", m.Key, false, false, amqp091.Publishing{Body: []byte(m.Payload)})
			}
			_ = json.NewEncoder(w).Encode(map[string]bool{"routed": err == nil})
		})
		management := httptest.NewServer(mux)
		defer management.Close()
		opts.Count = 130
		opts.Targets[0].others[schemeHTTP] = endpoint{address: management.Listener.Addr().String()}

		report, err := Run(t.Context(), opts)
		if lossy {
			if err == nil || !strings.Contains(err.Error(), "64 arrived where 0 was due") {
				t.Errorf("with a message lost, error = %v", err)
			}
		} else if err != nil || !hasNote(report, "management API") || !hasNote(report, "http-batch is left out") {
			t.Errorf("Run = %+v, %v", report, err)
		}
	}
}

func FuzzTextsOf(f *testing.F) {
	f.Add("abc", `say "body": "x"`)
	f.Fuzz(func(t *testing.T, lease, other string) {
		lease = strings.Map(func(r rune) rune { return 'a' + r%26 }, lease)
		for range textsOf([]byte(other), leaseKey) {
		}
		m := api.Message{Lease: lease + "1", ID: "id " + other + " "}
		doc, err := json.MarshalIndent([]api.Message{m, m}, "", " ")
		brokertest.Check(t, err)
		var settle struct{ Ack []string }
		brokertest.Check(t, json.Unmarshal(appendAcks(nil, doc), &settle))
		brokertest.Equal(t, "acks", settle.Ack, slices.Repeat([]string{m.Lease}, 2))
	})
}
