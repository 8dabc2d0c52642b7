// Workqueue shares durable jobs between two workers. Each job goes to one of
// them, and stays in the queue until that worker acks it.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	queue = "workqueue.jobs"
	jobs  = 6
)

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
	if _, err := ch.QueueDeclare(queue, true /* durable */, false, false, false, nil); err != nil {
		return err
	}
	if err := publish(ch); err != nil {
		return err
	}
	fmt.Fprintf(out, "%d jobs confirmed\n", jobs)

	done, stopped := make(chan string, jobs), make(chan error, 2)
	for _, name := range []string{"worker 1", "worker 2"} {
		go func() { stopped <- work(conn, name, done) }()
	}
	for range jobs {
		select {
		case report := <-done:
			fmt.Fprintln(out, report)
		case err := <-stopped:
			return err
		}
	}
	return nil
}

// publish returns once the broker has every job on disk.
func publish(ch *amqp.Channel) error {
	if err := ch.Confirm(false); err != nil {
		return err
	}
	for n := 1; n <= jobs; n++ {
		job := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: fmt.Appendf(nil, "job %d", n)}
		confirm, err := ch.PublishWithDeferredConfirm("", queue, false, false, job)
		if err != nil {
			return err
		}
		if !confirm.Wait() {
			return fmt.Errorf("%s was not confirmed", job.Body)
		}
	}
	return nil
}

func work(conn *amqp.Connection, name string, done chan<- string) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	// With a prefetch of 1, the next job goes to whichever worker is free.
	if err := ch.Qos(1, 0, false); err != nil {
		return err
	}
	deliveries, err := ch.Consume(queue, name, false /* autoAck */, false, false, false, nil)
	if err != nil {
		return err
	}
	for job := range deliveries {
		report := fmt.Sprintf("%s done by %s", job.Body, name)
		// Ack after the work. If this worker dies first, another gets the job.
		if err := job.Ack(false); err != nil {
			return err
		}
		done <- report
	}
	return fmt.Errorf("%s lost its channel or queue", name)
}
