package route

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/warrenmq/warren/core/message"
)

func TestHeadersRules(t *testing.T) {
	one := message.Int32(1)
	for _, tc := range []struct {
		name          string
		args, headers message.Table
		want          bool
	}{
		{"all is the default", table("a", "1", "b", "2"), table("a", "1"), false},
		{"all of nothing", nil, nil, true},
		{"any of nothing", table("x-match", "any"), table("a", "1"), false},
		{"any of two", table("x-match", "any", "a", "1", "b", "2"), table("b", "2"), true},
		{"all skips x-", table("x-a", "1"), nil, true},
		{"any skips x-", table("x-match", "any", "x-a", "1"), table("x-a", "1"), false},
		{"all-with-x needs x-", table("x-match", "all-with-x", "x-a", "1"), nil, false},
		{"all-with-x skips x-match", table("x-match", "all-with-x", "x-a", "1"), table("x-a", "1"), true},
		{"integers across widths", table("a", one), table("a", message.Int64(1)), true},
		{"an integer is not a string", table("a", one), table("a", "1"), false},
		{"void asks for presence", table("a", message.Void()), table("a", one), true},
		{"void is not absence", table("a", message.Void()), nil, false},
		{"a repeated header counts once", table("a", "1", "b", "2"), table("a", "1", "a", "1"), false},
		{"tables by value", table("a", message.Nested(table("p", one, "q", "2"))), table("a", message.Nested(table("q", "2", "p", message.Int64(1)))), true},
	} {
		x := newIndex(t, "headers", nil)
		bind(t, x, "", tc.args, 1)
		if got := len(x.Match(nil, withHeaders(tc.headers), nil)) > 0; got != tc.want {
			t.Errorf("%s: matched = %v", tc.name, got)
		}
	}
}

func TestInvalidMatchMode(t *testing.T) {
	x := newIndex(t, "headers", nil)
	for _, mode := range []message.Value{message.String("some"), message.String(""), message.String("-with-x"), message.Int32(1)} {
		err := x.Add(&Binding[int]{Args: table("a", "b", "x-match", mode)})
		if err == nil || !strings.Contains(err.Error(), "all, any, all-with-x or any-with-x") {
			t.Errorf("x-match %v: %v", mode, err)
		}
	}
	wantZero(t, *x.(*headers[int]))
}

func someHeaders(r *rand.Rand) (_ string, t message.Table) {
	names := []string{"a", "b", "c", "x-d"}
	for _, i := range r.Perm(len(names))[:r.IntN(len(names)+1)] {
		// Several of these differ but hash alike, and several are equal but encoded differently.
		t = t.Append(names[i], pick(r, message.Void(), message.Void(), message.String("1"), message.Bytes([]byte("1")),
			message.Int32(1), message.Int64(1), message.Time(1), message.Bool(true), message.Bool(false),
			message.Float64(0), message.Float64(math.Copysign(0, -1)), message.Float64(1),
			message.Array(message.Int32(1)), message.Array(message.Int64(1))))
	}
	return "", t
}

func naiveHeaders(b *Binding[int], _ string, headers message.Table) bool {
	mode, _ := b.Args.Get("x-match")
	asked, met := 0, 0
	for name, want := range b.Args.All() {
		if string(name) == "x-match" || name[0] == 'x' && !strings.HasSuffix(mode.String(), "x") {
			continue
		}
		asked++
		if got, ok := headers.Get(string(name)); ok && (want.IsVoid() || want.Equal(got)) {
			met++
		}
	}
	if strings.HasPrefix(mode.String(), "any") {
		return met > 0
	}
	return met == asked
}

func TestHeadersAgainstNaive(t *testing.T) {
	x := checkModel(t, "headers", model{
		binding: func(r *rand.Rand) (string, message.Table) {
			_, args := someHeaders(r)
			return "", args.Append("x-match", message.String(pick(r, "all", "any", "all-with-x", "any-with-x")))
		},
		message: someHeaders,
		matches: naiveHeaders,
	}).(*headers[int])
	wantZero(t, x.root, x.paths, x.conditions.byName)
}

// Every condition is shared by 1,000 bindings, so no single header narrows the search.
func BenchmarkHeaders10000(b *testing.B) {
	x, props := newIndex(b, "headers", nil), make([]message.Properties, 10_000)
	for i := range props {
		t := table("a", strconv.Itoa(i%10), "b", strconv.Itoa(i/10%10), "c", strconv.Itoa(i/100%10), "d", strconv.Itoa(i/1000))
		bind(b, x, "", t, i)
		props[i] = withHeaders(t)
	}
	var out []int
	for i := 0; b.Loop(); i++ {
		out = x.Match(nil, props[i%len(props)], out[:0])
	}
}
