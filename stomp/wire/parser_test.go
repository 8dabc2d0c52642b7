package wire

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// read parses input that arrives step bytes at a time, and describes its frames.
func read(p Parser, input []byte, step int) (frames []string, err error) {
	var current string
	for at, end := 0, 0; end < len(input); {
		end = min(end+step, len(input))
		for {
			f, n, err := p.Parse(input[at:end])
			if at += n; err != nil {
				return frames, err
			} else if f == nil {
				break
			}
			if f.Command != "" {
				current = fmt.Sprintf("%s %q ", f.Command, f.Headers)
			}
			if current += string(f.Body); !f.More {
				frames = append(frames, current)
			}
		}
	}
	return frames, nil
}

var parseCases = []struct {
	name    string
	version Version
	input   string
	want    []string
	err     error
}{
	{"line ends between frames", V12, "\n\r\nSEND\r\na:b\r\n\r\nx\x00\n\nACK\n\n\x00", []string{`SEND [{"a" "b"}] x`, "ACK [] "}, nil},
	{"length allows NUL", V12, "SEND\ncontent-length:3\n\na\x00b\x00", []string{"SEND [{\"content-length\" \"3\"}] a\x00b"}, nil},
	{"raw colon and spaces stay", V12, "SEND\n a : b:c \n\n\x00", []string{`SEND [{" a " " b:c "}] `}, nil},
	{"escapes", V12, `SEND` + "\n" + `a\c:\n\r\\` + "\n\n\x00", []string{`SEND [{"a:" "\n\r\\"}] `}, nil},
	{"1.0 has no escapes", V10, "SEND\na:\\t\n\n\x00", []string{`SEND [{"a" "\\t"}] `}, nil},
	{"CONNECT has none", V12, "CONNECT\npasscode:\\t\n\n\x00", []string{`CONNECT [{"passcode" "\\t"}] `}, nil},
	{"1.1 has no CR escape", V11, "SEND\na:\\r\n\n\x00", nil, ErrMalformed},
	{"trailing backslash", V12, "SEND\na:\\\n\n\x00", nil, ErrMalformed},
	{"no colon", V12, "SEND\nabc\n\n\x00", nil, ErrMalformed},
	{"no blank line", V12, "DISCONNECT\nreceipt:1\n\x00", nil, ErrMalformed},
	{"short length", V12, "SEND\ncontent-length:1\n\nab\x00", nil, ErrMalformed},
	{"negative length", V12, "SEND\ncontent-length:-1\n\n\x00", nil, ErrMalformed},
	{"length overflows", V12, "SEND\ncontent-length:9223372036854775807\n\n\x00", nil, ErrMalformed},
	{"HTTP", V12, "POST /index.html HTTP/1.1", nil, ErrCommand},
	{"endless header", V12, "SEND\na:" + strings.Repeat("x", 100), nil, ErrHeadSize},
	{"header flood", V12, "SEND\n" + strings.Repeat("a:\n", 5) + "\n\x00", nil, ErrHeaders},
}

func TestParseCutAtEveryByte(t *testing.T) {
	for _, c := range parseCases {
		for step := 1; step <= len(c.input); step++ {
			for _, piece := range []int{0, 1} {
				got, err := read(Parser{Version: c.version, MaxHeadBytes: 100, MaxHeaders: 4, PieceBytes: piece}, []byte(c.input), step)
				if !errors.Is(err, c.err) || !slices.Equal(got, c.want) {
					t.Fatalf("%s, %d bytes at a time, pieces of %d: got %q, %v", c.name, step, piece, got, err)
				}
			}
		}
	}
}

func TestRoundTrip(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ac:n\n\r\\é ")), 1, 8, -1)
	rapid.Check(t, func(t *rapid.T) {
		name, value, body := text.Draw(t, "name"), text.Draw(t, "value"), rapid.SliceOf(rapid.Byte()).Draw(t, "body")
		input := AppendBody(AppendHeader(AppendCommand(nil, Message), V12, name, value), body)
		f, n, err := (&Parser{Version: V12}).Parse(input)
		if err != nil || n != len(input) || f.Text(name) != value || !bytes.Equal(f.Body, body) || FirstSize(append(input, input...)) != n {
			t.Fatalf("%q gave %+v, %v", input, f, err)
		}
	})
}

func TestTextCannotEndAHeaderOrFrame(t *testing.T) {
	for _, v := range []Version{V10, V11, V12} {
		line := AppendHeader(nil, v, "a:\n\x00", "b\n\n\x00")
		if bytes.IndexAny(line, "\n\x00") != len(line)-1 || bytes.Count(line, []byte(":")) != 1 {
			t.Errorf("%s: %q", v, line)
		}
	}
}

// A search from the start at each call would not finish.
func TestSlowFramesTakeLinearTime(t *testing.T) {
	const size = 1 << 19
	input := "SEND\n" + strings.Repeat("a:b\n", size/4) + "\n" + strings.Repeat("x", 4*size) + "\x00"
	if frames, err := read(Parser{}, []byte(input), 16); len(frames) != 1 || err != nil {
		t.Fatalf("%d frames, %v", len(frames), err)
	}
}

func TestParseDoesNotAllocate(t *testing.T) {
	p, input := Parser{Version: V12}, []byte("SEND\ndestination:/queue/a\\cb\ncontent-length:2\n\nhi\x00")
	if n := testing.AllocsPerRun(100, func() { _, _, _ = p.Parse(input) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range parseCases {
		f.Add([]byte(c.input), uint8(c.version), uint8(3))
	}
	f.Fuzz(func(t *testing.T, input []byte, version, step uint8) {
		p, before := Parser{Version: Version(version % 3), MaxHeadBytes: 200, MaxHeaders: 8}, bytes.Clone(input)
		whole, _ := read(p, input, len(input))
		p.PieceBytes = int(step % 4)
		if cut, _ := read(p, input, int(step)+1); !slices.Equal(whole, cut) || !bytes.Equal(input, before) {
			t.Fatalf("whole %q, cut %q", whole, cut)
		}
	})
}
