package core

import (
	"cmp"
	"runtime"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/core/store"
)

func TestDequeAgreesWithASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var d deque[int]
		var model []int
		next := 1
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for range rapid.IntRange(1, 50).Draw(t, "count") {
					slot := d.extend()
					if *slot != 0 {
						t.Fatalf("a new slot holds %d", *slot)
					}
					*slot, model, next = next, append(model, next), next+1
				}
			},
			"pop": func(t *rapid.T) {
				for range min(len(model), rapid.IntRange(1, 100).Draw(t, "count")) {
					if got := d.pop(); got != model[0] {
						t.Fatalf("pop = %d, want %d", got, model[0])
					}
					model = model[1:]
				}
			},
			"filter": func(*rapid.T) {
				d.filter(func(v *int) bool { return *v%3 != 0 })
				model = slices.DeleteFunc(model, func(v int) bool { return v%3 == 0 })
			},
			"": func(t *rapid.T) {
				got := make([]int, d.len())
				for i := range got {
					got[i] = *d.at(i)
				}
				if !slices.Equal(got, model) {
					t.Fatalf("holds %v, want %v", got, model)
				}
			},
		})
	})
}

func TestEmptyDequeGivesUpItsBuffer(t *testing.T) {
	var d deque[int]
	for i := range 1000 {
		d.push(i)
	}
	for d.len() > 0 {
		d.drop()
	}
	if runtime.GC(); d.spare.Value() != nil {
		t.Error("the buffer survived a collection")
	}
}

func TestItemHeapSorts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var h itemHeap
		var model []store.Entry
		for i, due := range rapid.SliceOf(rapid.Int64Range(-3, 5)).Draw(t, "dues") {
			if due < 0 && len(model) > 0 {
				if got := h.pop().Entry; got != model[0] {
					t.Fatalf("pop = %+v, want %+v", got, model[0])
				}
				model = model[1:]
				continue
			}
			e := store.Entry{Seq: store.Seq(i), Due: due}
			h.push(&item{Entry: e})
			model = append(model, e)
			slices.SortStableFunc(model, func(a, b store.Entry) int { return cmp.Compare(a.Due, b.Due) })
		}
		if h.len() != len(model) {
			t.Fatalf("len = %d, want %d", h.len(), len(model))
		}
	})
}
