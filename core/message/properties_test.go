package message

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"strings"
	"testing"
)

// Random edits must give the bytes of a naive encoding of the same fields.
func TestPropertiesAgreeWithAModel(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var p Properties
	model := map[Field]string{}
	for range 3000 {
		f := ContentType >> rng.IntN(14)
		text := strings.Repeat("x", []int{0, 1, 9, 255}[rng.IntN(4)])
		before, was := p, string(p)
		switch {
		case rng.IntN(3) == 0:
			other := ContentType >> rng.IntN(14)
			p = p.Without(f | other)
			delete(model, f)
			delete(model, other)
		case f == Headers:
			table := Table(nil).Append(text, Bool(true))
			p, model[f] = p.WithHeaders(table), string(binary.BigEndian.AppendUint32(nil, uint32(len(table))))+string(table)
		case f == Timestamp:
			n := rng.Uint64()
			p, model[f] = p.WithTimestamp(n), string(binary.BigEndian.AppendUint64(nil, n))
		case f == DeliveryMode || f == Priority:
			n := uint8(rng.IntN(4))
			p, model[f] = p.WithOctet(f, n), string([]byte{n})
		default:
			p, model[f] = p.WithText(f, text), string([]byte{byte(len(text))})+text
		}
		if string(before) != was {
			t.Fatal("an edit changed the original")
		}
		checkAgainstModel(t, p, model)
	}
}

func checkAgainstModel(t *testing.T, p Properties, model map[Field]string) {
	t.Helper()
	var flags Field
	var fields string
	for f := ContentType; f >= ClusterID; f >>= 1 {
		want, present := model[f]
		if present {
			flags, fields = flags|f, fields+want
		}
		ok := p.Has(f) == present
		switch f {
		case Headers:
			ok = ok && string(p.Headers()) == want[min(4, len(want)):]
		case Timestamp:
			n, has := p.Timestamp()
			ok = ok && has == present && (!has || n == binary.BigEndian.Uint64([]byte(want)))
		case DeliveryMode:
			_, has := p.Octet(f)
			ok = ok && has == present && p.Persistent() == (want == "\x02")
		case Priority:
			ok = ok && p.Priority() == (want + "\x00")[0]
		default:
			text, has := p.Text(f)
			ok = ok && has == present && string(text) == want[min(1, len(want)):]
		}
		if !ok {
			t.Fatalf("field %#04x of %q does not read as %q", uint16(f), p, want)
		}
	}
	if want := string(binary.BigEndian.AppendUint16(nil, uint16(flags))) + fields; string(p) != want {
		t.Fatalf("properties = %q, want %q", p, want)
	}
	if valid, err := p.Validate(1); err != nil || &valid[0] != &p[0] {
		t.Fatalf("Validate(%q) copied or failed: %v", p, err)
	}
}

func sampleProperties() Properties {
	return Properties(nil).WithText(ContentType, "a/b").WithHeaders(Table("\x01nL\x00\x00\x00\x01\x00\x00\x00\x00")).
		WithOctet(Priority, 1).WithTimestamp(9).WithText(ClusterID, "c")
}

func TestMalformedPropertiesAreRefused(t *testing.T) {
	p := sampleProperties()
	cases := map[string]string{
		string(p) + "x":                 "follow the last field",
		"\x00\x01":                      "unknown flags",
		"\x20\x00\xff\xff\xff\xff":      "past the end",
		"\x20\x00\x00\x00\x00\x02\x00?": "headers: malformed field table: unknown value type '?'",
	}
	for n := 1; n < len(p); n++ {
		cases[string(p[:n])] = "past the end"
	}
	for input, want := range cases {
		if _, err := Properties(input).Validate(64); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Validate(%q) = %v, want %q", input, err, want)
		}
	}
}

func TestPropertiesRewriteLInACopy(t *testing.T) {
	p := sampleProperties()
	got, err := p.Validate(64)
	if want := bytes.Replace(p, []byte("nL"), []byte("nl"), 1); err != nil || !bytes.Equal(got, want) {
		t.Errorf("Validate = %q, %v; want %q", got, err, want)
	}
	if !bytes.Equal(p, sampleProperties()) {
		t.Error("Validate changed its input")
	}
}

func FuzzProperties(f *testing.F) {
	f.Add([]byte(sampleProperties()))
	f.Fuzz(func(t *testing.T, data []byte) {
		p := Properties(data)
		p.Persistent()
		p.Headers()
		p.Timestamp()
		p.Text(ClusterID)
		p, err := p.Validate(8)
		if err != nil {
			return
		}
		edited, err := p.WithText(Expiration, "60").Validate(8)
		if err != nil {
			t.Fatal(err)
		}
		if text, _ := edited.Text(Expiration); string(text) != "60" || !bytes.Equal(edited.Without(Expiration), p.Without(Expiration)) {
			t.Errorf("setting the expiration gave %q", edited)
		}
	})
}
