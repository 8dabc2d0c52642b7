package core

import (
	"crypto/sha256"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

const dedupHeader = "x-deduplication-header"

// dedup holds a queue's keys of both kinds.
type dedup struct {
	seen    sightings // message ids within the window
	pending keyList   // of messages that have not been delivered yet, with their sequences
}

func (d *dedup) len() int { return d.seen.len() + d.pending.len() }

// sightings are keys with their times, oldest first.
type sightings struct{ keyList }

func (s *sightings) front() store.Sighting {
	oldest := s.list.at(0)
	return store.Sighting{Key: oldest.key, Time: oldest.value}
}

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
	if seen := q.dedup.seen.find(keys.id); seen != nil && dueAfter(seen.value, q.settings.dedupWindow) > w.now() {
		return true
	}
	return q.dedup.pending.find(keys.pending) != nil
}

// remember takes the keys of the item that is about to get the next sequence.
// They outlive a restart only if it does: otherwise a retry would be swallowed.
func (q *queue) remember(w *work, keys dedupKeys, it *item, stored bool) {
	if keys.id != (store.Key{}) {
		if q.dedup.seen.push(keys.id, w.now()); stored {
			w.records.Remember(q.ref, store.Sighting{Key: keys.id, Time: w.now()})
		}
	}
	if keys.pending != (store.Key{}) {
		it.Traits = retrait(it, func(t *store.Traits) { t.Pending = keys.pending })
		q.dedup.hold(keys.pending, q.lastSeq+1)
	}
}

// hold gives a key to a message. Recovery can meet several with one key; the last has it.
func (d *dedup) hold(key store.Key, seq store.Seq) {
	if held := d.pending.find(key); held != nil {
		held.value = int64(seq)
	} else {
		d.pending.push(key, int64(seq))
	}
}

// release frees the pending key of an item that has traits, if it still holds one.
func (d *dedup) release(it *item) {
	if held := d.pending.find(it.Traits.Pending); held != nil && held.value == int64(it.Seq) {
		d.pending.remove(held.key)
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
		last = d.seen.front().Time
		d.seen.dropFront()
	}
	if last != 0 && q.logged {
		w.records.Forget(q.ref, last)
	}
}
