package route

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/warrenmq/warren/core/message"
)

func naiveTopic(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return naiveTopic(pattern[1:], key) || len(key) > 0 && naiveTopic(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && naiveTopic(pattern[1:], key[1:])
}

func topicMatches(t *testing.T, pattern, key string) int {
	x := newIndex(t, "topic", nil)
	bind(t, x, pattern, nil, 1)
	return len(x.Match([]byte(key), nil, nil))
}

func TestTopicRules(t *testing.T) {
	for _, tc := range []struct {
		name, pattern, key string
		want               int
	}{
		{"hash matches zero words", "a.*.c.#", "a.b.c", 1},
		{"star needs a word", "a.*", "a", 0},
		{"wildcards are whole words", "a*", "ab", 0},
		{"words may be empty", "*.*", ".", 1},
		{"the last word may be empty", "*.*", "a.", 1},
		{"a middle word may be empty", "a.*.b", "a..b", 1},
		{"hash matches the empty key", "#", "", 1},
		{"the empty pattern matches the empty key", "", "", 1},
		{"star does not match the empty key", "*", "", 0},
		{"wildcards in a key are literal", "a.b", "a.*", 0},
		{"many ways to match give one target", strings.Repeat("#.a.", 60) + "#", strings.Repeat("a.", 127) + "a", 1},
		{"many ways to fail do not take forever", strings.Repeat("#.", 127) + "b", strings.Repeat("a.", 127) + "a", 0},
	} {
		if got := topicMatches(t, tc.pattern, tc.key); got != tc.want {
			t.Errorf("%s: %d targets, want %d", tc.name, got, tc.want)
		}
	}
}

func dotted(words ...string) func(*rand.Rand) (string, message.Table) {
	return func(r *rand.Rand) (string, message.Table) {
		key := make([]string, r.IntN(7))
		for i := range key {
			key[i] = pick(r, words...)
		}
		return strings.Join(key, "."), nil
	}
}

func TestTopicAgainstNaive(t *testing.T) {
	x := checkModel(t, "topic", model{
		binding: dotted("a", "b", "", "*", "#", "#"),
		message: dotted("a", "a", "b", "c", "", "#"),
		matches: func(b *Binding[int], key string, _ message.Table) bool {
			return naiveTopic(patternWords(b.Key), patternWords(key))
		},
	})
	wantZero(t, x.(*cached[int]).Index.(*topic[int]).root)
}

func FuzzTopic(f *testing.F) {
	f.Add("#.a.*.#.b", "a.a..b")
	f.Fuzz(func(t *testing.T, pattern, key string) {
		pattern, key = pattern[:min(len(pattern), 16)], key[:min(len(key), 16)] // the naive way is exponential
		if got, want := topicMatches(t, pattern, key), naiveTopic(patternWords(pattern), patternWords(key)); got > 1 || (got == 1) != want {
			t.Errorf("%d targets, want a match: %v", got, want)
		}
	})
}

func BenchmarkTopic10000(b *testing.B) {
	x := newIndex(b, "topic", nil)
	for i := range 10_000 {
		shapes := []string{"region%d.service%d.*.event", "region%d.service%d.#", "*.region%d-service%d.#", "region%d.*.service%d.*"}
		bind(b, x, fmt.Sprintf(shapes[i/100%4], i%100, i/100), nil, i)
	}
	r, keys := rand.New(rand.NewPCG(1, 1)), make([][]byte, 30_000)
	for i, n := range r.Perm(len(keys)) {
		keys[i] = fmt.Appendf(nil, "region%d.service%d.host%d.event", n%100, n/100%100, n/10_000)
	}
	var out []int
	for i := 0; b.Loop(); i++ {
		out = x.Match(keys[i%len(keys)], nil, out[:0])
	}
}
