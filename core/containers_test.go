package core

import (
	"cmp"
	"math"
	"math/rand/v2"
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

func TestPagedAgreesWithASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var p paged[int]
		var model []int
		next, count := 1, rapid.IntRange(1, 3*pageLen)
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for range count.Draw(t, "count") {
					slot := p.extend()
					if *slot != 0 {
						t.Fatalf("a new slot holds %d", *slot)
					}
					*slot, model, next = next, append(model, next), next+1
				}
			},
			"pop front": func(t *rapid.T) {
				for range min(len(model), count.Draw(t, "count")) {
					if got := p.popFront(); got != model[0] {
						t.Fatalf("popFront = %d, want %d", got, model[0])
					}
					model = model[1:]
				}
			},
			"pop back": func(t *rapid.T) {
				for range min(len(model), count.Draw(t, "count")) {
					last := len(model) - 1
					if got := p.popBack(); got != model[last] {
						t.Fatalf("popBack = %d, want %d", got, model[last])
					}
					model = model[:last]
				}
			},
			"": func(t *rapid.T) {
				if p.len() != len(model) || len(p.pages) > len(model)/pageLen+3 {
					t.Fatalf("%d elements in %d pages, want %d", p.len(), len(p.pages), len(model))
				}
				for i, want := range model {
					if got := *p.at(i); got != want {
						t.Fatalf("element %d = %d, want %d", i, got, want)
					}
				}
			},
		})
	})
}

// The lists swell and drain by turns, and their positions wrap around on the way.
func TestKeyListAgreesWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	seen, pending := keyList{first: math.MaxUint32 - 500}, keyList{first: math.MaxUint32 - 500}
	latest, held := map[store.Key]int64{}, map[store.Key]int64{}
	var order []keyed
	check := func(l *keyList, model map[store.Key]int64, key store.Key, length int) {
		want, ok := model[key]
		if got := l.find(key); (got != nil) != ok || ok && got.value != want {
			t.Fatalf("find = %v, want %d, %t", got, want, ok)
		}
		if l.len() != length || len(l.index) > 8*length+2*leastKeySlots {
			t.Fatalf("%d keys in %d slots, want %d", l.len(), len(l.index), length)
		}
	}
	for step := range int64(200_000) {
		key := store.Key{byte(rng.IntN(256)), byte(rng.IntN(4))}
		check(&seen, latest, key, len(order))
		check(&pending, held, key, len(held))
		_, isHeld := held[key]
		if swelling := step/2000%5 == 0; rng.IntN(10) == 0 != swelling {
			seen.push(key, step)
			latest[key], order = step, append(order, keyed{key, step})
			if swelling && !isHeld {
				pending.push(key, step)
				held[key] = step
			}
			continue
		}
		if isHeld {
			pending.remove(key)
			delete(held, key)
		}
		if len(order) > 0 {
			if seen.dropFront(); latest[order[0].key] == order[0].value {
				delete(latest, order[0].key)
			}
			order = order[1:]
		}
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

func TestLargeListsGrowWithLittleGarbage(t *testing.T) {
	const count = 1<<16 + 1 // the worst for what doubles
	allocatedEach := func(add func(i int)) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for i := range count {
			add(i)
		}
		runtime.ReadMemStats(&after)
		return (after.TotalAlloc - before.TotalAlloc) / count
	}
	var h itemHeap
	if each := allocatedEach(func(int) { h.push(&item{}) }); each > itemBytes {
		t.Errorf("a heap allocates %d bytes an item", each)
	}
	var l keyList
	if each := allocatedEach(func(i int) { l.push(store.Key{byte(i), byte(i >> 8), byte(i >> 16)}, 0) }); each > 80 {
		t.Errorf("a key list allocates %d bytes a key", each)
	}
}

func TestCumulativeClaimsSkipEarlierOnesUntilARollback(t *testing.T) {
	var l unackedList
	for tag := range uint64(6) {
		l.push(unacked{tag: tag + 1, consumer: &Consumer{}})
	}
	claim := func(tag uint64, reach reach, passed int, want ...uint64) {
		t.Helper()
		var got []uint64
		err := l.each(tag, reach, func(u *unacked) { u.claimed, got = true, append(got, u.tag) })
		if err != nil || !slices.Equal(got, want) || l.passed != passed {
			t.Fatalf("tag %d claimed %v and passed %d (%v), want %v and %d", tag, got, l.passed, err, want, passed)
		}
	}
	claim(2, noOther, 0, 2)
	claim(3, allEarlier, 3, 1, 3)
	l.remove(l.front())
	l.tidy()
	claim(4, allEarlier, 3, 4)
	l.unclaim(l.at(1))
	claim(0, allEarlier, 5, 3, 5, 6)
}

func TestACumulativeAckPassesOverOtherConsumersOnce(t *testing.T) {
	var l unackedList
	idle, busy := &Consumer{}, &Consumer{}
	for i, c := range []*Consumer{idle, busy, idle, busy, busy, idle, busy} {
		l.push(unacked{tag: uint64(i + 1), consumer: c})
	}
	claim := func(tag uint64, want ...uint64) {
		t.Helper()
		var got []uint64
		err := l.each(tag, sameConsumer, func(u *unacked) { u.claimed, got = true, append(got, u.tag) })
		if through := l.at(int(tag - 1)).consumer.through; err != nil || !slices.Equal(got, want) || through != tag {
			t.Fatalf("tag %d claimed %v through %d (%v), want %v", tag, got, through, err, want)
		}
	}
	claim(4, 2, 4)
	claim(5, 5)
	l.unclaim(l.at(1))
	claim(7, 2, 7)
	claim(6, 1, 3, 6)
}
