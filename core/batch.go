package core

import "slices"

// batch holds routed messages. Neighbours that go to the same queues form a run,
// which costs one round of locks and one record.
type batch struct {
	messages []publication
	runs     []run
	targets  []*queue
	paths    []*exchange
}

type run struct {
	targets  []*queue    // in order of id
	path     []*exchange // that the messages passed, from the one they were published to
	count    int         // of messages
	returned int         // of those, the ones that had no target and whose publisher is told
	// Whether a persistent message, or any message, is written to the log.
	logged, durable bool
}

// open makes the last run one for these exchanges and queues.
func (b *batch) open(path []*exchange, targets []*queue) *run {
	if n := len(b.runs); n > 0 && slices.Equal(b.runs[n-1].targets, targets) && slices.Equal(b.runs[n-1].path, path) {
		return &b.runs[n-1]
	}
	from := len(b.targets)
	b.targets = append(b.targets, targets...)
	b.paths = append(b.paths, path...)
	r := extend(&b.runs)
	r.targets, r.path = b.targets[from:], b.paths[len(b.paths)-len(path):]
	for _, q := range targets {
		r.logged, r.durable = r.logged || q.logged, r.durable || q.durable
	}
	return r
}

func (b *batch) reset() {
	clear(b.messages)
	clear(b.runs)
	clear(b.targets)
	clear(b.paths)
	b.messages, b.runs, b.targets, b.paths = b.messages[:0], b.runs[:0], b.targets[:0], b.paths[:0]
}

func (r *run) stores(p *publication) bool { return r.durable || r.logged && p.persistent }

// admit needs the locks of the run's queues.
func (r *run) admit(w *work, messages []publication) {
	w.incoming = 0
	if len(r.targets) > 1 {
		for i := range messages {
			w.incoming += int64(len(r.targets)) * int64(len(messages[i].msg)+itemBytes)
		}
	}
	for _, q := range r.targets {
		if q.schedule.len() > 0 || q.mortal {
			q.update(w) // what is due or expired by now comes first
		}
		for i := range messages {
			q.admit(w, &messages[i])
		}
		q.countArrivals(w, r.path[0].spec.Name, len(messages))
	}
}
