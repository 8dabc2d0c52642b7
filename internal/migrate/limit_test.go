package migrate

import (
	"net/http"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/internal/client"
)

// useAttempts has a queue's first message come back so many times.
func (r *rig) useAttempts(queue string, n int) {
	for range n {
		brokertest.Check(r.t, r.old.Take(queue).Nack(false, true))
	}
	r.old.Sync()
}

func (r *rig) policies(b *brokertest.Broker) (names []string) {
	brokertest.Check(r.t, client.Each(r.t.Context(), r.client("http://"+b.Addr("http")), client.Call{Path: client.Path("policies")}, func(p place) error {
		names = append(names, p.Name)
		return nil
	}))
	return names
}

// failFirstBatch has warren answer it with an error that is not worth a retry.
func (r *rig) failFirstBatch() {
	r.onBatch(func(n int, w http.ResponseWriter, _ func()) bool {
		if n == 1 {
			w.WriteHeader(http.StatusInternalServerError)
		}
		return n == 1
	})
}

func TestLastAttemptSurvivesALostConnection(t *testing.T) {
	for _, kind := range []string{"quorum", "classic"} {
		t.Run(kind, func(t *testing.T) {
			const name = "a+b (é)"
			r := plainRig(t)
			r.define(r.source, `{"policies": [{"vhost": "/", "name": "p", "pattern": "", "priority": 9, "definition": {"delivery-limit": 2, "max-length": 50}}]}`)
			r.old.Queue(name, amqp091.Table{"x-queue-type": kind})
			want := r.fill(name, 5)
			r.useAttempts(name, 2)
			r.failFirstBatch()
			r.migrate("5 messages not moved", "it lifts the delivery limit of queue 'a+b (é)'")
			q := &queue{place: place{"/", name}}
			brokertest.Check(t, (&source{api: r.client(r.From)}).readPolicy(t.Context(), q))
			length, _ := q.setting("max-length")
			brokertest.Equal(t, "the other key of the hidden policy", length, 50)

			brokertest.Equal(t, "policies reported", len(r.migrate("moved 5 messages").Raised), 0)
			got := r.fresh.Drain(name)
			brokertest.Equal(t, "messages", brokertest.Bodies(got), want)
			brokertest.Equal(t, "headers", len(got[0].Headers), 0)
			brokertest.Equal(t, "policies", [][]string{r.policies(r.source), r.policies(r.dest)}, [][]string{{"p"}, {"p"}})

			r.fill(name, 1)
			r.migrate("moved 1 message")
			brokertest.Equal(t, "policies after a run with no failure", r.policies(r.source), []string{"p"})
		})
	}
}

func TestPolicyStaysWhileMessagesAreOut(t *testing.T) {
	r := plainRig(t)
	r.old.Queue("q", amqp091.Table{"x-queue-type": "quorum"})
	r.fill("q", 2)
	r.failFirstBatch()
	r.migrate("2 messages not moved")
	held := r.old.Take("q") // as if by the first run's connection
	r.migrate("moved 1 message", "it lifts the delivery limit")
	brokertest.Check(t, held.Ack(false))
	r.old.Sync()
	r.migrate()
	brokertest.Equal(t, "policies", r.policies(r.source), nil)
}

func TestLimitThatCannotBeRaised(t *testing.T) {
	refusePolicies := func(r *rig) {
		r.From = r.front(r.source, func(w http.ResponseWriter, req *http.Request, _ http.Handler) bool {
			refused := strings.HasPrefix(req.URL.Path, "/api/policies/")
			if refused {
				w.WriteHeader(http.StatusForbidden)
			}
			return refused
		})
	}
	for _, c := range []struct {
		why, priority string
		argument      int
		arrange       func(*rig)
	}{
		{"the queue's own x-delivery-limit", "0", 2, func(*rig) {}},
		{"one of higher priority", "2000000000", -1, func(*rig) {}},
		{"the source refuses a policy", "0", -1, refusePolicies},
	} {
		t.Run(c.why, func(t *testing.T) {
			r := plainRig(t)
			r.define(r.source, `{"policies": [{"vhost": "/", "name": "p", "pattern": "", "priority": `+c.priority+`, "definition": {"delivery-limit": 2}}]}`)
			args := amqp091.Table{"x-queue-type": "quorum"}
			if c.argument >= 0 {
				args["x-delivery-limit"] = c.argument
			}
			r.old.Queue("q", args)
			want := r.fill("q", 5)
			r.useAttempts("q", 2)
			c.arrange(r)
			r.migrate("5 messages not moved: its delivery limit of 2 cannot be raised", c.why)
			brokertest.Equal(t, "policies", r.policies(r.source), []string{"p"})

			r.RiskDeliveryLimit = true
			r.failFirstBatch() // giving up on it would have the source drop the message
			r.migrate("moved 5 messages")
			brokertest.Equal(t, "messages", brokertest.Bodies(r.fresh.Drain("q")), want)
		})
	}
}
