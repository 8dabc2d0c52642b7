package bench

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/httpapi/api"
)

// batchRun is a run of http-batch. The publishers take turns at the batches of numbers.
type batchRun struct {
	*trial
	lane     lane
	sent     atomic.Int64
	wakes    []signal // of each publisher, and last of the run itself
	finished atomic.Bool

	mu   sync.Mutex
	once order
}

// httpBatch publishes, receives and acks at once, all through one queue. The time runs until the
// last message is checked.
func (t *trial) httpBatch() error {
	l, err := t.declareForV1()
	if err != nil {
		return err
	}
	conns, err := t.dialHTTPs(2 * t.connections)
	if err != nil {
		return err
	}
	publishers, receivers := conns[:t.connections], conns[t.connections:]
	b := &batchRun{trial: t, lane: l, once: newOrder(0)}
	for range len(publishers) + 1 {
		b.wakes = append(b.wakes, newSignal())
	}
	for _, c := range receivers {
		t.read(c.conn, func() error { return b.receiveLoop(c) })
	}
	span, err := t.measure(func() error {
		if err := t.parallel(len(publishers), func(i int) error { return b.publish(publishers[i], i) }); err != nil {
			return err
		}
		return b.awaitLead(b.wakes[len(publishers)], 0)
	})
	if err != nil {
		return err
	}
	if err := t.awaitCounts(l, queueCounts{Consumers: len(receivers)}); err != nil {
		return err
	}
	b.finished.Store(true)
	for _, c := range conns {
		c.drop()
	}
	t.readers.Wait()
	t.recordRate("rate", "msg/s", span)
	t.recordCPU("µs/msg", span)
	return context.Cause(t.ctx)
}

// awaitLead returns once the publishers are at most this far ahead of the receivers.
func (b *batchRun) awaitLead(wake signal, lead int) error {
	for b.sent.Load()-b.verified.Load() > int64(lead) {
		if err := wake.wait(b.ctx); err != nil {
			return fmt.Errorf("%d of %d messages arrived: %w", b.verified.Load(), b.sent.Load(), err)
		}
	}
	return nil
}

func (b *batchRun) publish(c *httpConn, i int) error {
	r := b.request(http.MethodPost, b.v1("publish"), typeJSON)
	item := fmt.Sprintf(`{"queue":%q,"body":"`, b.lane.queues[0])
	var body []byte
	left, stop := b.quota(i, b.connections)
	for turn := i; left > 0 && (turn == i || !stop()); turn += b.connections {
		if err := b.awaitLead(b.wakes[i], b.ahead); err != nil {
			return err
		}
		size := min(left, int64(b.batch))
		body = append(body[:0], `{"messages":[`...)
		for n := range size {
			body = append(b.lane.bodies.append(append(body, item...), int64(turn)*int64(b.batch)+n), `"},`...)
		}
		body = append(body[:len(body)-1], "]}"...)
		b.sent.Add(size)
		answer, err := doJSON[api.PublishResults](c, r, body)
		if err != nil {
			return err
		}
		for _, result := range answer.Results {
			if result.Status != http.StatusCreated {
				return fmt.Errorf("the broker refused a message of a batch with the status %d", result.Status)
			}
		}
		if len(answer.Results) != int(size) {
			return fmt.Errorf("verification failed: a batch of %d had %d results", size, len(answer.Results))
		}
		left -= size
	}
	return nil
}

// receiveLoop acks each batch with the request for the next.
func (b *batchRun) receiveLoop(c *httpConn) error {
	r := b.request(http.MethodPost, b.v1(b.lane.path()+"/receive", fmt.Sprint("max=", b.batch), "wait=60s"), typeJSON)
	least := make([]int64, b.connections)
	for acks := []byte(nil); ; {
		answer, err := c.do(r, acks, http.StatusOK)
		if err != nil {
			if b.finished.Load() {
				return errClosed
			}
			return err
		}
		if err := b.check(answer, least); err != nil {
			return err
		}
		acks = appendAcks(acks[:0], answer)
	}
}

// check takes an answer to a receiver, who must see each publisher's numbers rise from least.
func (b *batchRun) check(answer []byte, least []int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var count int64
	for body := range textsOf(answer, bodyKey) {
		n, err := b.lane.bodies.check(body)
		if err != nil {
			return err
		}
		if err := b.once.checkOnce(n); err != nil {
			return fmt.Errorf("verification failed: %w", err)
		}
		publisher := n / int64(b.batch) % int64(b.connections)
		if n < least[publisher] {
			return fmt.Errorf("verification failed: message %d arrived after %d", n, least[publisher])
		}
		least[publisher] = n
		count++
	}
	b.verified.Add(count)
	for _, wake := range b.wakes {
		wake.notify()
	}
	return nil
}
