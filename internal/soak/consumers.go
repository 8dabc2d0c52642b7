//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// consumer gives a line's messages to its ledger, and acks them after that, until ctx ends.
type consumer func(context.Context, *broker, *line) error

func (l *line) settle(d amqp091.Delivery) error {
	if l.refuses && rand.N(10) == 0 {
		return d.Reject(true)
	}
	if err := l.receive(string(d.Body)); err != nil {
		return err
	}
	return d.Ack(false)
}

func subscribed(over string, args map[string]string) consumer {
	return func(ctx context.Context, b *broker, l *line) error {
		_, ch, err := b.channel(ctx, over)
		if err != nil {
			return err
		}
		closed := ch.NotifyClose(make(chan *amqp091.Error, 1))
		if err := ch.Qos(200, 0, false); err != nil {
			return err
		}
		deliveries, err := ch.Consume(l.source(), "", false, false, false, false, tableOf(args))
		for err == nil {
			d, ok := <-deliveries
			if !ok {
				return fmt.Errorf("the deliveries have ended: %v", <-closed)
			}
			err = l.settle(d)
		}
		return err
	}
}

func fetched(ctx context.Context, b *broker, l *line) error {
	_, ch, err := b.channel(ctx, "amqp")
	for err == nil {
		var d amqp091.Delivery
		var got bool
		if d, got, err = ch.Get(l.source(), false); got {
			err = l.settle(d)
		} else {
			pause(ctx, 100*time.Millisecond)
		}
	}
	return err
}

func overSTOMP(over string) consumer {
	return func(ctx context.Context, b *broker, l *line) error {
		c, err := b.stomp(ctx, over)
		reply := "SUBSCRIBE\nid:1\nack:client-individual\nprefetch-count:100\ndestination:/amq/queue/" + l.source()
		for err == nil {
			if _, err := io.WriteString(c, reply+"\n\n\x00"); err != nil {
				return err
			}
			var head, body string
			if head, body, err = c.expect("MESSAGE"); err == nil {
				_, id, _ := strings.Cut(head, "\nack:")
				id, _, _ = strings.Cut(id, "\n")
				reply, err = "ACK\nid:"+id, l.receive(body)
			}
		}
		return err
	}
}

func polled(ctx context.Context, b *broker, l *line) error {
	for leases := []string{}; pause(ctx, 50*time.Millisecond); {
		page, err := b.call(ctx, "POST /v1/queues/"+l.source()+"/receive?max=500&wait=2s&lease=5s", `{"ack": [`+strings.Join(leases, ",")+"]}")
		if err != nil {
			return err
		}
		var answer struct {
			Messages []struct{ Lease, Body string }
		}
		err, leases = json.Unmarshal(page, &answer), nil
		for _, m := range answer.Messages {
			err, leases = errors.Join(err, l.receive(m.Body)), append(leases, fmt.Sprintf("%q", m.Lease))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hooked has one receiver for the whole run, as the broker posts to it between spells too.
func hooked() consumer {
	var receiver *httptest.Server
	wrongs := make(chan error, 1)
	return func(ctx context.Context, b *broker, l *line) error {
		if receiver == nil {
			receiver = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if body, err := io.ReadAll(req.Body); err != nil {
					w.WriteHeader(http.StatusServiceUnavailable)
				} else if err := l.receive(string(body)); err != nil {
					wrongs <- err
				}
			}))
		}
		if err := b.script(ctx, fmt.Sprintf(`PUT /v1/webhooks/%[1]s {"queue": %[1]q, "url": %[2]q}`, l.name, receiver.URL)); err != nil {
			return err
		}
		select {
		case err := <-wrongs:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}
