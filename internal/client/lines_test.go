package client

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"

	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/internal/brokertest"
)

func linesOf(in io.Reader) (all []string, err error) {
	err = readLines(in, func(batch []line) error {
		for _, l := range batch {
			all = append(all, string(l.text))
		}
		return nil
	})
	return all, err
}

func TestLinesAsPeopleSaveThem(t *testing.T) {
	for input, want := range map[string][]string{
		"":                                     nil,
		"a\n\nb":                               {"a", "b"},
		"a \r\n\r\nb\rc\r\n":                   {"a ", "b\rc"},
		"\xef\xbb\xbfé\r\nb\n":                 {"é", "b"},
		"\xff\xfe\xe9\x00\r\x00\n\x00b\x00":    {"é", "b"},
		"\xff\x00not text\n\xef\xbb\xbfkept\n": {"\xff\x00not text", "\xef\xbb\xbfkept"},
	} {
		got, err := linesOf(strings.NewReader(input))
		brokertest.Check(t, err)
		brokertest.Equal(t, "lines of "+Visible(input), got, want)
	}
}

func TestLineCutByAnErrorIsNotSent(t *testing.T) {
	got, err := linesOf(io.MultiReader(strings.NewReader("a\nha"), iotest.ErrReader(io.ErrClosedPipe)))
	if brokertest.Equal(t, "lines", got, []string{"a"}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("error = %v", err)
	}
}

func TestIdleInputHoldsNoLineBack(t *testing.T) {
	in, typed := io.Pipe()
	sizes := make(chan int)
	go func() {
		defer close(sizes)
		_ = readLines(in, func(batch []line) error { sizes <- len(batch); return nil })
	}()
	for i, text := range []string{"a\n", "b\nc\n\nhalf of", " a line\nd\ne\n"} {
		_, _ = io.WriteString(typed, text)
		brokertest.Equal(t, "batch", brokertest.Receive(t, sizes), i+1)
	}
	_ = typed.Close()
	<-sizes
}

func FuzzLines(f *testing.F) {
	f.Add("a\r\n\nb")
	f.Fuzz(func(t *testing.T, text string) {
		text = "x" + text // not a byte order mark
		var want []string
		for l := range strings.SplitSeq(text, "\n") {
			if l = strings.TrimSuffix(l, "\r"); l != "" {
				want = append(want, l)
			}
		}
		got, err := linesOf(iotest.OneByteReader(strings.NewReader(text)))
		brokertest.Check(t, err)
		brokertest.Equal(t, "lines", got, want)
	})
}

func FuzzTextStaysText(f *testing.F) {
	f.Add("\x1b[2J\u009b\x7f\u202e\U000e0001\r\n\té")
	f.Add("\x9b\xff")
	f.Fuzz(func(t *testing.T, text string) {
		line, err := JSONLine(api.Message{Body: &text})
		brokertest.Check(t, err)
		for _, shown := range []string{Visible(text), strings.TrimSuffix(string(line), "\n")} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				t.Errorf("%q is shown as %q", text, shown)
			}
		}
		var back api.Message
		if brokertest.Check(t, json.Unmarshal(line, &back)); utf8.ValidString(text) {
			brokertest.Equal(t, "body", string(back.Bytes()), text)
		}
	})
}
