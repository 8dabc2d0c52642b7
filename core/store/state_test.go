package store

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/warrenmq/warren/core/store/journal"
)

func drawEntry(t *rapid.T, seq Seq) Entry {
	e := Entry{
		Seq:      seq,
		Body:     journal.BodyID(rapid.Uint64Range(1, 1<<63).Draw(t, "body")),
		Time:     rapid.Int64Range(0, 1<<54).Draw(t, "time"),
		Due:      rapid.SampledFrom([]int64{0, 0, 7, 1 << 53}).Draw(t, "due"),
		Size:     rapid.Uint32().Draw(t, "size"),
		Priority: rapid.Uint8().Draw(t, "priority"),
	}
	e.Traits = rapid.SampledFrom([]*Traits{
		nil, nil, {Lifetime: 1}, {Group: 1 << 63, Pending: Key{15: 1}}, {Attempts: 300, DeadLetter: true, Job: 900},
	}).Draw(t, "traits")
	return e
}

func listed(l *Entries, from Seq) (list []Entry) {
	for e := range l.From(from) {
		list = append(list, *e)
	}
	return list
}

func TestStateAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		queue := Ref{1, 2}
		state, model := NewState(), map[Seq]Entry{}
		var last Seq
		var r Records
		r.Define(Definition{Ref: queue, Kind: 1})
		t.Repeat(map[string]func(*rapid.T){
			"enqueue": func(t *rapid.T) {
				e, step := drawEntry(t, 0), Seq(rapid.IntRange(1, 2).Draw(t, "step"))
				for range rapid.IntRange(1, 300).Draw(t, "count") {
					last += step
					e.Seq = last
					e.Body++
					r.Enqueue(queue, &e)
					model[last] = e
				}
			},
			"remove": func(t *rapid.T) {
				first, step := Seq(rapid.Uint64Range(0, uint64(last)).Draw(t, "first")), rapid.IntRange(1, 3).Draw(t, "step")
				for i := range rapid.IntRange(1, 600).Draw(t, "count") {
					if seq := first + Seq(i*step); seq <= last {
						r.Remove(queue, seq)
						delete(model, seq)
					}
				}
			},
			"attempt": func(t *rapid.T) {
				seq := Seq(rapid.Uint64Range(0, uint64(last)).Draw(t, "seq"))
				r.Attempt(queue, seq, 3, 99)
				if e, ok := model[seq]; ok {
					traits := e.Trait()
					traits.Attempts, traits.Pending = 3, Key{}
					e.Traits, e.Due, e.Redelivered = &traits, 99, true
					model[seq] = e
				}
			},
			"checkpoint": func(t *rapid.T) {
				checkpoint := state.Checkpoint()
				bodies := 0
				if err := state.Bodies(checkpoint, func(journal.BodyID) { bodies++ }); err != nil || bodies != len(model) {
					t.Fatalf("Bodies found %d (%v), want %d", bodies, err, len(model))
				}
				if rapid.Bool().Draw(t, "restart") {
					state = NewState()
					if err := state.Apply(checkpoint); err != nil {
						t.Fatal(err)
					}
				}
			},
			"": func(t *rapid.T) {
				if err := state.Apply(r.Bytes()); err != nil {
					t.Fatal(err)
				}
				r.Reset()
				q := state.queue(queue, false)
				got := listed(&q.Entries, 0)
				if q.LastSeq != last || q.Entries.Len() != len(model) || len(got) != len(model) {
					t.Fatalf("last %d, length %d, listed %d; want %d and %d", q.LastSeq, q.Entries.Len(), len(got), last, len(model))
				}
				for i, seq := range slices.Sorted(maps.Keys(model)) {
					a, b := got[i], model[seq]
					same := a.Trait() == b.Trait()
					if a.Traits, b.Traits = nil, nil; !same || a != b {
						t.Fatalf("entry %d = %+v, want %+v", i, got[i], model[seq])
					}
				}
			},
		})
	})
}

func TestFIFOKeepsOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var f FIFO
		var model []Entry
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				e := drawEntry(t, Seq(rapid.Uint32().Draw(t, "seq")))
				for range rapid.IntRange(1, 300).Draw(t, "count") {
					e.Seq++
					f.Push(&e)
					model = append(model, e)
				}
			},
			"pop": func(t *rapid.T) {
				for range rapid.IntRange(0, len(model)).Draw(t, "count") {
					got, want := *f.Pop(), model[0]
					same := got.Trait() == want.Trait()
					if got.Traits, want.Traits = nil, nil; !same || got != want {
						t.Fatalf("Pop = %+v, want %+v", got, model[0])
					}
					model = model[1:]
				}
			},
			"": func(t *rapid.T) {
				seen := 0
				f.Visit(func(_, _ Seq) bool { return true }, func(*Entry) { seen++ })
				if f.Len() != len(model) || seen != len(model) {
					t.Fatalf("Len %d, visited %d, want %d", f.Len(), seen, len(model))
				}
			},
		})
	})
}

func TestSightingsAgreeWithASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		queue, state := Ref{1, 2}, NewState()
		var model []Sighting
		var r Records
		now := int64(1.8e12)
		r.Define(Definition{Ref: queue})
		t.Repeat(map[string]func(*rapid.T){
			"remember": func(t *rapid.T) {
				step := rapid.Int64Range(-1, 200).Draw(t, "step") // a clock can go back
				for i := range rapid.IntRange(1, 300).Draw(t, "count") {
					now += step
					model = append(model, Sighting{Key{byte(i), 15: byte(now)}, now})
					r.Remember(queue, model[len(model)-1])
				}
			},
			"forget": func(t *rapid.T) {
				time := now
				if i := rapid.IntRange(0, len(model)).Draw(t, "through"); i < len(model) {
					time = model[i].Time
				}
				for r.Forget(queue, time); len(model) > 0 && model[0].Time <= time; {
					model = model[1:]
				}
			},
			"restart": func(t *rapid.T) {
				r.buf, state = state.Checkpoint(), NewState()
				if spare := cap(r.buf) - len(r.buf); spare > 4*headBytes {
					t.Fatalf("a checkpoint of %d bytes has room for %d more", len(r.buf), spare)
				}
			},
			"": func(t *rapid.T) {
				if err := state.Apply(r.Bytes()); err != nil {
					t.Fatal(err)
				}
				r.Reset()
				if got := slices.Collect(state.queue(queue, false).Sightings.All()); !slices.Equal(got, model) {
					t.Fatalf("holds %v, want %v", got, model)
				}
			},
		})
	})
}

func TestLikeEntriesTakeAboutAByteEach(t *testing.T) {
	const count = 100_000
	var r Records
	for i := range count {
		r.Enqueue(Ref{1, 2}, &Entry{Seq: Seq(i + 1), Body: journal.BodyID(i + 1), Time: 1.8e12 + int64(i/500), Size: 256})
	}
	state := NewState()
	if err := state.Apply(r.Bytes()); err != nil {
		t.Fatal(err)
	}
	if size := len(state.Checkpoint()); size > count*12/10 {
		t.Errorf("checkpoint of %d entries has %d bytes", count, size)
	}
}

func TestDropTakesWhatNeedsIt(t *testing.T) {
	var r Records
	for _, d := range []Definition{
		{Ref: Ref{1, 2}}, {Ref: Ref{1, 3}},
		{Ref: Ref{1, 4}, Needs: [2]ID{2, 3}},
		{Ref: Ref{1, 5}, Needs: [2]ID{4}},
	} {
		r.Define(d)
	}
	r.Enqueue(Ref{1, 3}, &Entry{Seq: 1, Body: 1})
	r.Enqueue(Ref{1, 5}, &Entry{Seq: 1, Body: 1})
	r.Drop(Ref{1, 3})
	r.Remove(Ref{1, 3}, 1)
	state, restored := NewState(), NewState()
	if err := state.Apply(r.Bytes()); err != nil {
		t.Fatal(err)
	}
	if err := restored.Apply(state.Checkpoint()); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]Definition{{Ref: Ref{1, 2}}}, restored.Definitions(), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
	if len(restored.Queues()) != 0 || restored.LastID() != 5 {
		t.Errorf("%d queues and last id %d, want 0 and 5", len(restored.Queues()), restored.LastID())
	}
}

func TestUnknownRecordIsRefused(t *testing.T) {
	if err := NewState().Apply([]byte{200, 1, 1}); err == nil || !strings.Contains(err.Error(), "unknown type 200") {
		t.Errorf("Apply = %v", err)
	}
}

func FuzzApply(f *testing.F) {
	var r Records
	q := Ref{1, 2}
	r.Define(Definition{Ref: q, Data: []byte("data")})
	r.Enqueue(q, &Entry{Seq: 1, Body: 4, Traits: &Traits{Group: 3}})
	r.Enqueue(q, &Entry{Seq: 5, Body: 5, Due: 9})
	r.Attempt(q, 5, 1, 2)
	r.Remove(q, 1)
	r.Remember(q, Sighting{Key{1}, 4})
	r.Forget(q, 3)
	r.Delivered(q, AllSeqs)
	f.Add(r.Bytes())
	f.Fuzz(func(t *testing.T, records []byte) {
		state, restored := NewState(), NewState()
		if state.Apply(records) != nil {
			return
		}
		checkpoint := state.Checkpoint()
		if err := restored.Apply(checkpoint); err != nil {
			t.Fatalf("its own checkpoint is refused: %v", err)
		}
		for _, q := range state.Queues() {
			if diff := cmp.Diff(listed(&q.Entries, 0), listed(&restored.queue(q.Ref, false).Entries, 0)); diff != "" {
				t.Error(diff)
			}
		}
	})
}
