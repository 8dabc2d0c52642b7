// Worker counts primes for the page of the jobs example. It is an ordinary AMQP
// request-and-reply worker; only the x-progress header is particular to warren.
package main

import (
	"errors"
	"flag"
	"log"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	queue    = "jobs.primes"
	maxLimit = 50_000_000
	steps    = 20
)

func main() {
	url := flag.String("url", "amqp://guest:guest@localhost:5672/", "the broker to use")
	flag.Parse()
	log.Fatal(run(*url))
}

// run works until it loses the broker.
func run(url string) error {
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
	if err := ch.Qos(1, 0, false); err != nil {
		return err
	}
	jobs, err := ch.Consume(queue, "", false /* autoAck */, false, false, false, nil)
	if err != nil {
		return err
	}
	for job := range jobs {
		if err := work(ch, job); err != nil {
			return err
		}
	}
	return errors.New("the worker lost its connection or queue")
}

func work(ch *amqp.Channel, job amqp.Delivery) error {
	// The body comes straight from a browser. Rejecting it marks the job as failed.
	limit, err := strconv.Atoi(string(job.Body))
	if err != nil || limit < 1 || limit > maxLimit {
		return job.Reject(false /* requeue */)
	}
	reply := func(m amqp.Publishing) error {
		m.CorrelationId = job.CorrelationId
		return ch.Publish("", job.ReplyTo, false, false, m)
	}
	found := 0
	for step, n := 1, 1; step <= steps; step++ {
		for ; n <= limit*step/steps; n++ {
			if isPrime(n) {
				found++
			}
		}
		// A reply with this header reports progress, and one without it is the result.
		if err := reply(amqp.Publishing{Headers: amqp.Table{"x-progress": 100 * step / steps}}); err != nil {
			return err
		}
	}
	if err := reply(amqp.Publishing{ContentType: "text/plain", Body: []byte(strconv.Itoa(found))}); err != nil {
		return err
	}
	// Ack last. If this worker dies first, another gets the job.
	return job.Ack(false)
}

// isPrime is slow enough for there to be progress to watch.
func isPrime(n int) bool {
	for d := 2; d*d <= n; d++ {
		if n%d == 0 {
			return false
		}
	}
	return n > 1
}
