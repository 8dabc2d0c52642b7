package route

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/warrenmq/warren/core/message"
)

const consistent = "x-consistent-hash"

func placement(x Index[int], keys int) (targets []int) {
	for i := range keys {
		targets = x.Match([]byte("order-"+strconv.Itoa(i)), nil, targets)
	}
	return targets
}

func TestSharesFollowWeights(t *testing.T) {
	x, shares := newIndex(t, consistent, nil), make([]float64, 6)
	for i := range shares {
		bind(t, x, strconv.Itoa(i+1), nil, i)
	}
	bind(t, x, "2", nil, 5) // a second, lighter binding adds nothing
	for _, target := range placement(x, 42_000) {
		shares[target]++
	}
	for i, got := range shares {
		if want := 2000 * float64(i+1); math.Abs(got-want) > want/10 {
			t.Errorf("weight %d got %v keys, want about %v", i+1, got, want)
		}
	}
}

func TestAChangeMovesOnlyItsOwnKeys(t *testing.T) {
	const keys = 2000
	x := newIndex(t, consistent, nil)
	if got := placement(x, 1); got != nil {
		t.Fatalf("without bindings: %v", got)
	}
	bound := []*Binding[int]{bind(t, x, "1", nil, 0)}
	for n := 1; n < 12; n++ {
		before := placement(x, keys)
		bound = append(bound, bind(t, x, "1", nil, n))
		after := placement(x, keys)
		for i := range after {
			if after[i] != before[i] && after[i] != n {
				t.Fatalf("binding %d moved a key from %d to %d", n, before[i], after[i])
			}
		}
		if !slices.Contains(after, n) {
			t.Fatalf("binding %d got no key", n)
		}
	}
	for n, b := range bound[:11] {
		x.Remove(b)
		fresh := newIndex(t, consistent, nil)
		for i := 11; i > n; i-- {
			bind(t, fresh, "1", nil, i)
		}
		if !slices.Equal(placement(x, keys), placement(fresh, keys)) {
			t.Fatalf("after unbinding %d, placement depends on history", n)
		}
	}
}

// An upgrade must not move keys. The matches race to fill in the same slots.
func TestPlacementIsFixed(t *testing.T) {
	x := newIndex(t, consistent, nil)
	for i := range 8 {
		bind(t, x, strconv.Itoa(i%2+1), nil, i)
	}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if got, want := placement(x, 12), []int{5, 7, 1, 3, 3, 3, 1, 4, 3, 7, 7, 5}; !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
	wg.Wait()
}

func TestHashOfHeaderOrProperty(t *testing.T) {
	var none message.Properties
	for _, tc := range []struct {
		args  message.Table
		props func(n int) message.Properties
	}{
		{table("hash-header", "h"), func(n int) message.Properties { return withHeaders(table("h", strconv.Itoa(n))) }},
		{table("hash-header", "h"), func(n int) message.Properties { return withHeaders(table("h", message.Int64(int64(n)))) }},
		{table("hash-property", "message_id"), func(n int) message.Properties { return none.WithText(message.MessageID, strconv.Itoa(n)) }},
		{table("hash-property", "correlation_id"), func(n int) message.Properties { return none.WithText(message.CorrelationID, strconv.Itoa(n)) }},
		{table("hash-property", "timestamp"), func(n int) message.Properties { return none.WithTimestamp(uint64(n)) }},
	} {
		x, used := newIndex(t, consistent, tc.args), map[int]bool{}
		for i := range 4 {
			bind(t, x, "1", nil, i)
		}
		for n := range 100 {
			got := x.Match([]byte(strconv.Itoa(n)), tc.props(n), x.Match(nil, tc.props(n), nil))
			if used[got[0]] = true; got[0] != got[1] {
				t.Fatalf("%v: the key changed the target", message.Nested(tc.args))
			}
		}
		if lacking := placement(x, 20); len(used) != 4 || len(slices.Compact(lacking)) != 1 {
			t.Errorf("%v: used %v; messages without the field went to %v", message.Nested(tc.args), used, lacking)
		}
	}
}

func TestInvalidHashSettings(t *testing.T) {
	for want, args := range map[string]message.Table{
		"mutually exclusive":                      table("hash-header", "h", "hash-property", "timestamp"),
		"correlation_id, message_id or timestamp": table("hash-property", "type"),
		"as a string":                             table("hash-header", message.Int32(1)),
	} {
		if _, err := New[int](consistent, args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	x := newIndex(t, consistent, nil)
	for _, key := range []string{"", "a", "0", "-1", "1.5", "1000001", "99999999999999999999"} {
		if err := x.Add(&Binding[int]{Key: key}); err == nil || !strings.Contains(err.Error(), "1 to 1000000") {
			t.Errorf("weight %q: %v", key, err)
		}
	}
	if got := placement(x, 1); got != nil {
		t.Errorf("a refused binding matched: %v", got)
	}
}

func BenchmarkConsistentHash(b *testing.B) {
	for _, members := range []int{4, 1000} {
		b.Run(strconv.Itoa(members), func(b *testing.B) {
			x := newIndex(b, consistent, nil)
			for i := range members {
				bind(b, x, "1", nil, i)
			}
			var key []byte
			var out []int
			for i := int64(0); b.Loop(); i++ {
				key = strconv.AppendInt(key[:0], i, 10)
				out = x.Match(key, nil, out[:0])
			}
		})
	}
}
