package core

import "slices"

// batch holds routed messages. Neighbours that go to the same queues form a run,
// which costs one round of locks and one record.
type batch struct {
	messages []publication
	runs     []run
	targets  []*queue
}

type run struct {
	targets []*queue // in order of id
	count   int      // of messages
	// Whether a persistent message, or any message, is written to the log.
	logged, durable bool
}

// open makes the last run one for these queues.
func (b *batch) open(targets []*queue) *run {
	if n := len(b.runs); n > 0 && slices.Equal(b.runs[n-1].targets, targets) {
		return &b.runs[n-1]
	}
	from := len(b.targets)
	b.targets = append(b.targets, targets...)
	r := run{targets: b.targets[from:]}
	for _, q := range targets {
		r.logged, r.durable = r.logged || q.logged, r.durable || q.durable
	}
	b.runs = append(b.runs, r)
	return &b.runs[len(b.runs)-1]
}

func (b *batch) reset() {
	clear(b.messages)
	clear(b.runs)
	clear(b.targets)
	b.messages, b.runs, b.targets = b.messages[:0], b.runs[:0], b.targets[:0]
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
	}
}
