// Pubsub publishes events to a fanout exchange. Each subscriber has a queue of
// its own, and gets every event published after it subscribed.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
)

const exchange = "pubsub.orders"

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
	if err := ch.ExchangeDeclare(exchange, amqp.ExchangeFanout, true, false, false, false, nil); err != nil {
		return err
	}

	names := []string{"billing", "shipping"}
	inboxes := map[string]<-chan amqp.Delivery{}
	for _, name := range names {
		if inboxes[name], err = subscribe(ch); err != nil {
			return err
		}
	}

	for _, event := range []string{"order 1 placed", "order 2 placed"} {
		if err := ch.Publish(exchange, "", false, false, amqp.Publishing{Body: []byte(event)}); err != nil {
			return err
		}
		for _, name := range names {
			delivery, ok := <-inboxes[name]
			if !ok {
				return amqp.ErrClosed
			}
			fmt.Fprintf(out, "%s got: %s\n", name, delivery.Body)
		}
	}
	return nil
}

func subscribe(ch *amqp.Channel) (<-chan amqp.Delivery, error) {
	// The broker names this queue, and deletes it when the connection closes. A
	// named, durable queue would keep events while its subscriber is away.
	queue, err := ch.QueueDeclare("", false, false, true /* exclusive */, false, nil)
	if err != nil {
		return nil, err
	}
	if err := ch.QueueBind(queue.Name, "", exchange, false, nil); err != nil {
		return nil, err
	}
	return ch.Consume(queue.Name, "", true /* autoAck */, false, false, false, nil)
}
