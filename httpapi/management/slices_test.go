package management

import "testing"

func TestMapAllReachesEveryItem(t *testing.T) {
	for _, size := range []int{0, 1, 4096, 4097, 20_001} {
		items := make([]int, size)
		for i := range items {
			items[i] = i
		}
		results := mapAll(items, func(n int) int { return n + 1 })
		for i := range items {
			if results[i] != i+1 {
				t.Fatalf("item %d of %d gave %d", i, size, results[i])
			}
		}
	}
}
