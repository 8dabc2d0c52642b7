package migrate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
)

const (
	offsetHeader = "x-stream-offset"
	// sourceHeader marks a copy with its offset at the source. Being stored with the message,
	// it tells the next run where to go on, however this one ends.
	sourceHeader = "x-source-offset"
)

func startAt(offset message.Value) message.Table {
	return message.Table(nil).Append(offsetHeader, offset)
}

// copyStream copies what the source's stream has now and warren's lacks.
func (w *worker) copyStream(ctx context.Context, b *batch) error {
	q := b.queue
	end, err := w.link.streamEnd(q.Name)
	if err != nil {
		return err
	}
	w.hangUp()
	if end < 0 && q.Ready > 0 {
		return errors.New("the source delivered nothing from it")
	}
	last, err := w.lastCopied(ctx, q)
	if err != nil {
		return fmt.Errorf("warren: %w", err)
	}
	if end >= 0 && end < last {
		last = -1 // the source's stream was made anew
	}
	if err := w.connect(ctx, q.VHost); err != nil {
		return err
	}
	for last < end && ctx.Err() == nil && len(b.refusals) < mostRefusals {
		before := last
		err := w.link.consume(q.Name, int(min(int64(w.Batch), end-last)), startAt(message.Int64(last+1)), func(d delivery) error {
			last, _ = d.header(offsetHeader)
			marked := d.without(offsetHeader).Headers().With(sourceHeader, message.Int64(last))
			d.message = d.message.WithProperties(d.message.Properties().WithHeaders(marked))
			return b.add(ctx, d)
		})
		if err == nil {
			err = b.flush(ctx)
		}
		if err != nil {
			return err
		}
		if last <= before {
			return fmt.Errorf("the source delivered nothing after offset %d, though it has %d", before, end)
		}
	}
	if err := b.refused(noLimit); err != nil {
		return fmt.Errorf("%w; another run goes on after the last that was copied", err)
	}
	return nil
}

// streamEnd returns the offset of a stream's last message, or -1. AMQP cannot ask for that,
// so it reads the last chunk that was written. The link is of no use afterwards.
func (l *link) streamEnd(stream string) (end int64, err error) {
	const withinChunk = 250 * time.Millisecond
	end = -1
	_, err = l.subscribe(stream, math.MaxUint16, startAt(message.String("last")))
	stop := time.Now().Add(2 * idle) // publishers may never pause
	for wait := idle; err == nil && time.Now().Before(stop) && !l.quiet(wait); wait = withinChunk {
		_, err = l.receive(func(d delivery) error {
			end, _ = d.header(offsetHeader)
			return nil
		})
	}
	return end, err
}

// lastCopied returns the source's offset of the newest copy in warren's stream, or -1.
// It searches from the end, past whatever has been published there since.
func (w *worker) lastCopied(ctx context.Context, q *queue) (int64, error) {
	const page = 1000
	read := func(offset string, most int) ([]api.Message, error) {
		return w.To.ReadStream(ctx, q.VHost, q.Name, offset, most)
	}
	header := func(m api.Message, name string) (int64, bool) {
		value, _ := message.Table(m.Headers).Get(name)
		return value.Int()
	}
	var bounds [2]int64
	for i, which := range []string{"first", "last"} {
		found, err := read(which, 1)
		if len(found) == 0 {
			return -1, err
		}
		bounds[i], _ = header(found[0], offsetHeader)
	}
	// "last" is the start of the last batch written, which is no longer than a batch of copies.
	for from, to := bounds[1], bounds[1]+math.MaxUint16; to > bounds[0]; from, to = max(from-page, bounds[0]), from {
		newest := int64(-1)
		for at := from; at < to; at++ {
			found, err := read(strconv.FormatInt(at, 10), int(min(page, to-at)))
			if err != nil {
				return -1, err
			}
			if len(found) == 0 {
				break
			}
			for _, m := range found {
				at, _ = header(m, offsetHeader)
				if offset, copied := header(m, sourceHeader); copied {
					newest = offset
				}
			}
		}
		if newest >= 0 {
			return newest, nil
		}
	}
	return -1, nil
}
