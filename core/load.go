package core

import (
	"errors"
	"fmt"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store/journal"
)

var (
	errLost       = errors.New("the message is gone for good")
	errUnreadable = errors.New("cannot read a message from disk; it stays in its queue")
)

// read returns an item's message, which must be committed if it is in the log.
func (w *work) read(it *item) (message.Message, error) {
	if it.msg != nil {
		return it.msg, nil
	}
	read := w.spilled.Read
	if it.inLog() {
		read = w.bodies.Read
	}
	data, err := read(it.Body)
	if spare := w.broker.options.Spare; spare != nil && it.inLog() && errors.Is(err, journal.ErrDamaged) {
		data, err = spare(it.Body)
	}
	if err != nil && !errors.Is(err, journal.ErrGone) && !errors.Is(err, journal.ErrDamaged) {
		return nil, err
	}
	var m message.Message
	if err == nil {
		m, err = message.Parse(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errLost, err)
	}
	return m, nil
}

// load is read for an item that q still counts on, so a failure is reported.
func (w *work) load(q *queue, it *item) (message.Message, error) {
	m, err := w.read(it)
	switch {
	case err == nil:
	case !errors.Is(err, errLost):
		w.broker.logger.Error("cannot read a message", "vhost", q.vhost.name, "queue", q.spec.Name, "error", err)
		return nil, errUnreadable
	case !errors.Is(err, journal.ErrGone) || !q.mayLoseBodies():
		w.broker.damaged.Add(1)
		w.broker.logger.Error("dropped a damaged message", "vhost", q.vhost.name, "queue", q.spec.Name, "sequence", it.Seq, "error", err)
	}
	return m, err
}

// mayLoseBodies reports whether clean-up may rightly have taken an item's body.
func (q *queue) mayLoseBodies() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.deleted || q.source != nil && !q.logged
}

// present returns an item's message as its consumer is to see it.
func (w *work) present(q *queue, it *item) (message.Message, error) {
	m, err := w.load(q, it)
	if err != nil {
		return nil, err
	}
	return q.decorate(it, m), nil
}

// decorate adds the headers that differ from one delivery of a message to another.
func (q *queue) decorate(it *item, m message.Message) message.Message {
	streamed, attempts := q.source != nil || q.stream != nil, it.Trait().Attempts
	if !streamed && attempts == 0 {
		return m
	}
	headers := m.Properties().Headers()
	if streamed {
		headers = headers.With(offsetArg, message.Int64(int64(it.Seq-1)))
	}
	if attempts > 0 {
		headers = headers.With("x-delivery-count", message.Int64(int64(attempts)))
	}
	return m.WithProperties(m.Properties().WithHeaders(headers))
}
