package message

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func TestMessageLayout(t *testing.T) {
	m := New("ex", "k", Properties(nil).WithOctet(DeliveryMode, ModePersistent), []byte("hi"))
	if want := "\x02ex\x01k\x00\x00\x00\x03\x10\x00\x02hi"; string(m) != want {
		t.Errorf("message = %q, want %q", m, want)
	}
	if got := New("", "", nil, nil).Properties(); string(got) != "\x00\x00" {
		t.Errorf("no properties = %q, want two zero bytes of flags", got)
	}
}

func TestMessageKeepsItsParts(t *testing.T) {
	props := Properties(nil).WithText(MessageID, "id")
	for _, nameSize := range []int{0, 1, 254, 255} {
		for _, bodySize := range []int{0, 1, 255, 256, 70_000} {
			exchange, key := strings.Repeat("e", nameSize), strings.Repeat("k", nameSize)
			body := bytes.Repeat([]byte{'b'}, bodySize)
			m, err := Parse(New(exchange, key, props, body))
			if err != nil {
				t.Fatal(err)
			}
			if string(m.Exchange()) != exchange || string(m.Key()) != key || !bytes.Equal(m.Properties(), props) || !bytes.Equal(m.Body(), body) {
				t.Errorf("names of %d and a body of %d bytes changed", nameSize, bodySize)
			}
			assembly := Assemble(m.Route(), props)
			assembly.Append(body[:len(body)/2])
			assembly.Resize(len(m))
			assembly.Append(body[len(body)/2:])
			if pieces := assembly.Message(); !bytes.Equal(pieces, m) {
				t.Errorf("names of %d and a body of %d bytes differ when assembled in pieces", nameSize, bodySize)
			}
		}
	}
}

func TestAppendingToAViewLeavesTheMessage(t *testing.T) {
	headers := Table(nil).Append("t", Nested(nil)).Append("s", String("x"))
	m := New("e", "k", Properties(nil).WithHeaders(headers).WithText(Type, "type"), []byte("body"))
	before := string(m)
	v, _ := m.Properties().Headers().Get("t")
	nested, _ := v.Table()
	for _, view := range [][]byte{m.Route(), m.Exchange(), m.Key(), m.Properties(), m.Properties().Headers(), nested} {
		_ = append(view, '!')
	}
	if string(m) != before {
		t.Errorf("message became %q", m)
	}
}

func TestParseRefusesACutHead(t *testing.T) {
	m := New("ex", "key", Properties(nil).WithText(Type, "t"), nil)
	for n := range len(m) {
		if _, err := Parse(m[:n]); err == nil {
			t.Errorf("accepted the first %d of %d bytes", n, len(m))
		}
	}
}

func TestShortStringIsCutBetweenRunes(t *testing.T) {
	for input, want := range map[string]int{
		strings.Repeat("a", 255):       255,
		strings.Repeat("a", 256):       255,
		strings.Repeat("é", 200):       254,
		strings.Repeat("🐇", 100):       252,
		strings.Repeat("\x80", 300):    252,
		strings.Repeat("\x80", 255):    255,
		strings.Repeat("a", 255) + "é": 255,
	} {
		if got := AppendShortString(nil, input); int(got[0]) != want || string(got[1:]) != input[:want] {
			t.Errorf("%q... of %d bytes was cut to %d, want %d", input[:4], len(input), got[0], want)
		}
	}
}

var sink Message

func TestPublishPathAllocatesOnlyTheMessage(t *testing.T) {
	route := AppendRoute(nil, "ex", "key")
	headers := Table(nil).Append("a", Array(Int32(1), Nested(nil))).Append("n", Int64(7))
	props := Properties(nil).WithText(ContentType, "text/plain").WithHeaders(headers).WithOctet(DeliveryMode, 2).WithOctet(Priority, 3)
	seven := Int32(7)
	for _, size := range []int{16, 4096} {
		body := make([]byte, size)
		allocs := testing.AllocsPerRun(100, func() {
			valid, err := props.Validate(64)
			sink = Build(route, valid, body)
			p := sink.Properties()
			n, _ := p.Headers().Get("n")
			text, _ := p.Text(ContentType)
			if err != nil || !p.Persistent() || p.Priority() != 3 || !n.Equal(seven) || string(text) != "text/plain" {
				t.Fatal("properties changed")
			}
		})
		if allocs != 1 {
			t.Errorf("a body of %d bytes took %v allocations, want 1", size, allocs)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(New("ex", "key", Properties(nil).WithText(Type, "t"), []byte("body"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(data)
		if err != nil {
			return
		}
		if again := New(string(m.Exchange()), string(m.Key()), m.Properties(), m.Body()); !bytes.Equal(again, data) {
			t.Errorf("rebuilt as %q", again)
		}
	})
}

func BenchmarkValidateAndBuild(b *testing.B) {
	route, props := AppendRoute(nil, "", "queue"), Properties(nil).WithOctet(DeliveryMode, 2)
	for _, size := range []int{16, 255, 256, 1024, 1 << 20} {
		body := make([]byte, size)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				valid, _ := props.Validate(64)
				sink = Build(route, valid, body)
			}
		})
	}
}
