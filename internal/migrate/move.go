package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/internal/client"
)

// worker does one queue after another, over one connection to the source at a time.
type worker struct {
	*migration
	link *link
}

// shutOut is a vhost's refusal of the login.
type shutOut struct{ error }

func (w *worker) connect(ctx context.Context, vhost string) (err error) {
	if w.link != nil && w.link.vhost == vhost {
		return nil
	}
	w.hangUp()
	w.mu.Lock()
	err = w.shut[vhost]
	w.mu.Unlock()
	if err != nil {
		return err
	}
	w.link, err = w.source.amqp.dial(ctx, vhost)
	if refusedWith(err, wire.NotAllowed) || refusedWith(err, wire.InternalError) { // the second is a vhost that is down
		w.mu.Lock()
		defer w.mu.Unlock()
		w.shut[vhost] = shutOut{err}
		return w.shut[vhost]
	}
	if err != nil {
		return fatal{fmt.Errorf("AMQP at %s: %w; --from-amqp gives the source's address, and --from-ca its certificates", w.source.amqp.address, err)}
	}
	return nil
}

func (w *worker) hangUp() {
	if w.link != nil {
		w.link.close()
		w.link = nil
	}
}

// count brings a queue's figures up to date.
func (w *worker) count(_ context.Context, q *queue) error {
	ready, consumers, err := w.link.inspect(q.Name)
	// A queue whose node is down is not found either, but with another text.
	if refusedWith(err, wire.NotFound) && strings.HasPrefix(err.Error(), "NOT_FOUND - no queue") && q.Ready+q.Unacked == 0 {
		w.hangUp() // it was deleted since it was listed
	} else if err != nil {
		return err
	}
	q.Ready, q.Consumers = ready, consumers
	return nil
}

const (
	attemptsHeader = "x-delivery-count"
	// manySingles is when the slowness of moving messages one at a time needs explaining.
	manySingles = 1000
)

// move empties a queue into warren, or copies a stream.
func (w *worker) move(ctx context.Context, q *queue) error {
	b := &batch{worker: w, queue: q}
	// Anything that warren would refuse for the whole queue, it should refuse before a message is out.
	if err := b.post(ctx, nil); err != nil {
		return err
	}
	if err := w.checkDurable(ctx, q); err != nil {
		return err
	}
	if q.isStream() {
		return w.copyStream(ctx, b)
	}
	inherited := q.raised // and so left to restoreLimits
	if err := w.raiseLimit(ctx, q); err != nil {
		return err
	}
	if err := w.drain(ctx, b); err != nil || inherited || !q.raised {
		return err
	}
	_ = w.restoreLimit(ctx, q) // restoreLimits tries again, and reports a failure
	return nil
}

// drain takes as many messages as the queue has now, so it ends even if publishers go on.
func (w *worker) drain(ctx context.Context, b *batch) error {
	q := b.queue
	// A limit is left only with RiskDeliveryLimit. Messages that have been out before are at the
	// front, and may be on their last attempt. They go one at a time, so that a kill risks one.
	limit := w.source.deliveryLimit(q)
	limited := limit != noLimit
	wary, taken, singles := limited, 0, 0
	use := func(d delivery) error {
		taken++
		var attempts int64
		if d.redelivered { // otherwise the header is the publisher's
			attempts, _ = d.header(attemptsHeader)
		}
		if attempts > 0 && (limited || q.raised || q.Type == "quorum") {
			d.message = d.message.WithProperties(d.without(attemptsHeader))
		}
		wary = limited && d.redelivered
		b.lastChance = b.lastChance || limited && attempts >= limit
		return b.add(ctx, d)
	}
	for quota := -1; ; {
		ready, _, err := w.link.inspect(q.Name)
		if err != nil {
			return err
		}
		q.doubtful, b.acked = q.doubtful-b.acked, 0 // the source has read the acks before that
		if q.Ready = ready; quota < 0 {
			quota = ready
		}
		n, before := min(w.Batch, ready, quota-taken), taken
		if n <= 0 || ctx.Err() != nil || len(b.refusals) >= mostRefusals {
			break
		}
		if wary {
			n = 1
			if singles++; singles == manySingles {
				w.progress.note(fmt.Sprintf("%s: messages that were delivered before go one at a time, to spare their attempts", q))
			}
		}
		// A get neither deletes an auto-delete queue nor waits behind a single active or an
		// exclusive consumer. On a quorum queue, though, each costs a sync.
		if q.Type == "quorum" {
			err = w.link.consume(q.Name, n, nil, use)
		} else {
			err = w.link.get(q.Name, n, use)
		}
		if err == nil || b.lastChance {
			err = cmp.Or(b.flush(ctx), err)
		}
		if err != nil {
			return err
		}
		if taken == before {
			break
		}
	}
	return b.refused(limit)
}

// checkDurable looks at warren's queue, which may be older than the import, and differ.
func (w *worker) checkDurable(ctx context.Context, q *queue) error {
	theirs, err := client.Ask[struct{ Durable bool }](ctx, w.To, client.Call{Path: client.Path("queues", q.VHost, q.Name)})
	if err != nil {
		return fmt.Errorf("warren: %w", err)
	}
	if q.Durable && !theirs.Durable {
		return errors.New("it is durable here, and not in warren, where a restart would drop them; delete warren's queue and run this again")
	}
	return nil
}

// stores reports whether a message outlives a restart in this queue.
func (q *queue) stores(m message.Message) bool {
	return q.Durable && (q.Type == "quorum" || q.isStream() || m.Properties().Persistent())
}

// expires reports whether a message has a time to live.
func (q *queue) expires(m message.Message) bool {
	_, byQueue := q.setting("message-ttl")
	return !q.isStream() && (byQueue || m.Properties().Has(message.Expiration))
}
