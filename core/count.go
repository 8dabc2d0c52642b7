package core

import "slices"

// Counting is by the batch, and for a queue under the lock that is held anyway.

// count needs the queue's lock.
func (q *queue) count(w *work, event Event, times int) {
	switch {
	case times == 0:
	case q.source != nil:
		q.source.stream.reads.add(w.now(), happened{event, times})
	default:
		current(&q.traffic, w.now()).events[event].now += uint64(times)
	}
}

// countEverywhere is for an event that no session counts.
func (q *queue) countEverywhere(w *work, event Event) {
	q.count(w, event, 1)
	q.vhost.meter.add(w.now(), happened{event, 1})
}

func (q *queue) countArrivals(w *work, exchange string, messages int) {
	t := current(&q.traffic, w.now())
	t.events[Published].now += uint64(messages)
	t.flowIn(exchange, uint64(messages))
}

func (q *queue) countDeliveries(w *work, event Event, items []item) {
	again := 0
	for i := range items {
		if items[i].Redelivered {
			again++
		}
	}
	q.count(w, event, len(items))
	q.count(w, Redelivered, again)
}

func (c *Consumer) deliveryEvent() Event {
	if c.noAck {
		return DeliveredNoAck
	}
	return Delivered
}

// count counts for the session and its vhost. No lock may be held.
func (s *Session) count(w *work, list ...happened) {
	s.conn.vhost.meter.add(w.now(), list...)
	if s.conn.client != nil {
		s.mu.Lock()
		current(&s.traffic, w.now()).add(list)
		s.mu.Unlock()
	}
}

func (s *Session) countDeliveries(w *work, q *queue, event Event, batch []Delivery) {
	again := 0
	for i := range batch {
		if batch[i].Redelivered {
			again++
		}
	}
	s.count(w, happened{event, len(batch)}, happened{Redelivered, again})
	if q.vhost.tracer.on.Load() {
		for i := range batch {
			s.trace(w, TraceEvent{Deliver: true, Message: batch[i].Message, Redelivered: batch[i].Redelivered}, []*queue{q})
		}
	}
}

// fates is what became of some published messages.
type fates struct{ routed, dropped, returned int }

func (f *fates) add(r *run) {
	if f.returned += r.returned; len(r.targets) > 0 {
		f.routed += r.count - r.returned
	} else {
		f.dropped += r.count - r.returned
	}
}

func (f fates) events(confirmed bool) [5]happened {
	all := f.routed + f.dropped + f.returned
	list := [5]happened{{Published, all}, {Routed, f.routed}, {Dropped, f.dropped}, {Returned, f.returned}}
	if confirmed {
		list[4] = happened{Confirmed, all}
	}
	return list
}

// published counts and traces a batch that has reached its queues.
func (s *Session) published(w *work, b *batch) {
	var all, byPath fates
	for i := range b.runs {
		r := &b.runs[i]
		all.add(r)
		if byPath.add(r); i+1 == len(b.runs) || !slices.Equal(b.runs[i+1].path, r.path) {
			events := byPath.events(false)
			for _, x := range r.path {
				x.meter.add(w.now(), events[:]...)
			}
			byPath = fates{}
		}
	}
	events := all.events(s.confirming)
	s.count(w, events[:]...)
	if !s.conn.vhost.tracer.on.Load() {
		return
	}
	rest := b.messages
	for _, r := range b.runs {
		for i := range r.count {
			s.trace(w, TraceEvent{Message: rest[i].msg}, r.targets)
		}
		rest = rest[r.count:]
	}
}
