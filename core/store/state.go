package store

import (
	"bytes"
	"maps"
	"slices"

	"github.com/warrenmq/warren/core/store/journal"
)

// State is what the committed records add up to. It is a journal.Machine.
type State struct {
	lastID      ID
	definitions map[ID]Definition
	queues      map[ID]*Queue
	// gone are the deleted vhosts. Records can trail a deletion, and must not be
	// taken for what a repair has left of a vhost.
	gone map[ID]struct{}
}

// Queue is the committed content of one queue.
type Queue struct {
	Ref
	Entries   Entries
	LastSeq   Seq
	Delivered Seq // messages up to here may have been delivered
	Sightings Sightings
}

// NewState returns the state of an empty log.
func NewState() *State {
	return &State{definitions: make(map[ID]Definition), queues: make(map[ID]*Queue), gone: make(map[ID]struct{})}
}

// LastID returns the highest id that has been spent.
func (s *State) LastID() ID { return s.lastID }

// Definitions returns every object, each after those that it needs.
func (s *State) Definitions() []Definition {
	list := make([]Definition, 0, len(s.definitions))
	for _, id := range slices.Sorted(maps.Keys(s.definitions)) {
		// Dropping an object leaves its dependants to be noticed here, so that
		// nothing has to index them.
		if d := s.definitions[id]; s.present(d.Needs[0]) && s.present(d.Needs[1]) {
			list = append(list, d)
		} else {
			s.drop(id)
		}
	}
	return list
}

// Queues returns the queues that have had content, in order of id. After a
// repair, one may have messages but no definition.
func (s *State) Queues() []*Queue {
	list := make([]*Queue, 0, len(s.queues))
	for _, id := range slices.Sorted(maps.Keys(s.queues)) {
		list = append(list, s.queues[id])
	}
	return list
}

func (s *State) present(id ID) bool {
	_, ok := s.definitions[id]
	return ok || id == 0
}

func (s *State) drop(id ID) {
	delete(s.definitions, id)
	delete(s.queues, id)
}

func (s *State) dropVHost(id ID) {
	s.gone[id] = struct{}{}
	maps.DeleteFunc(s.definitions, func(_ ID, d Definition) bool { return d.VHost == id })
	maps.DeleteFunc(s.queues, func(_ ID, q *Queue) bool { return q.VHost == id })
}

func (s *State) isGone(vhost ID) bool {
	_, gone := s.gone[vhost]
	return gone
}

// queue returns a queue's content. Records may trail a queue's deletion; they
// get a throwaway, unless they carry messages.
func (s *State) queue(ref Ref, hasMessages bool) *Queue {
	q := s.queues[ref.ID]
	if q == nil {
		q = &Queue{Ref: ref}
		if _, defined := s.definitions[ref.ID]; defined || hasMessages && !s.isGone(ref.VHost) {
			s.queues[ref.ID] = q
		}
	}
	return q
}

// Apply changes the state by a series of records.
func (s *State) Apply(records []byte) error {
	return scan(records, func(r *record, in *input) {
		s.lastID = max(s.lastID, r.ID)
		switch {
		case r.kind == defineRecord:
			if !s.isGone(r.VHost) {
				r.definition.Data = bytes.Clone(r.definition.Data)
				s.definitions[r.ID] = r.definition
			}
		case r.kind == dropRecord && r.ID == r.VHost:
			s.dropVHost(r.ID)
		case r.kind == dropRecord:
			s.drop(r.ID)
		default:
			s.queue(r.Ref, r.kind == enqueueRecord).apply(r, in)
		}
	})
}

func (q *Queue) apply(r *record, in *input) {
	switch r.kind {
	case enqueueRecord:
		r.entries(in, func(e *Entry) {
			if e.Seq <= q.LastSeq {
				in.fail()
				return
			}
			q.Entries.Append(e)
			q.LastSeq = e.Seq
		})
	case removeRecord:
		r.ranges(in, q.Entries.Remove)
	case deliveredRecord:
		q.Delivered = r.seq
	case attemptRecord:
		q.Entries.setAttempt(r.seq, attempt{count: r.attempts, due: r.time})
	case rememberRecord:
		q.Sightings.add(Sighting{r.key, r.time})
	case forgetRecord:
		q.Sightings.forget(r.time)
	case counterRecord:
		q.LastSeq = max(q.LastSeq, r.seq)
	}
}

// Checkpoint returns records that rebuild the state.
func (s *State) Checkpoint() []byte {
	definitions, queues := s.Definitions(), s.Queues()
	// Growing by append would make five times the checkpoint's size in garbage.
	size := headBytes * (1 + len(s.gone))
	for _, d := range definitions {
		size += headBytes + len(d.Data)
	}
	for _, q := range queues {
		q.Entries.compact()
		size += q.checkpointBytes()
	}
	r := Records{buf: make([]byte, 0, size)}
	r.Counter(Ref{ID: s.lastID}, 0)
	for _, id := range slices.Sorted(maps.Keys(s.gone)) {
		r.Drop(Ref{VHost: id, ID: id})
	}
	for _, d := range definitions {
		r.Define(d)
	}
	for _, q := range queues {
		for _, p := range q.Entries.pages {
			r.enqueueBlock(q.Ref, &p.block)
		}
		r.Counter(q.Ref, q.LastSeq)
		r.Delivered(q.Ref, q.Delivered)
		for sighting := range q.Sightings.All() {
			r.Remember(q.Ref, sighting)
		}
	}
	return r.Bytes()
}

// headBytes is room for a record, less its data or entries.
const headBytes = 24

// checkpointBytes is a close estimate, from above, for a compacted queue.
func (q *Queue) checkpointBytes() int {
	size := 2 * headBytes
	for _, p := range q.Entries.pages {
		size += headBytes + len(p.data)
	}
	if q.Sightings.count > 0 {
		var one Records
		one.Remember(q.Ref, Sighting{Time: q.Sightings.latest})
		size += q.Sightings.count * len(one.Bytes())
	}
	return size
}

// Bodies reports every body that a checkpoint refers to.
func (*State) Bodies(checkpoint []byte, live func(journal.BodyID)) error {
	return scan(checkpoint, func(r *record, in *input) {
		if r.kind == enqueueRecord {
			r.entries(in, func(e *Entry) { live(e.Body) })
		}
	})
}
