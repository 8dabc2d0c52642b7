package migrate

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/internal/client"
)

const (
	// batchBytes bounds memory: the source's further messages wait in the socket.
	batchBytes = 4 << 20
	// mostRefusals is how many messages of a queue warren may refuse before the rest are left too.
	mostRefusals = 100
)

// batch holds the messages of one queue that are on their way.
type batch struct {
	*worker
	queue      *queue
	deliveries []delivery
	bytes      int
	lastChance bool    // the source would drop one of them rather than take it back
	acked      int     // not yet known to have reached the source
	refusals   []error // of messages that stay unacked, and so go back in the end
}

func (b *batch) add(ctx context.Context, d delivery) error {
	b.deliveries = append(b.deliveries, d)
	if b.bytes += len(d.message); b.bytes < batchBytes {
		return nil
	}
	return b.flush(ctx)
}

func (b *batch) flush(ctx context.Context) error {
	all := b.deliveries
	b.deliveries, b.bytes = nil, 0
	if len(all) == 0 {
		return nil
	}
	err := b.settle(context.WithoutCancel(ctx), all)
	b.lastChance = false
	return err
}

// settle hands messages to warren and then acks them. If it refuses one, halving finds which.
func (b *batch) settle(ctx context.Context, all []delivery) error {
	err := b.post(ctx, all)
	status := client.Status(err)
	faulty := status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge
	if faulty && len(all) > 1 {
		if err := b.settle(ctx, all[:len(all)/2]); err != nil {
			return err
		}
		return b.settle(ctx, all[len(all)/2:])
	}
	if err != nil && b.lastChance {
		b.progress.note(fmt.Sprintf("%s: %v; a message is on its last attempt, and the source would drop it, so this waits until warren takes it", b.queue, err))
		for ; err != nil; err = b.post(ctx, all) {
			time.Sleep(time.Second)
		}
	}
	if err != nil && faulty {
		b.refusals = append(b.refusals, err)
		return nil
	}
	if err != nil {
		return err
	}
	return b.ack(all)
}

func (b *batch) post(ctx context.Context, all []delivery) error {
	messages := make([]message.Message, len(all))
	for i, d := range all {
		messages[i] = d.message
	}
	unanswered, err := b.To.Adopt(ctx, b.queue.VHost, b.queue.Name, messages)
	b.queue.doubtful += unanswered * len(all)
	switch status := client.Status(err); {
	case err == nil:
		return nil
	case client.Unavailable(err):
		return fatal{fmt.Errorf("warren takes no messages: %w; the rest are still at the source, so run this again once it does", err)}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("warren: %w; `warren permissions set` gives this login write permission in the vhost", err)
	}
	return fmt.Errorf("warren: %w", err)
}

func (b *batch) ack(all []delivery) error {
	q := b.queue
	for _, d := range all {
		if q.expires(d.message) {
			q.expiring++
		}
		if !q.stores(d.message) {
			q.transient++
		}
	}
	q.moved += len(all)
	b.progress.add(len(all))
	if !q.isStream() {
		q.doubtful, b.acked = q.doubtful+len(all), b.acked+len(all)
	}
	if len(b.refusals) == 0 {
		return b.link.write(wire.AppendAck(nil, channel, all[len(all)-1].tag, true))
	}
	var acks []byte
	for _, d := range all {
		acks = wire.AppendAck(acks, channel, d.tag, false)
	}
	return b.link.write(acks)
}

// refused is the queue's fault if warren would not take some messages.
func (b *batch) refused(deliveryLimit int64) error {
	if len(b.refusals) == 0 {
		return nil
	}
	err := fmt.Errorf("%s refused, the first by %w", plural(len(b.refusals), "message"), b.refusals[0])
	if deliveryLimit != noLimit {
		err = fmt.Errorf("%w; each run uses one of the %d attempts that the source allows them", err, deliveryLimit+1)
	}
	return err
}
