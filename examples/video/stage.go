package main

import (
	"errors"
	"fmt"
	"log"

	amqp "github.com/rabbitmq/amqp091-go"
)

// stage is one step of the pipeline. Each could be a program of its own.
type stage struct {
	queue, next string // next is empty in the last stage
	work        func(video string, attempt int64) error
}

// serve handles the stage's videos until its channel closes.
func (s stage) serve(conn *amqp.Connection, logger *log.Logger, finished chan<- struct{}) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	if err := errors.Join(ch.Qos(1, 0, false), ch.Confirm(false)); err != nil {
		return err
	}
	deliveries, err := ch.Consume(s.queue, "", false /* autoAck */, false, false, false, nil)
	if err != nil {
		return err
	}
	for d := range deliveries {
		video := string(d.Body)
		earlier, _ := d.Headers["x-delivery-count"].(int64) // absent on the first attempt
		attempt := earlier + 1
		if err := s.work(video, attempt); err != nil {
			logger.Printf("%s: %s attempt %d failed: %v", video, s.queue, attempt, err)
			// The video waits in the broker, and this worker goes on with the others.
			if err := d.Nack(false, true /* requeue */); err != nil {
				return err
			}
			continue
		}
		logger.Printf("%s: %s done", video, s.queue)

		// Pass it on before acking: a crash in between repeats a step, and loses nothing.
		if s.next != "" {
			if err := send(ch, s.next, video); err != nil {
				return err
			}
		}
		if err := d.Ack(false); err != nil {
			return err
		}
		if s.next == "" {
			finished <- struct{}{}
		}
	}
	return fmt.Errorf("the worker of %s lost its channel or queue", s.queue)
}

// send returns once the broker has the message on disk.
func send(ch *amqp.Channel, queue, video string) error {
	m := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(video)}
	confirm, err := ch.PublishWithDeferredConfirm("", queue, false, false, m)
	if err != nil {
		return err
	}
	if !confirm.Wait() {
		return fmt.Errorf("%s was not confirmed by %s", video, queue)
	}
	return nil
}
