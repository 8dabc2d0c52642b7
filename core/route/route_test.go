package route

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/warrenmq/warren/core/message"
)

func newIndex(t testing.TB, kind string, args message.Table) Index[int] {
	t.Helper()
	x, err := New[int](kind, args)
	if err != nil {
		t.Fatal(err)
	}
	return x
}

func bind(t testing.TB, x Index[int], key string, args message.Table, target int) *Binding[int] {
	t.Helper()
	b := &Binding[int]{Key: key, Args: args, Target: target, Name: "q" + strconv.Itoa(target)}
	if err := x.Add(b); err != nil {
		t.Fatal(err)
	}
	return b
}

// table takes names and values in turn.
func table(fields ...any) (t message.Table) {
	for f := range slices.Chunk(fields, 2) {
		v, ok := f[1].(message.Value)
		if !ok {
			v = message.String(f[1].(string))
		}
		t = t.Append(f[0].(string), v)
	}
	return t
}

func withHeaders(t message.Table) message.Properties { return message.Properties(nil).WithHeaders(t) }

func pick[E any](r *rand.Rand, from ...E) E { return from[r.IntN(len(from))] }

// model describes a kind of exchange by brute force.
type model struct {
	binding func(*rand.Rand) (string, message.Table)
	message func(*rand.Rand) (string, message.Table)
	matches func(b *Binding[int], key string, headers message.Table) bool
}

// checkModel binds, unbinds and matches at random, and returns the index emptied again.
func checkModel(t *testing.T, kind string, m model) Index[int] {
	x := newIndex(t, kind, nil)
	for seed := range uint64(15) {
		r := rand.New(rand.NewPCG(seed, 1))
		var bound []*Binding[int]
		for step := range 300 {
			if len(bound) > 0 && r.IntN(3) == 0 {
				i := r.IntN(len(bound))
				x.Remove(bound[i])
				x.Remove(bound[i]) // no longer in the index, so ignored
				bound = slices.Delete(bound, i, i+1)
			} else {
				key, args := m.binding(r)
				bound = append(bound, bind(t, x, key, args, step))
			}
			key, headers := m.message(r)
			want := []int{-1}
			for _, b := range bound {
				if m.matches(b, key, headers) {
					want = append(want, b.Target)
				}
			}
			got := x.Match([]byte(key), withHeaders(headers), []int{-1})
			if again := x.Match([]byte(key), withHeaders(headers), []int{-1}); !slices.Equal(got, again) {
				t.Fatalf("seed %d: the order changed from %v to %v", seed, got, again)
			}
			if slices.Sort(got); !slices.Equal(slices.Compact(got), want) {
				t.Fatalf("seed %d: key %q, headers %v: got %v, want %v", seed, key, message.Nested(headers), got, want)
			}
		}
		for _, b := range bound {
			x.Remove(b)
		}
	}
	return x
}

func wantZero(t *testing.T, parts ...any) {
	t.Helper()
	for _, part := range parts {
		if !reflect.ValueOf(part).IsZero() {
			t.Errorf("left after the last binding went: %+v", part)
		}
	}
}

func someKey(r *rand.Rand) (string, message.Table) { return pick(r, "", "a", "b", "a.b", "#"), nil }

func TestDirect(t *testing.T) {
	x := checkModel(t, "direct", model{someKey, someKey, func(b *Binding[int], key string, _ message.Table) bool { return b.Key == key }})
	wantZero(t, *x.(*direct[int]))
}

func TestFanout(t *testing.T) {
	x := checkModel(t, "fanout", model{someKey, someKey, func(*Binding[int], string, message.Table) bool { return true }})
	wantZero(t, *x.(*fanout[int]))
}

func TestUnknownKind(t *testing.T) {
	if _, err := New[int]("x-random", nil); !errors.Is(err, ErrUnknownKind) {
		t.Errorf("got %v", err)
	}
}

func TestMatchDoesNotAllocate(t *testing.T) {
	key, props := []byte("1"), withHeaders(table("a", "b", "n", message.Int32(1)))
	for _, tc := range []struct {
		kind, key string
		args      message.Table
		keyOnly   bool
	}{
		{"direct", "1", nil, true}, {"fanout", "", nil, true}, {"topic", "#.*.#", nil, true}, {"headers", "", nil, false},
		{"x-consistent-hash", "1", nil, true}, {"x-consistent-hash", "1", table("hash-header", "a"), false},
	} {
		x := newIndex(t, tc.kind, tc.args)
		for i := range 10 {
			bind(t, x, tc.key, table("a", "b", "n", message.Int64(1)), i)
		}
		out := make([]int, 0, 10)
		if n := testing.AllocsPerRun(100, func() { out = x.Match(key, props, out[:0]) }); n != 0 || len(out) == 0 {
			t.Errorf("%s: %v allocations for %d targets", tc.kind, n, len(out))
		}
		if x.KeyOnly() != tc.keyOnly {
			t.Errorf("%s: KeyOnly = %v", tc.kind, x.KeyOnly())
		}
	}
}

func BenchmarkRebindAmong100000(b *testing.B) {
	for _, kind := range []string{"direct", "fanout", "topic", "headers", "x-consistent-hash"} {
		b.Run(kind, func(b *testing.B) {
			x, bound := newIndex(b, kind, nil), make([]*Binding[int], 100_000)
			for i := range bound {
				bound[i] = bind(b, x, "1", table("a", "b"), i)
			}
			for i := 0; b.Loop(); i++ {
				x.Remove(bound[i%len(bound)])
				_ = x.Add(bound[i%len(bound)])
			}
		})
	}
}
