package message

import (
	"bytes"
	"strings"
	"testing"
)

func decode(t testing.TB, encoded string) Value {
	t.Helper()
	v, rest, ok := cutValue([]byte(encoded))
	if !ok || len(rest) > 0 {
		t.Fatalf("%q is not one value", encoded)
	}
	return v
}

var everyKind = []struct{ encoded, typeName, text string }{
	{"t\x01", "bool", "true"},
	{"b\xff", "byte", "-1"},
	{"B\xff", "unsignedbyte", "255"},
	{"s\xff\xfe", "short", "-2"},
	{"u\xff\xfe", "unsignedshort", "65534"},
	{"I\xff\xff\xff\xfd", "signedint", "-3"},
	{"i\xff\xff\xff\xfd", "unsignedint", "4294967293"},
	{"l\xff\xff\xff\xff\xff\xff\xff\xfc", "long", "-4"},
	{"f\x3d\xcc\xcc\xcd", "float", "0.1"},
	{"d\x3f\xf8\x00\x00\x00\x00\x00\x00", "double", "1.5"},
	{"D\x02\x00\x00\x01\x3a", "decimal", "3.14"},
	{"S\x00\x00\x00\x02hi", "longstr", "hi"},
	{"x\x00\x00\x00\x01\xff", "binary", "\xff"},
	{"A\x00\x00\x00\x03b\x01V", "array", "[1, void]"},
	{"T\xff\xff\xff\xff\xff\xff\xff\xff", "timestamp", "18446744073709551615"},
	{"F\x00\x00\x00\x04\x01at\x00", "table", "{a: false}"},
	{"V", "void", "void"},
}

func TestEveryKindIsReadAndKept(t *testing.T) {
	for i, c := range everyKind {
		encoded := Table("\x01k" + c.encoded)
		if _, err := encoded.Validate(2); err != nil {
			t.Errorf("%s: %v", c.typeName, err)
		}
		v, _ := encoded.Get("k")
		if v.TypeName() != c.typeName || v.String() != c.text || !bytes.Equal(Table(nil).Append("k", v), encoded) {
			t.Errorf("%q read as %s %s, want %s %s", c.encoded, v.TypeName(), v, c.typeName, c.text)
		}
		for n := 1; n < len(encoded); n++ {
			if _, err := encoded[:n].Validate(2); err == nil {
				t.Errorf("accepted %q", encoded[:n])
			}
		}
		for j, other := range everyKind {
			if v.Equal(decode(t, other.encoded)) != (i == j) {
				t.Errorf("Equal is wrong for %s and %s", c.typeName, other.typeName)
			}
		}
	}
}

func TestConstructorsAndAccessorsAgree(t *testing.T) {
	n32, _ := Int32(-5).Int()
	n64, _ := Int64(-1 << 40).Int()
	f, _ := Float64(2.5).Float()
	b, _ := Bool(true).Bool()
	at, _ := Time(7).Time()
	text, _ := Bytes([]byte("x")).Text()
	if n32 != -5 || n64 != -1<<40 || f != 2.5 || !b || at != 7 || string(text) != "x" || !Void().IsVoid() {
		t.Error("got", n32, n64, f, b, at, text)
	}
	var missing Value
	_, isInt := missing.Int()
	_, isText := missing.Text()
	_, isArray := missing.Array()
	if isInt || isText || isArray || missing.IsVoid() {
		t.Error("the zero Value has a type")
	}
}

func TestEqualityIsByValue(t *testing.T) {
	ab := Table(nil).Append("a", Int32(1)).Append("b", String("x"))
	ba := Table(nil).Append("b", Bytes([]byte("x"))).Append("a", Int64(1))
	for name, c := range map[string]struct {
		a, b Value
		want bool
	}{
		"integer width":       {decode(t, "B\x07"), Int64(7), true},
		"sign":                {decode(t, "B\xff"), decode(t, "b\xff"), false},
		"float width":         {decode(t, "f\x3f\xc0\x00\x00"), Float64(1.5), true},
		"negative zero":       {decode(t, "f\x80\x00\x00\x00"), Float64(0), true},
		"any true":            {decode(t, "t\x09"), Bool(true), true},
		"number and string":   {Int32(1), String("1"), false},
		"number and time":     {Int64(1), Time(1), false},
		"number and float":    {Int64(0), Float64(0), false},
		"table order":         {Array(Nested(ab)), Array(Nested(ba)), true},
		"first name counts":   {Nested(ab), Nested(ba.Append("a", Int32(2))), true},
		"extra field":         {Nested(ab), Nested(ab.With("c", Void())), false},
		"array order":         {Array(Int32(1), Int32(2)), Array(Int32(2), Int32(1)), false},
		"empty table or list": {Nested(nil), Array(), false},
	} {
		sameKey := Table(nil).Append("k", c.a).Canonical() == Table(nil).Append("k", c.b).Canonical()
		if c.a.Equal(c.b) != c.want || c.b.Equal(c.a) != c.want || sameKey != c.want {
			t.Errorf("%s: Equal = %v, same Canonical = %v; want %v", name, c.a.Equal(c.b), sameKey, c.want)
		}
	}
}

func TestWithAndWithoutCopy(t *testing.T) {
	table := Table(nil).Append("a", Int32(1)).Append("b", Int32(2)).Append("a", Int32(3))
	for want, got := range map[string]Table{
		"{b: 2, a: x}":             table.With("a", String("x")),
		"{a: 1, b: 2, a: 3, c: 4}": table.With("c", Int32(4)),
		"{b: 2}":                   table.Without("a"),
		"{a: 1, b: 2, a: 3}":       table,
	} {
		if Nested(got).String() != want {
			t.Errorf("table = %v, want %s", Nested(got), want)
		}
	}
}

func TestNestingLimit(t *testing.T) {
	v := Int32(1)
	for depth := 2; depth <= 64; depth++ {
		if depth%2 == 0 {
			v = Array(v)
		} else {
			v = Nested(Table(nil).Append("k", v))
		}
	}
	if _, err := Table(nil).Append("k", v).Validate(64); err != nil {
		t.Errorf("depth 64: %v", err)
	}
	if _, err := Table(nil).Append("k", Array(v)).Validate(64); err == nil || !strings.Contains(err.Error(), "limit of 64") {
		t.Errorf("depth 65: %v, want an error that names the limit", err)
	}
}

func TestNestedLBecomesLowerCase(t *testing.T) {
	const input = "\x01LA\x00\x00\x00\x09LLLLLLLLL"
	table := Table(input)
	got, err := table.Validate(2)
	if want := "\x01LA\x00\x00\x00\x09lLLLLLLLL"; err != nil || string(got) != want || string(table) != input {
		t.Errorf("Validate = %q, %v, leaving %q; want %q", got, err, table, want)
	}
}

func FuzzTable(f *testing.F) {
	for _, c := range everyKind {
		f.Add([]byte("\x01k" + c.encoded + "\x00L12345678"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := Table(data).Validate(8)
		if err != nil {
			Table(data).Get("k")
			return
		}
		var rebuilt Table
		for name, v := range table.All() {
			rebuilt = rebuilt.Append(string(name), v)
			if _ = v.String(); !v.Equal(v.canonical()) {
				t.Errorf("%v differs from its canonical form", v)
			}
		}
		if !bytes.Equal(rebuilt, table) {
			t.Errorf("rebuilt as %q", rebuilt)
		}
		if key := table.Canonical(); Table(key).Canonical() != key {
			t.Errorf("canonical form %q is not stable", key)
		}
	})
}
