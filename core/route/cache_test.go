package route

import (
	"slices"
	"strconv"
	"testing"
)

func TestCacheFollowsBindingsAndStaysBounded(t *testing.T) {
	index := &cached[int]{Index: &topic[int]{}}
	add := func(key string, target int) *Binding[int] {
		b := &Binding[int]{Key: key, Target: target}
		if err := index.Add(b); err != nil {
			t.Fatal(err)
		}
		return b
	}
	expect := func(key string, want ...int) {
		t.Helper()
		for range 2 {
			if got := index.Match([]byte(key), nil, []int{-1}); !slices.Equal(slices.Sorted(slices.Values(got))[1:], want) {
				t.Fatalf("%s matches %v, want %v", key, got[1:], want)
			}
		}
	}
	for i := range leastCachedBindings {
		add(strconv.Itoa(i)+".*", i)
	}
	expect("7.a", 7)
	extra := add("#.a", 100)
	expect("7.a", 7, 100)
	index.Remove(extra)
	expect("7.a", 7)
	for i := range 50_000 {
		expect("7."+strconv.Itoa(i), 7)
		if limit := leastCachedBindings*cacheBytesPerBinding + 200; index.bytes > limit {
			t.Fatalf("the cache has %d bytes", index.bytes)
		}
	}
}
