// Package rabbitjson reads and writes the JSON objects that RabbitMQ's management
// API and its definitions files have in common. It reads them as people write
// them: field names in any case, and numbers or booleans as strings.
package rabbitjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse reads a document that is one object, in UTF-8 or as its byte order mark says.
func Parse(data []byte) (*Object, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(data) {
		at := 0
		for r, size := utf8.DecodeRune(data); r != utf8.RuneError || size > 1; r, size = utf8.DecodeRune(data[at:]) {
			at += size
		}
		return nil, fmt.Errorf("%s: the text is not UTF-8", position(data, at))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(anything))); ok {
		return nil, fmt.Errorf("%s: invalid JSON: %w", position(data, max(int(syntax.Offset)-1, 0)), syntax)
	}
	if data = bytes.TrimSpace(data); data[0] != '{' {
		return nil, fmt.Errorf("want a JSON object, not %s", describe(data))
	}
	o := newObject(data)
	return o, o.err
}

// anything takes a value without looking at it.
type anything struct{}

func (*anything) UnmarshalJSON([]byte) error { return nil }

func position(data []byte, offset int) string {
	before := data[:offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte{'\n'})+1, utf8.RuneCount(line)+1)
}

// describe shows a value that has the wrong type.
func describe(raw []byte) string {
	switch raw[0] {
	case '{':
		return "an object"
	case '[':
		return "a list"
	}
	return fmt.Sprintf("%.60s", raw)
}

// members walks a valid object or list.
type members struct {
	data    []byte
	decoder *json.Decoder
}

func membersOf(data []byte) members {
	m := members{data, json.NewDecoder(bytes.NewReader(data))}
	_, _ = m.decoder.Token() // the bracket
	return m
}

func (m members) more() bool { return m.decoder.More() }

func (m members) name() string {
	token, _ := m.decoder.Token()
	name, _ := token.(string)
	return name
}

// value returns a view of the next value.
func (m members) value() []byte {
	start := m.decoder.InputOffset()
	_ = m.decoder.Decode(new(anything)) // the whole document has been checked
	return bytes.TrimLeft(m.data[start:m.decoder.InputOffset()], ":, \t\r\n")
}

// isEmpty reports whether a value is one of the ways to write "none".
func isEmpty(raw []byte) bool {
	if raw[0] == '{' || raw[0] == '[' {
		return len(bytes.TrimSpace(raw[1:])) == 1
	}
	return string(raw) == "null" || string(raw) == `""`
}
