package bench

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// consumer reads and checks one connection's deliveries.
type consumer struct {
	t        *trial
	conn     *conn
	protocol protocol
	lane
	wake signal
	done atomic.Int64 // deliveries checked, and acked if need be

	// The rest belongs to the reading goroutine.
	order     order
	received  int64
	acks      []byte
	lateness  func(n int64) time.Duration // nil unless deliveries are timed
	latencies []time.Duration
}

// newConsumer connects. Its queues take turns to receive the lane's messages.
func (t *trial) newConsumer(l lane, over protocol, wake signal) (*consumer, error) {
	c := &consumer{t: t, protocol: over, lane: l, wake: wake, order: newOrder(len(l.queues) * t.features.strands())}
	return c, over.openConsumer(c)
}

// subscribe starts deliveries, which wait in the socket until start.
// Only the last queue may already hold messages.
func (c *consumer) subscribe() error { return c.protocol.subscribe(c) }

func (c *consumer) start() {
	c.conn.readInBatches(c.endBatch)
	c.t.read(c.conn, func() error { return c.protocol.readDeliveries(c) })
}

// accept takes message n, whose body has been checked, from the queue of this index.
func (c *consumer) accept(queue int, n int64) error {
	if err := c.order.check(queue, len(c.queues), n); err != nil {
		return fmt.Errorf("verification failed on %s: %w", c.queues[queue], err)
	}
	c.received++
	if c.lateness != nil {
		c.latencies = append(c.latencies, c.lateness(n))
	}
	return nil
}

func (c *consumer) endBatch() error {
	if len(c.acks) > 0 {
		if err := c.conn.write(c.acks); err != nil {
			return err
		}
		c.acks = c.acks[:0]
	}
	if fresh := c.received - c.done.Load(); fresh > 0 {
		c.t.verified.Add(fresh)
		c.done.Store(c.received)
		c.wake.notify()
	}
	return nil
}

// await returns once n messages have been checked.
func (c *consumer) await(n int64) error {
	for c.done.Load() < n {
		if err := c.wake.wait(c.t.ctx); err != nil {
			return fmt.Errorf("%d of %d messages arrived: %w", c.done.Load(), n, err)
		}
	}
	return nil
}

// signal wakes the one goroutine that waits for a counter to move.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) wait(ctx context.Context) error {
	select {
	case <-s:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
