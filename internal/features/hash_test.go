package features

import (
	"fmt"
	"testing"

	"github.com/rabbitmq/amqp091-go"
)

const hashedKeys = 400

func (w *world) hashExchange(args table, weights map[string]string) {
	w.Exchange("x", "x-consistent-hash", args)
	for queue, weight := range weights {
		w.Queue(queue, nil)
		w.Bind(queue, "x", weight, nil)
	}
}

// spread publishes a message for each key, and returns the one queue that each reached.
func (w *world) spread(publish func(key string), queues ...string) (homes map[string]string, sizes map[string]int) {
	w.t.Helper()
	for i := range hashedKeys {
		publish(fmt.Sprint("key", i))
	}
	homes, sizes = make(map[string]string), make(map[string]int)
	total := 0
	for _, queue := range queues {
		for _, d := range w.Drain(queue) {
			homes[string(d.Body)] = queue
			sizes[queue]++
			total++
		}
	}
	equal(w, "messages and distinct keys", []int{total, len(homes)}, []int{hashedKeys, hashedKeys})
	return homes, sizes
}

func (w *world) byRoutingKey(key string) { w.SendMessage("x", key, compose(key, transient)) }

func TestHashFollowsWeights(t *testing.T) {
	run(t, func(w *world) {
		for name, c := range map[string]struct {
			args    table
			publish func(key string)
		}{
			"routing key": {nil, w.byRoutingKey},
			"header": {table{"hash-header": "h"}, func(key string) {
				w.SendMessage("x", "same", compose(key, transient, header("h", key)))
			}},
			"message_id": {table{"hash-property": "message_id"}, func(key string) {
				w.SendMessage("x", "same", compose(key, transient, id(key)))
			}},
			"correlation_id": {table{"hash-property": "correlation_id"}, func(key string) {
				w.SendMessage("x", "same", amqp091.Publishing{CorrelationId: key, Body: []byte(key)})
			}},
		} {
			w.hashExchange(c.args, map[string]string{"light": "1", "heavy": "3"})
			if _, sizes := w.spread(c.publish, "light", "heavy"); sizes["light"] < 70 || sizes["light"] > 130 {
				w.t.Errorf("by %s: spread %v, want about 100 and 300", name, sizes)
			}
			w.check(w.ExchangeDelete("x", false, false))
		}
	})
}

func TestHashMovesKeysOnlyToANewQueueAndSurvives(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.hashExchange(nil, map[string]string{"a": "1", "b": "1"})
		before, _ := w.spread(w.byRoutingKey, "a", "b")
		down(0)
		w.hashExchange(nil, map[string]string{"new": "1"})
		homes, sizes := w.spread(w.byRoutingKey, "a", "b", "new")
		equal(w, "the new queue has keys", sizes["new"] > 0, true)
		for key, home := range homes {
			if home != "new" {
				equal(w, "home of "+key, home, before[key])
			}
		}
		_, err := w.QueueDelete("new", false, false, false)
		w.check(err)
		homes, _ = w.spread(w.byRoutingKey, "a", "b")
		equal(w, "homes", homes, before)
	})
}

func TestBadHashWeights(t *testing.T) {
	run(t, func(w *world) {
		w.hashExchange(nil, map[string]string{"q": "1"})
		for _, weight := range []string{"", "heavy", "0", "-1", "1.5", "99999999999999999999"} {
			w.refused(w.channel().QueueBind("q", weight, "x", false, nil), 406, "weight", "integer")
		}
	})
}
