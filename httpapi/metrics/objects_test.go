package metrics

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestLabelValuesKeepNamesApart(t *testing.T) {
	piece := rapid.SampledFrom([]string{"ef", "ä", "\xef", "\xbf", "\xbd", "\ufffd"})
	name := rapid.Map(rapid.SliceOfN(piece, 0, 3), func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		names := map[string]string{}
		for _, name := range rapid.SliceOfN(name, 50, 50).Draw(t, "names") {
			value := labelValue(name)
			if other, taken := names[value]; taken && other != name || !utf8.ValidString(value) {
				t.Fatalf("%q gives %q, as does %q", name, value, other)
			}
			names[value] = name
		}
	})
}
