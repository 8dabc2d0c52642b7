package store

import "testing"

// A repair can lose the batch that held a message, and keep the one with its ack.
func TestAnAckOfNothingSparesTheMessageThatTakesItsPlace(t *testing.T) {
	for _, viaCheckpoint := range []bool{false, true} {
		queue, state := Ref{1, 2}, NewState()
		apply := func(records []byte) {
			t.Helper()
			if err := state.Apply(records); err != nil {
				t.Fatal(err)
			}
		}
		var r Records
		r.Define(Definition{Ref: queue, Kind: 1})
		r.Enqueue(queue, &Entry{Seq: 1, Body: 1})
		r.Attempt(queue, 2, 5, 99)
		r.Remove(queue, 2)
		r.Remove(queue, 3)
		if apply(r.Bytes()); viaCheckpoint {
			checkpoint := state.Checkpoint()
			state = NewState()
			apply(checkpoint)
		}
		r.Reset()
		r.Enqueue(queue, &Entry{Seq: 2, Body: 2})
		r.Enqueue(queue, &Entry{Seq: 3, Body: 3})
		apply(r.Bytes())

		entries := &state.queue(queue, false).Entries
		if got := listed(entries, 0); len(got) != 3 || entries.Len() != 3 || got[1] != (Entry{Seq: 2, Body: 2}) {
			t.Errorf("with a checkpoint %t: %d entries, listed as %+v", viaCheckpoint, entries.Len(), got)
		}
	}
}
