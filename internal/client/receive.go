package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
)

// Receiver says what to take from a queue.
type Receiver struct {
	Queue string
	Count int            // stop after this many; 0 for no limit
	Wait  *time.Duration // stop once none has come for this long; nil for never
	Lease time.Duration

	Group, Offset string // for a stream
}

const longestPoll = 20 * time.Second

// A handler settles every message of a batch, also when it fails.
type handler func(batch []api.Message) (api.SettleRequest, error)

// receive hands batches of at most size to handle, and keeps their leases alive
// meanwhile. When ctx ends it settles the batch in hand and returns nil.
func (c *Client) receive(ctx context.Context, r Receiver, size int, handle handler) error {
	if err := c.refuseStreamWithoutGroup(ctx, r); err != nil && ctx.Err() == nil {
		return err
	}
	for done := 0; (r.Count == 0 || done < r.Count) && ctx.Err() == nil; {
		batch, err := c.poll(ctx, r, nextSize(size, r.Count, done))
		if err != nil && ctx.Err() != nil {
			return nil
		} else if err != nil || len(batch) == 0 {
			return err
		}
		done += len(batch)

		finishing := context.WithoutCancel(ctx)
		holding, stop := context.WithCancel(finishing)
		var holder sync.WaitGroup
		holder.Go(func() { c.hold(holding, r, batch) })
		outcome, err := handle(batch)
		stop()
		holder.Wait()

		settled, settleErr := c.settle(finishing, r.Queue, outcome)
		if n := len(settled.Unknown); n > 0 {
			c.note(fmt.Sprintf("%d of the leases had already ended, so those messages may be delivered again", n))
		}
		if err := errors.Join(err, settleErr); err != nil {
			return err
		}
	}
	return nil
}

// refuseStreamWithoutGroup asks first, as polling would make such a stream look empty.
func (c *Client) refuseStreamWithoutGroup(ctx context.Context, r Receiver) error {
	if r.Group != "" {
		return nil
	}
	queue, err := call[api.Queue](ctx, c, request{method: http.MethodGet, path: route("queues", r.Queue, "")})
	if kind, ok := message.Table(queue.Arguments).Get("x-queue-type"); ok && kind.String() == "stream" {
		return fmt.Errorf("%q is a stream: give --group, so that the broker keeps your place in it", r.Queue)
	}
	return err
}

// poll returns no messages only when r.Wait is over.
func (c *Client) poll(ctx context.Context, r Receiver, most int) ([]api.Message, error) {
	query := url.Values{"max": {strconv.Itoa(most)}, "lease": {r.Lease.String()}}
	for name, value := range map[string]string{"group": r.Group, "offset": r.Offset} {
		if value != "" {
			query.Set(name, value)
		}
	}
	for start := time.Now(); ; {
		wait, last := longestPoll, false
		if r.Wait != nil {
			left := max(*r.Wait-time.Since(start), 0).Round(time.Millisecond)
			wait, last = min(wait, left), left <= wait
		}
		query.Set("wait", wait.String())
		answer, err := call[api.Received](ctx, c, request{method: http.MethodPost, path: route("queues", r.Queue, "/receive"), query: query})
		// A broker that is stopping may answer early.
		if err != nil || len(answer.Messages) > 0 || last && time.Since(start) >= *r.Wait-time.Millisecond {
			return answer.Messages, err
		}
	}
}

// hold extends a batch's leases until ctx ends.
func (c *Client) hold(ctx context.Context, r Receiver, batch []api.Message) {
	var extend api.SettleRequest
	for _, m := range batch {
		extend.Extend = append(extend.Extend, api.Extension{Lease: m.Lease, For: api.Duration(r.Lease)})
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(r.Lease / 3):
		}
		if _, err := c.settle(ctx, r.Queue, extend); err != nil && ctx.Err() == nil {
			c.note("cannot extend the lease: " + err.Error())
		}
	}
}

func (c *Client) settle(ctx context.Context, queue string, what api.SettleRequest) (api.Settled, error) {
	r, err := post(route("queues", queue, "/settle"), what)
	if err != nil {
		return api.Settled{}, err
	}
	return call[api.Settled](ctx, c, r)
}

const printBatch = 100

// Print has write put out each message, and acks those for which it and then flush succeeded.
func (c *Client) Print(ctx context.Context, r Receiver, write func(api.Message) error, flush func() error) error {
	return c.receive(ctx, r, printBatch, func(batch []api.Message) (outcome api.SettleRequest, err error) {
		for _, m := range batch {
			if err == nil && ctx.Err() == nil {
				if err = write(m); err == nil {
					outcome.Ack = append(outcome.Ack, m.Lease)
					continue
				}
			}
			outcome.Release = append(outcome.Release, m.Lease)
		}
		if flushErr := flush(); flushErr != nil {
			return api.SettleRequest{Release: append(outcome.Ack, outcome.Release...)}, flushErr
		}
		return outcome, err
	})
}
