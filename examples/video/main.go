// Video passes uploads through three queues: compress, convert and notify. The
// broker retries a failed step after a growing delay, and moves a video that keeps
// failing to a dead-letter queue. The workers need no timers and keep no counts.
package main

import (
	"errors"
	"flag"
	"io"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
)

const deadLetters = "video.failed"

var uploads = []string{"holiday.mov", "lecture.mov", "corrupt.mov"}

var pipeline = []stage{
	{queue: "video.compress", next: "video.convert", work: compress},
	{queue: "video.convert", next: "video.notify", work: convert},
	{queue: "video.notify", work: notify},
}

// These three stand for the real work, with one passing fault and one lasting one.

func compress(video string, attempt int64) error {
	if video == "lecture.mov" && attempt == 1 {
		return errors.New("storage is busy")
	}
	return nil
}

func convert(video string, _ int64) error {
	if video == "corrupt.mov" {
		return errors.New("unknown codec")
	}
	return nil
}

func notify(string, int64) error { return nil }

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
	if err := errors.Join(declare(ch), ch.Confirm(false)); err != nil {
		return err
	}
	failed, err := ch.Consume(deadLetters, "", true /* autoAck */, false, false, false, nil)
	if err != nil {
		return err
	}

	logger := log.New(out, "", 0)
	finished, stopped := make(chan struct{}, len(uploads)), make(chan error, len(pipeline))
	for _, s := range pipeline {
		go func() { stopped <- s.serve(conn, logger, finished) }()
	}
	for _, video := range uploads {
		logger.Printf("%s: uploaded", video)
		if err := send(ch, pipeline[0].queue, video); err != nil {
			return err
		}
	}

	for range uploads {
		select {
		case <-finished:
		case d, ok := <-failed:
			if !ok {
				return amqp.ErrClosed
			}
			logger.Printf("%s: dead-lettered from %s (%s)",
				d.Body, d.Headers["x-first-death-queue"], d.Headers["x-first-death-reason"])
		case err := <-stopped:
			return err
		}
	}
	return nil
}

func declare(ch *amqp.Channel) error {
	if _, err := ch.QueueDeclare(deadLetters, true /* durable */, false, false, false, nil); err != nil {
		return err
	}
	retrying := amqp.Table{
		"x-retry-delay":             100, // milliseconds before the first retry; then it doubles
		"x-delivery-limit":          2,   // retries, so three attempts in all
		"x-dead-letter-exchange":    "",  // the default exchange, which routes by queue name
		"x-dead-letter-routing-key": deadLetters,
	}
	for _, s := range pipeline {
		if _, err := ch.QueueDeclare(s.queue, true /* durable */, false, false, false, retrying); err != nil {
			return err
		}
	}
	return nil
}
