package bench

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
)

// consumer reads and checks one connection's deliveries.
type consumer struct {
	t      *trial
	conn   *conn
	bodies *bodies
	queues []string
	wake   signal
	done   atomic.Int64 // deliveries checked, and acked if need be

	// The rest belongs to the reading goroutine.
	next      []int64        // the number due from each queue
	seen      map[int64]bool // set where there is no order to check
	received  int64
	acks      []byte
	pace      *pace
	latencies []time.Duration
}

// firstTag is the consumer tag of a consumer's first queue; the next is "b".
const firstTag = 'a'

// newConsumer connects. Its queues take turns to receive the lane's messages.
func (t *trial) newConsumer(queues []string, bodies *bodies, wake signal) (*consumer, error) {
	conn, err := t.dial()
	if err != nil {
		return nil, err
	}
	if t.prefetch > 0 {
		if err := conn.call(&wire.BasicQos{PrefetchCount: uint16(t.prefetch)}, &wire.BasicQosOk{}); err != nil {
			return nil, err
		}
	}
	c := &consumer{t: t, conn: conn, bodies: bodies, queues: queues, wake: wake}
	for i := range queues {
		c.next = append(c.next, int64(i))
	}
	return c, nil
}

// subscribe starts deliveries, which wait in the socket until start.
// Only the last queue may already hold messages.
func (c *consumer) subscribe() error {
	for i, queue := range c.queues {
		consume := wire.BasicConsume{Queue: queue, ConsumerTag: string(rune(firstTag + i)), NoAck: c.t.prefetch == 0}
		if err := c.conn.call(&consume, &wire.BasicConsumeOk{}); err != nil {
			return err
		}
	}
	return nil
}

func (c *consumer) start() {
	c.conn.readInBatches(c.endBatch)
	c.t.read(c.conn, c.readLoop)
}

func (c *consumer) readLoop() error {
	for {
		id, args, err := c.conn.method()
		if err != nil {
			return err
		}
		if id != wire.BasicDeliverID {
			return unexpected(id, args)
		}
		consumerTag, tag, _, _, err := wire.ParseDeliver(args)
		if err != nil {
			return err
		}
		if len(consumerTag) != 1 || int(consumerTag[0]-firstTag) >= len(c.queues) {
			return fmt.Errorf("delivery for the unknown consumer %q", consumerTag)
		}
		queue := int(consumerTag[0] - firstTag)
		n, err := c.bodies.read(c.conn)
		if err != nil {
			return err
		}
		switch {
		case c.seen != nil:
			if c.seen[n] {
				return fmt.Errorf("verification failed: message %d arrived twice", n)
			}
			c.seen[n] = true
		case n != c.next[queue]:
			return fmt.Errorf("verification failed: message %d arrived from %s where %d was due", n, c.queues[queue], c.next[queue])
		}
		c.next[queue] += int64(len(c.queues))
		c.received++
		if c.pace != nil {
			c.latencies = append(c.latencies, c.pace.lateness(n))
		}
		if c.t.prefetch > 0 {
			c.acks = wire.AppendAck(c.acks, channel, tag, false)
		}
	}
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
