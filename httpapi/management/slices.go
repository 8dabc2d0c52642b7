package management

import (
	"runtime"
	"slices"
	"sync"
)

// only returns the items to keep, in a list of their own.
func only[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// first returns the first item that matches.
func first[T any](items []T, matches func(T) bool) (item T, ok bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	return item, false
}

// mapAll applies f, which must be safe for concurrent use, to each item. Over a long
// list the time goes to waiting for memory, and a few goroutines can wait together.
func mapAll[T, R any](items []T, f func(T) R) []R {
	const leastShare, mostWorkers = 4096, 4
	results := make([]R, len(items))
	share := max(leastShare, len(items)/min(runtime.GOMAXPROCS(0), mostWorkers)+1)
	work := func(from int) {
		for i := from; i < min(from+share, len(items)); i++ {
			results[i] = f(items[i])
		}
	}
	var others sync.WaitGroup
	for from := share; from < len(items); from += share {
		others.Go(func() { work(from) })
	}
	work(0)
	others.Wait()
	return results
}

// marked returns the items whose marks are true.
func marked[T any](items []T, marks []bool) (kept []T) {
	for i, mark := range marks {
		if mark {
			kept = append(kept, items[i])
		}
	}
	return kept
}
