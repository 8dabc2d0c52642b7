package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

const (
	channels   = 16
	pacedBytes = 256
	bulkBytes  = 16 << 10
	bulkAhead  = 256 // messages, far more than the link holds
	warmUp     = 3 * time.Second
	// patience is how long a load waits for the next message.
	patience = 30 * time.Second
)

// figures are what a trial measured. Times are in milliseconds, and shares from 0 to 1.
type figures struct {
	Messages      int
	P50, P90, P99 float64 `json:",omitempty"`
	Late          float64 `json:",omitempty"`
	Mbits         float64 `json:",omitempty"`
	// Bytes is what crossed the link, in both directions and with all headers.
	Bytes int64
	// Slipped is the share of packets that the link itself delayed for lack of CPU.
	Slipped float64
}

// load sends numbered messages over its channels in turn, each with a queue and a consumer.
type load struct {
	senders  [channels]*amqp091.Channel
	arrivals chan arrival
	failed   chan error
}

type arrival struct {
	n  int
	at time.Time
}

func queueName(lane int) string { return fmt.Sprint("q", lane) }

func newLoad(publisher, consumer *amqp091.Connection) (*load, error) {
	l := &load{arrivals: make(chan arrival, 1024), failed: make(chan error, channels+1)}
	opened := make(chan error, channels)
	for lane := range channels {
		go func() { opened <- l.open(lane, publisher, consumer) }()
	}
	for range channels {
		if err := <-opened; err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *load) open(lane int, publisher, consumer *amqp091.Connection) error {
	ch, err := consumer.Channel()
	if err != nil {
		return err
	}
	if _, err := ch.QueueDeclare(queueName(lane), true, false, false, false, nil); err != nil {
		return err
	}
	deliveries, err := ch.Consume(queueName(lane), "", true, false, false, false, nil)
	if err != nil {
		return err
	}
	go func() { l.failed <- l.consume(lane, deliveries) }()
	l.senders[lane], err = publisher.Channel()
	return err
}

func (l *load) consume(due int, deliveries <-chan amqp091.Delivery) error {
	for d := range deliveries {
		if n := int(binary.BigEndian.Uint64(d.Body)); n != due {
			return fmt.Errorf("message %d came where %d was due", n, due)
		}
		l.arrivals <- arrival{due, time.Now()}
		due += channels
	}
	return errors.New("a consumer was cut off")
}

// send publishes message n once wait(n) has returned, until that returns false.
func (l *load) send(size int, wait func(n int) bool) {
	body := make([]byte, size)
	for n := 0; wait(n); n++ {
		binary.BigEndian.PutUint64(body, uint64(n))
		if err := l.senders[n%channels].Publish("", queueName(n%channels), false, false, amqp091.Publishing{Body: body}); err != nil {
			l.failed <- err
			return
		}
	}
}

func (l *load) next() (arrival, error) {
	select {
	case a := <-l.arrivals:
		return a, nil
	case err := <-l.failed:
		return arrival{}, err
	case <-time.After(patience):
		return arrival{}, fmt.Errorf("no message came for %v", patience)
	}
}

// pace times each message from when it was due to be sent, so a blocked publisher hides nothing.
func (l *load) pace(rate int, duration, late time.Duration) (figures, error) {
	start, interval := time.Now(), time.Second/time.Duration(rate)
	due := func(n int) time.Time { return start.Add(time.Duration(n) * interval) }
	first, end := int(warmUp/interval), int((warmUp+duration)/interval)
	// Sending goes on past the end, since later packets are what reveals a loss.
	go l.send(pacedBytes, func(n int) bool {
		time.Sleep(time.Until(due(n)))
		return n < end+rate
	})
	var delays []time.Duration
	for len(delays) < end-first {
		a, err := l.next()
		if err != nil {
			return figures{}, err
		}
		if first <= a.n && a.n < end {
			delays = append(delays, a.at.Sub(due(a.n)))
		}
	}
	return summarize(delays, late), nil
}

func summarize(delays []time.Duration, late time.Duration) figures {
	slices.Sort(delays)
	n := len(delays)
	percentile := func(p int) float64 { return float64(delays[(n*p+99)/100-1]) / float64(time.Millisecond) }
	onTime, _ := slices.BinarySearch(delays, late+1)
	return figures{Messages: n, P50: percentile(50), P90: percentile(90), P99: percentile(99), Late: float64(n-onTime) / float64(n)}
}

// flood counts the bodies that arrive while the publisher keeps the link full.
func (l *load) flood(duration time.Duration) (figures, error) {
	from := time.Now().Add(warmUp)
	ahead := make(chan struct{}, bulkAhead)
	go l.send(bulkBytes, func(int) bool {
		ahead <- struct{}{}
		return true
	})
	var result figures
	for {
		a, err := l.next()
		if err != nil {
			return figures{}, err
		}
		<-ahead
		switch elapsed := a.at.Sub(from); {
		case elapsed > duration:
			result.Mbits = float64(8*bulkBytes*result.Messages) / duration.Seconds() / 1e6
			return result, nil
		case elapsed > 0:
			result.Messages++
		}
	}
}
