package core

import (
	"crypto/sha256"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

const dedupHeader = "x-deduplication-header"

// dedup holds a queue's keys of both kinds.
type dedup struct {
	// Message ids within the window, by key and in order of time.
	seenAt map[store.Key]int64
	seen   deque[store.Sighting]
	// Keys of messages that have not been delivered yet.
	pending map[store.Key]store.Seq
}

func (d *dedup) len() int { return d.seen.len() + len(d.pending) }

// dedupKeys are one message's keys; a zero key is absent.
type dedupKeys struct{ id, pending store.Key }

// digest is a cryptographic hash, so that no publisher can craft a key that
// swallows another's message.
func digest(text []byte) store.Key {
	sum := sha256.Sum256(text)
	return store.Key(sum[:])
}

func (s *settings) dedupKeys(m message.Message) (keys dedupKeys) {
	if s.dedupWindow > 0 {
		if id, _ := m.Properties().Text(message.MessageID); len(id) > 0 {
			keys.id = digest(id)
		}
	}
	if s.dedupPending {
		if value, ok := m.Properties().Headers().Get(dedupHeader); ok {
			if text, err := keyText(value); err == nil {
				keys.pending = digest(text)
			}
		}
	}
	return keys
}

func (q *queue) duplicate(w *work, keys dedupKeys) bool {
	if at, ok := q.dedup.seenAt[keys.id]; ok && dueAfter(at, q.settings.dedupWindow) > w.now() {
		return true
	}
	_, ok := q.dedup.pending[keys.pending]
	return ok
}

// remember takes the keys of the item that is about to get the next sequence.
// They outlive a restart only if it does: otherwise a retry would be swallowed.
func (q *queue) remember(w *work, keys dedupKeys, it *item, stored bool) {
	if keys.id != (store.Key{}) {
		sighting := store.Sighting{Key: keys.id, Time: w.now()}
		if q.dedup.see(sighting); stored {
			w.records.Remember(q.ref, sighting)
		}
	}
	if keys.pending != (store.Key{}) {
		it.Traits = retrait(it, func(t *store.Traits) { t.Pending = keys.pending })
		q.dedup.hold(keys.pending, q.lastSeq+1)
	}
}

func (d *dedup) see(s store.Sighting) {
	if d.seenAt == nil {
		d.seenAt = make(map[store.Key]int64)
	}
	d.seenAt[s.Key] = s.Time
	d.seen.push(s)
}

func (d *dedup) hold(key store.Key, seq store.Seq) {
	if d.pending == nil {
		d.pending = make(map[store.Key]store.Seq)
	}
	d.pending[key] = seq
}

// release frees the pending key of an item that has traits, if it still holds one.
func (d *dedup) release(it *item) {
	if len(d.pending) == 0 || d.pending[it.Traits.Pending] != it.Seq {
		return
	}
	if delete(d.pending, it.Traits.Pending); len(d.pending) == 0 {
		d.pending = nil // maps never shrink
	}
}

// forget drops the message ids that have left the window.
func (q *queue) forget(w *work) {
	d, last := &q.dedup, int64(0)
	for n := 0; d.seen.len() > 0 && dueAfter(d.seen.front().Time, q.settings.dedupWindow) <= w.now(); n++ {
		if n == slice {
			q.behind = true
			break
		}
		s := d.seen.pop()
		if d.seenAt[s.Key] == s.Time {
			delete(d.seenAt, s.Key)
		}
		last = s.Time
	}
	if d.seen.len() == 0 {
		d.seenAt = nil
	}
	if last != 0 && q.logged {
		w.records.Forget(q.ref, last)
	}
}
