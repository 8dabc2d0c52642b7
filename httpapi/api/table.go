package api

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/warrenmq/warren/core/message"
)

// Table is a message's headers or a declaration's arguments, as a JSON object.
// Build one with message.Table.Append.
type Table message.Table

// Value is one value of a Table. A whole number is a 64-bit integer, and any other
// a double. Bytes that are not UTF-8 are written {"$base64": "..."}. A timestamp
// and a number that JSON lacks are written as strings.
type Value struct{ message.Value }

const (
	bytesKey = "$base64"
	// maxNesting bounds the reader's recursion. A broker's own limit is usually lower.
	maxNesting = 128
	// maxValueBytes bounds its memory, which can be many times its input.
	maxValueBytes = 1 << 20
)

// MarshalJSON writes an object.
func (t Table) MarshalJSON() ([]byte, error) { return appendTable(nil, message.Table(t)), nil }

// MarshalJSON writes any kind of JSON value.
func (v Value) MarshalJSON() ([]byte, error) { return appendValue(nil, v.Value), nil }

func appendTable(dst []byte, t message.Table) []byte {
	dst = append(dst, '{')
	seen := make(map[string]bool) // of two fields with one name the first counts, but in JSON the last
	for name, value := range t.All() {
		if seen[string(name)] {
			continue
		}
		if len(seen) > 0 {
			dst = append(dst, ',')
		}
		seen[string(name)] = true
		dst = appendValue(append(appendString(dst, string(name)), ':'), value)
	}
	return append(dst, '}')
}

func appendString(dst []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // a string always can be
	return append(dst, quoted...)
}

func appendValue(dst []byte, v message.Value) []byte {
	if text, ok := v.Text(); ok && utf8.Valid(text) {
		return appendString(dst, string(text))
	} else if ok {
		return append(base64.StdEncoding.AppendEncode(append(dst, `{"`+bytesKey+`":"`...), text), `"}`...)
	}
	if n, ok := v.Int(); ok {
		return strconv.AppendInt(dst, n, 10)
	}
	if b, ok := v.Bool(); ok {
		return strconv.AppendBool(dst, b)
	}
	if f, ok := v.Float(); ok {
		return appendFloat(dst, f, v.Kind)
	}
	if seconds, ok := v.Time(); ok {
		return appendString(dst, UnixTime(seconds).Format(time.RFC3339))
	}
	if t, ok := v.Table(); ok {
		return appendTable(dst, t)
	}
	items, ok := v.Array()
	if !ok {
		return append(dst, "null"...)
	}
	dst = append(dst, '[')
	start := len(dst)
	for item := range items {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = appendValue(dst, item)
	}
	return append(dst, ']')
}

func appendFloat(dst []byte, f float64, kind message.Kind) []byte {
	bits := 64
	if kind == message.KindFloat32 {
		bits = 32
	}
	text := strconv.AppendFloat(nil, f, 'g', -1, bits)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return appendString(dst, string(text))
	}
	if !bytes.ContainsAny(text, ".e") {
		text = append(text, ".0"...) // or it would be read back as an integer
	}
	return append(dst, text...)
}

// UnixTime returns an AMQP timestamp, cut to the last second that RFC 3339 can write.
func UnixTime(seconds uint64) time.Time {
	const endOfYear9999 = 253402300799
	return time.Unix(int64(min(seconds, endOfYear9999)), 0).UTC()
}

// UnmarshalJSON reads an object, or null.
func (t *Table) UnmarshalJSON(data []byte) error {
	if string(data) == "{}" || string(data) == "null" {
		*t = nil
		return nil
	}
	var v Value
	if err := v.UnmarshalJSON(data); err != nil {
		return err
	}
	table, ok := v.Table()
	if *t = Table(table); !ok {
		return errors.New("headers and arguments are JSON objects")
	}
	return nil
}

// UnmarshalJSON reads any kind of JSON value.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	if len(data) > maxValueBytes {
		return fmt.Errorf("headers or arguments take over %d bytes", maxValueBytes)
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	v.Value, err = readValue(d, maxNesting)
	return err
}

func readValue(d *json.Decoder, depth int) (message.Value, error) {
	token, err := d.Token()
	switch token := token.(type) {
	case string:
		return message.String(token), nil
	case bool:
		return message.Bool(token), nil
	case json.Number:
		return readNumber(token)
	case json.Delim:
		if depth == 0 {
			return message.Value{}, fmt.Errorf("headers or arguments are nested more than %d deep", maxNesting)
		}
		if token == '{' {
			return readObject(d, depth-1)
		}
		return readArray(d, depth-1)
	}
	return message.Void(), err
}

func readNumber(text json.Number) (message.Value, error) {
	n, err := text.Int64()
	if err == nil {
		return message.Int64(n), nil
	}
	f, err := text.Float64()
	if err != nil || !bytes.ContainsAny([]byte(text), ".eE") {
		return message.Value{}, fmt.Errorf("the number %.40s does not fit in 64 bits: send it as a string", text)
	}
	return message.Float64(f), nil
}

func readArray(d *json.Decoder, depth int) (message.Value, error) {
	var items []message.Value
	for d.More() {
		item, err := readValue(d, depth)
		if err != nil {
			return item, err
		}
		items = append(items, item)
	}
	_, err := d.Token()
	return message.Array(items...), err
}

func readObject(d *json.Decoder, depth int) (message.Value, error) {
	var table message.Table
	fields := 0
	for ; d.More(); fields++ {
		token, err := d.Token()
		if err != nil {
			return message.Value{}, err
		}
		name, _ := token.(string)
		if len(name) > message.MaxShortString {
			return message.Value{}, fmt.Errorf("the name %.40q has %d bytes, over the limit of %d", name, len(name), message.MaxShortString)
		}
		value, err := readValue(d, depth)
		if err != nil {
			return value, err
		}
		table = table.Append(name, value)
	}
	_, err := d.Token()
	value, _ := table.Get(bytesKey)
	if text, ok := value.Text(); ok && fields == 1 && err == nil {
		raw, err := base64.StdEncoding.AppendDecode(nil, text)
		return message.Bytes(raw), err
	}
	return message.Nested(table), err
}
