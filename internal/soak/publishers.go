//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/rabbitmq/amqp091-go"
)

// publisher connects for a line.
type publisher func(context.Context, *broker, *line) (sender, error)

// sender publishes messages by their numbers, and returns nil once the broker has vouched for all.
type sender func(first, count int) error

func tableOf(texts map[string]string) amqp091.Table {
	table := amqp091.Table{}
	for name, text := range texts {
		table[name] = text
	}
	return table
}

func (l *line) publishing(n int) amqp091.Publishing {
	return amqp091.Publishing{DeliveryMode: amqp091.Persistent, Priority: uint8(n % 5), Headers: tableOf(l.headersOf(n)), Body: []byte(bodyOf(n))}
}

func confirmed(over, exchange string) publisher {
	return func(ctx context.Context, b *broker, l *line) (sender, error) {
		_, ch, err := b.channel(ctx, over)
		if err != nil {
			return nil, err
		}
		return func(first, count int) (err error) {
			confirms := make([]*amqp091.DeferredConfirmation, count)
			for i := range confirms {
				if confirms[i], err = ch.PublishWithDeferredConfirm(exchange, l.name, false, false, l.publishing(first+i)); err != nil {
					return err
				}
			}
			for _, confirm := range confirms {
				if acked, err := confirm.WaitContext(ctx); !acked {
					return errors.Join(errors.New("a publish was not confirmed"), err)
				}
			}
			return nil
		}, ch.Confirm(false)
	}
}

func transacted(ctx context.Context, b *broker, l *line) (sender, error) {
	_, ch, err := b.channel(ctx, "amqp")
	if err != nil {
		return nil, err
	}
	return func(first, count int) error {
		// The ledger would refuse this body.
		errs := []error{ch.Publish("", l.name, false, false, amqp091.Publishing{Body: []byte("rolled back")}), ch.TxRollback()}
		for n := first; n < first+count; n++ {
			errs = append(errs, ch.Publish("", l.name, false, false, l.publishing(n)))
		}
		return errors.Join(append(errs, ch.TxCommit())...)
	}, ch.Tx()
}

func receipted(over string) publisher {
	return func(ctx context.Context, b *broker, l *line) (sender, error) {
		c, err := b.stomp(ctx, over)
		return func(first, count int) error {
			var frames strings.Builder
			for n := first; n < first+count; n++ {
				fmt.Fprintf(&frames, "SEND\ndestination:/amq/queue/%s\npersistent:true\n", l.name)
				for name, value := range l.headersOf(n) {
					fmt.Fprintf(&frames, "%s:%s\n", name, value)
				}
				if n == first+count-1 {
					frames.WriteString("receipt:all\n")
				}
				fmt.Fprintf(&frames, "\n%s\x00", bodyOf(n))
			}
			return c.call(frames.String(), "RECEIPT")
		}, err
	}
}

func posted(ctx context.Context, b *broker, l *line) (sender, error) {
	return func(first, count int) error {
		var items []string
		for n := first; n < first+count; n++ {
			items = append(items, fmt.Sprintf(`{"queue": %q, "id": %q, "body": %q}`, l.name, strconv.Itoa(n), bodyOf(n)))
		}
		page, err := b.call(ctx, "POST /v1/publish", `{"messages": [`+strings.Join(items, ",")+"]}")
		if err != nil {
			return err
		}
		var answer struct{ Results []struct{ Status int } }
		if err := json.Unmarshal(page, &answer); err != nil || len(answer.Results) != count {
			return fmt.Errorf("a batch of %d was answered with %.300s", count, page)
		}
		for _, result := range answer.Results {
			if result.Status != http.StatusCreated {
				return fmt.Errorf("a publish was answered with %d", result.Status)
			}
		}
		return nil
	}, nil
}
