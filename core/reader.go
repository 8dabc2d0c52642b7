package core

import (
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

const (
	offsetArg = "x-stream-offset"
	groupArg  = "x-stream-group"
)

// hungry reports whether a reader has a consumer to serve and nothing for it.
func (q *queue) hungry() bool {
	return q.source != nil && !q.caughtUp && q.ready.count == 0 && len(q.turns) > 0
}

const feedEntries = 1024

// feed gives a reader the next entries of its stream.
func (q *queue) feed(w *work) {
	source := q.source
	source.mu.Lock()
	q.mu.Lock()
	defer w.unlock(source, q)
	delete(source.stream.idle, q)
	if q.caughtUp = source.deleted; q.deleted || !q.hungry() {
		return
	}
	n := 0
	for e := range source.stream.entries.From(q.lastSeq + 1) {
		it := item{Entry: *e}
		if it.Due <= w.now() {
			it.Due = 0
		}
		if q.lastSeq = it.Seq; q.logged {
			if it.Trait().Lifetime != 0 { // only retention removes from a stream
				it.Traits = retrait(&it, func(t *store.Traits) { t.Lifetime = 0 })
			}
			q.record(w, &it.Entry)
		} else {
			it.Traits = nil // a lone reader sees the stream in order of offset
		}
		if q.place(w, &it); n == feedEntries {
			break
		}
		n++
	}
	if !q.logged {
		source.safeBelow()
		q.barriers = append(q.barriers[:0], source.barriers...)
	}
	if q.caughtUp = n < feedEntries; q.caughtUp {
		source.stream.idle[q] = struct{}{}
	}
}

// openReader returns the queue through which a consumer reads the stream q.
func (q *queue) openReader(w *work, args message.Table) (*queue, error) {
	var group string
	if value, ok := args.Get(groupArg); ok {
		var err error
		if group, err = nameValue(value); err != nil || group == "" {
			return nil, q.resource().invalid(groupArg, unwanted(value, "a name of 1 to 255 bytes"))
		}
	}
	v := q.vhost
	v.mu.Lock()
	defer v.mu.Unlock()
	q.mu.Lock()
	defer w.unlock(q)
	if q.update(w); q.deleted {
		return nil, q.resource().missing()
	}
	start, err := q.seek(w, args)
	if err != nil {
		return nil, q.resource().invalid(offsetArg, err)
	}
	if reader := q.stream.groups[group]; reader != nil {
		return reader, nil
	}
	if err := v.topology().checkRoom(); err != nil {
		return nil, err
	}
	reader := q.addReader(v.broker.newID(), group)
	if reader.lastSeq = start - 1; reader.logged {
		w.records.Define(reader.groupDefinition(group))
		w.records.Counter(reader.ref, reader.lastSeq)
		w.urgent = true
	}
	return reader, nil
}

// addReader needs vhost.mu. A reader that is no group's goes with its consumer.
func (q *queue) addReader(id store.ID, group string) *queue {
	reader := q.vhost.newQueue(id, QueueSpec{Name: q.spec.Name, Durable: group != "", AutoDelete: group == ""}, q.settings.forReader(group != ""))
	reader.source = q
	reader.enrol()
	if q.stream.readers[id] = reader; group != "" {
		q.stream.groups[group] = reader
	}
	return reader
}

// forReader returns those of a stream's settings that concern its consumers.
func (s *settings) forReader(group bool) *settings {
	r := defaultSettings
	if group {
		r = *s
		r.kind, r.maxBytes, r.dedupWindow, r.maxPriority = quorum, unset, 0, 0
		r.derive()
	}
	r.consumerTimeout = s.consumerTimeout
	return &r
}

// seek returns the first sequence that a new reader is to get.
func (q *queue) seek(w *work, args message.Table) (store.Seq, error) {
	next := q.lastSeq + 1
	since := func(time int64) (store.Seq, error) {
		if seq, ok := q.stream.entries.Since(time); ok {
			return seq, nil
		}
		return next, nil
	}
	value, given := args.Get(offsetArg)
	if seconds, ok := value.Time(); ok {
		return since(int64(min(seconds, longestTime/1000)) * 1000)
	}
	if offset, ok := decimal(value); ok && offset >= 0 {
		return store.Seq(offset) + 1, nil
	}
	if interval, err := age(value); err == nil {
		return since(w.now() - interval)
	}
	switch text, _ := value.Text(); {
	case !given || string(text) == "next":
		return next, nil
	case string(text) == "first":
		return 1, nil
	case string(text) == "last":
		return max(q.stream.lastBatch, 1), nil
	}
	return 0, unwanted(value, "'first', 'last', 'next', an offset from 0, a timestamp, or an age such as '1h'")
}
