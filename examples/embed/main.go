// Embed runs a broker inside this program, and sends one message through it.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
)

func main() {
	dir := flag.String("data-dir", "warren-data", "where the broker keeps its data")
	flag.Parse()
	if err := run(*dir, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(dir string, out io.Writer) error {
	server, err := warren.Start(warren.Config{DataDir: dir}) // AMQP on a free loopback port
	if err != nil {
		return err
	}
	defer server.Close()

	conn, err := amqp.Dial(server.AMQPURL())
	if err != nil {
		return err
	}
	defer conn.Close()
	return greet(conn, out)
}

// greet is ordinary client code, which knows nothing of where the broker runs.
func greet(conn *amqp.Connection, out io.Writer) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	queue, err := ch.QueueDeclare("", false, false, true /* exclusive */, false, nil)
	if err != nil {
		return err
	}
	if err := ch.Publish("", queue.Name, false, false, amqp.Publishing{Body: []byte("hello")}); err != nil {
		return err
	}
	delivery, _, err := ch.Get(queue.Name, true /* autoAck */)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "received %q\n", delivery.Body)
	return nil
}
