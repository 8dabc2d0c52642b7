package bench

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
)

const (
	flooders = 4
	// floodBytes is how much one flooder sends between purges, which bound the disk on any broker.
	floodBytes = 128 << 20

	reconnectRate = 1000
	reconnecters  = 100 // most logins under way at once
)

// overload times paced traffic on one queue, while another is flooded and clients keep reconnecting.
func (t *trial) overload() error {
	l, err := t.declareLane()
	if err != nil {
		return err
	}
	paced, err := t.connect(lane{l.queues[:1], l.routes[:1], l.bodies})
	if err != nil {
		return err
	}
	storm, calm := context.WithCancel(t.ctx)
	defer calm()
	var traffic span
	var flood, reconnects float64
	parts := []func() error{
		func() (err error) {
			defer calm()
			traffic, err = t.measure(func() error { return t.drive(paced, 0) })
			return err
		},
		func() (err error) {
			flood, err = t.flood(storm, lane{l.queues[1:], l.routes[1:], l.bodies})
			return err
		},
		func() (err error) {
			reconnects, err = t.reconnect(storm)
			return err
		},
	}
	if err := t.parallel(len(parts), func(i int) error { return parts[i]() }); err != nil {
		return err
	}
	consumer := paced.consumers[0]
	if err := t.hangUp(paced.conn, consumer.conn); err != nil {
		return err
	}
	t.recordRate("paced rate", "msg/s", traffic)
	t.recordTimes("paced ", consumer.latencies, 50, 99)
	t.record(metric{Name: "flood", Unit: "msg/s"}, flood)
	t.record(metric{Name: "reconnects", Unit: "conn/s"}, reconnects)
	return nil
}

// flood publishes as fast as the broker reads until storm ends, and returns the rate.
func (t *trial) flood(storm context.Context, l lane) (float64, error) {
	var sent, purged atomic.Int64
	start := time.Now()
	err := t.parallel(flooders, func(int) error {
		p, err := t.newPublisher(l, overAMQP{})
		if err != nil {
			return err
		}
		p.conn.reads = nil // see reconnect
		// Nobody reads these, so one batch serves throughout and the load costs little.
		count := int64(max(1, batchBytes/t.size))
		batch := p.protocol.appendMessages(nil, p, 0, count)
		for more := true; more; {
			for bytes := 0; more && bytes < floodBytes; bytes += len(batch) {
				if err := p.conn.write(batch); err != nil {
					return err
				}
				sent.Add(count)
				more = storm.Err() == nil
			}
			var answer wire.QueuePurgeOk
			if err := p.conn.call(&wire.QueuePurge{Queue: l.queues[0]}, &answer); err != nil {
				return err
			}
			purged.Add(int64(answer.MessageCount))
		}
		return p.conn.close()
	})
	if err == nil && purged.Load() != sent.Load() {
		err = fmt.Errorf("verification failed: %d messages flooded %s, and %d were purged", sent.Load(), l.queues[0], purged.Load())
	}
	return float64(sent.Load()) / time.Since(start).Seconds(), err
}

// reconnect logs in and out on a schedule until storm ends, and returns the rate.
func (t *trial) reconnect(storm context.Context) (float64, error) {
	start := time.Now()
	var begun, done atomic.Int64
	err := t.parallel(reconnecters, func(int) error {
		for {
			due := start.Add(time.Duration(begun.Add(1)) * time.Second / reconnectRate)
			select {
			case <-time.After(time.Until(due)):
			case <-storm.Done():
			}
			if storm.Err() != nil {
				return nil
			}
			// These are no sign of life: the trial must still end if the paced traffic is stuck.
			c, err := dial(t.ctx, t.target, t.opts, nil)
			if err == nil {
				err = c.close()
			}
			if err != nil {
				return fmt.Errorf("reconnect: %w", err)
			}
			done.Add(1)
		}
	})
	return float64(done.Load()) / time.Since(start).Seconds(), err
}
