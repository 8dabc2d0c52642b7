// Routing sends the same four messages through a topic exchange and a headers
// exchange, and shows which bindings they match.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Every broker has these two exchanges.
const topic, headers = "amq.topic", "amq.headers"

var bindings = []struct {
	label, exchange, key string
	args                 amqp.Table
}{
	// A * stands for exactly one word, and a # for any number of them.
	{"topic eu.*", topic, "eu.*", nil},
	{"topic eu.#", topic, "eu.#", nil},
	{"topic #.refund", topic, "#.refund", nil},
	{"topic e*.order", topic, "e*.order", nil}, // inside a word, * is an ordinary character
	// A headers exchange ignores the key.
	{"pdf and urgent", headers, "", amqp.Table{"x-match": "all", "format": "pdf", "urgent": true}},
	{"pdf or urgent", headers, "", amqp.Table{"x-match": "any", "format": "pdf", "urgent": true}},
}

var messages = []struct {
	key     string
	headers amqp.Table
}{
	{"eu.order", amqp.Table{"format": "pdf", "urgent": true}},
	{"eu.order.refund", amqp.Table{"format": "pdf"}},
	{"us.order", amqp.Table{"format": "csv"}},
	{"us.order.refund", amqp.Table{"format": "csv", "urgent": true}},
}

func main() {
	url := flag.String("url", "amqp://guest:guest@localhost:5672/", "the broker to use")
	flag.Parse()
	if err := run(*url, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(url string, out io.Writer) error {
	conn, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}

	queues := make([]amqp.Queue, len(bindings))
	for i, b := range bindings {
		if queues[i], err = ch.QueueDeclare("", false, false, true /* exclusive */, false, nil); err != nil {
			return err
		}
		if err := ch.QueueBind(queues[i].Name, b.key, b.exchange, false, b.args); err != nil {
			return err
		}
	}

	for _, m := range messages {
		for _, exchange := range []string{topic, headers} {
			publishing := amqp.Publishing{Headers: m.headers, Body: []byte(m.key)}
			if err := ch.Publish(exchange, m.key, false, false, publishing); err != nil {
				return err
			}
		}
	}

	for i, b := range bindings {
		bodies, err := drain(ch, queues[i].Name)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%-15s %v\n", b.label, bodies)
	}
	return nil
}

func drain(ch *amqp.Channel, queue string) (bodies []string, err error) {
	for {
		delivery, ok, err := ch.Get(queue, true /* autoAck */)
		if !ok {
			return bodies, err
		}
		bodies = append(bodies, string(delivery.Body))
	}
}
