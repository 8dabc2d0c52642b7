package route

import "testing"

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		pattern, other string
		want           bool
	}{
		{"#", "", true}, {"#", "a.#", true}, {"", "", true}, {"", "a", false}, {"*", "", false},
		{"a.*", "a.b", true}, {"a.*", "a.*", true}, {"a.*", "a.#", false}, {"a.b", "a.*", false},
		{"a.#", "a", true}, {"a.#", "a.*.#", true}, {"a.#", "#", false}, {"#.z", "a.#.z", true}, {"#.z", "z.#", false},
	} {
		if got := Covers(c.pattern, c.other); got != c.want {
			t.Errorf("Covers(%q, %q) = %t", c.pattern, c.other, got)
		}
	}
}
