package core

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/warrenmq/warren/core/store"
)

// stream keeps entries until retention removes them. Nobody consumes it: each
// consumer, or group of them, has a reader, which is an ordinary queue that is
// fed the stream's entries under their own sequences as it needs them. So a
// group has all that a queue has, and its position is its last sequence.
type stream struct {
	consumers atomic.Int64
	reads     meter // the traffic of its readers

	// Guarded by vhost.mu.
	readers map[store.ID]*queue
	groups  map[string]*queue

	// Guarded by the stream's queue.mu.
	entries   store.Entries
	bytes     int64
	oldest    int64     // the time of the first entry
	lastBatch store.Seq // the first entry of the latest append
	appending bool
	idle      map[*queue]struct{} // readers that wait for more
}

func newStream() *stream {
	return &stream{readers: make(map[store.ID]*queue), groups: make(map[string]*queue), idle: make(map[*queue]struct{})}
}

func (s *stream) append(e *store.Entry) {
	if s.entries.Len() == 0 {
		s.oldest = e.Time
	}
	if !s.appending {
		s.appending, s.lastBatch = true, e.Seq
	}
	s.entries.Append(e)
	s.bytes += int64(e.Size)
}

func (s *stream) wakeReaders(w *work) {
	if s.appending {
		w.tending = slices.AppendSeq(w.tending, maps.Keys(s.idle))
		clear(s.idle)
		s.appending = false
	}
}

func (s *stream) nextExpiry(set *settings) int64 {
	if set.maxAge == unset || s.entries.Len() == 0 {
		return never
	}
	return dueAfter(s.oldest, set.maxAge)
}

// retain removes the entries that are too old or too many.
func (q *queue) retain(w *work) (done bool) {
	s := q.stream
	surplus := func() bool { return q.settings.exceeded(0, s.bytes) || s.nextExpiry(q.settings) <= w.now() }
	if !surplus() {
		return true
	}
	var last store.Seq
	n := 0
	for e := range s.entries.From(0) {
		if s.oldest = e.Time; n == slice || !surplus() {
			break
		}
		w.records.Remove(q.ref, e.Seq)
		s.bytes -= int64(e.Size)
		last = e.Seq
		n++
	}
	s.entries.Remove(0, last)
	return n < slice
}
