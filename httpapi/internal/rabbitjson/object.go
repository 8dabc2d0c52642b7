package rabbitjson

import (
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
)

// Object is a JSON object whose fields are asked for one by one. A field that is
// absent or null gives the zero value or the default. Err has the first mistake.
type Object struct {
	fields  []field
	absent  []string // names that were asked for in vain
	missing error    // a misspelling would explain it
	err     error
}

type field struct {
	name, folded string
	raw          []byte
	asked        bool
}

const maxFields = 256

// fold makes auto_delete, auto-delete and autoDelete one name.
func fold(name string) string {
	return strings.ToLower(strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, name))
}

func newObject(raw []byte) *Object {
	o := new(Object)
	if isEmpty(raw) { // RabbitMQ writes an empty object as []
		return o
	} else if raw[0] != '{' {
		o.Fail("want an object, not %s", describe(raw))
		return o
	}
	for m := membersOf(raw); m.more(); {
		f := field{name: m.name(), raw: m.value()}
		if f.folded = fold(f.name); o.find(f.folded) != nil {
			o.Fail("the key %.60q is given twice", f.name)
		}
		if o.fields = append(o.fields, f); len(o.fields) > maxFields {
			o.Fail("an object has over %d keys", maxFields)
			break
		}
	}
	return o
}

func (o *Object) find(folded string) *field {
	if i := slices.IndexFunc(o.fields, func(f field) bool { return f.folded == folded }); i >= 0 {
		return &o.fields[i]
	}
	return nil
}

func (o *Object) get(name string) []byte {
	f := o.find(fold(name))
	if f == nil {
		o.absent = append(o.absent, name)
		return nil
	}
	if f.asked = true; string(f.raw) == "null" {
		return nil
	}
	return f.raw
}

// Fail notes a mistake.
func (o *Object) Fail(format string, args ...any) {
	if o.err == nil {
		o.err = fmt.Errorf(format, args...)
	}
}

// Err returns the first mistake. It comes after all fields have been asked for, as
// a key that nobody wanted is a mistake if it resembles one that is absent.
func (o *Object) Err() error {
	for _, f := range o.fields {
		if f.asked {
			continue
		}
		if meant, ok := Resembles(f.name, o.absent); ok {
			o.Fail("unknown key %q: did you mean %q?", f.name, meant)
		}
	}
	if o.err != nil {
		return o.err
	}
	return o.missing
}

// Ignore takes note of fields that are known and of no use.
func (o *Object) Ignore(names ...string) {
	for _, name := range names {
		if f := o.find(fold(name)); f != nil {
			f.asked = true
		}
	}
}

// Unknown lists the keys that nobody asked for and whose values are not empty.
func (o *Object) Unknown() (names []string) {
	for _, f := range o.fields {
		if !f.asked && !isEmpty(f.raw) {
			names = append(names, f.name)
		}
	}
	return names
}

// Has reports whether a field is there.
func (o *Object) Has(name string) bool { return o.get(name) != nil }

// Filled reports whether a field is there, and not empty.
func (o *Object) Filled(name string) bool {
	raw := o.get(name)
	return raw != nil && !isEmpty(raw)
}

// Need makes it a mistake if one of the fields is not there.
func (o *Object) Need(names ...string) {
	for _, name := range names {
		if !o.Has(name) && o.missing == nil {
			o.missing = fmt.Errorf("%q is missing", name)
		}
	}
}

// scalar returns a string's content, or a number or boolean as it is written.
func scalar(raw []byte) (text string, ok bool) {
	if raw[0] == '"' {
		err := json.Unmarshal(raw, &text)
		return text, err == nil
	}
	return string(raw), raw[0] != '{' && raw[0] != '[' && raw[0] != 'n'
}

// Text returns a string.
func (o *Object) Text(name string) string {
	raw := o.get(name)
	if raw == nil {
		return ""
	}
	text, ok := scalar(raw)
	if !ok {
		o.Fail("%q must be a string, not %s", name, describe(raw))
		return ""
	}
	return text
}

// Short returns a string that AMQP can carry as a name or a key.
func (o *Object) Short(name string) string { return o.short(name, o.Text(name)) }

// Name is Short for what clients choose, which need not be text: it also reads {"$base64": "..."}.
func (o *Object) Name(name string) string {
	var v api.Value
	if raw := o.get(name); raw != nil && raw[0] == '{' && v.UnmarshalJSON(raw) == nil {
		if data, ok := v.Text(); ok {
			return o.short(name, string(data))
		}
	}
	return o.Short(name)
}

func (o *Object) short(name, text string) string {
	if len(text) > message.MaxShortString {
		o.Fail("%q has %d bytes, over the limit of %d", name, len(text), message.MaxShortString)
		return ""
	}
	return text
}

// Word returns one of a set of lower-case words, which the caller checks.
func (o *Object) Word(name string) string { return strings.ToLower(strings.TrimSpace(o.Short(name))) }

// Bool returns a boolean.
func (o *Object) Bool(name string, otherwise bool) bool {
	if !o.Filled(name) {
		return otherwise
	}
	text, _ := scalar(o.get(name))
	value, err := strconv.ParseBool(strings.TrimSpace(text))
	if err != nil {
		o.Fail("%q must be true or false, not %s", name, describe(o.get(name)))
	}
	return value
}

// MaxInt is the largest number that every JSON tool keeps whole.
const MaxInt = 1<<53 - 1

// Int returns a whole number within bounds.
func (o *Object) Int(name string, least, most int64) int64 {
	if !o.Filled(name) {
		return 0
	}
	text, _ := scalar(o.get(name))
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || f != math.Trunc(f) || f < float64(least) || f > float64(most) {
		o.Fail("%q must be a whole number from %d to %d, not %s", name, least, most, describe(o.get(name)))
		return 0
	}
	return int64(f)
}

// Strings returns a list of strings, or the parts of one string between commas. It is not nil.
func (o *Object) Strings(name string) []string {
	list, raw := []string{}, o.get(name)
	if raw == nil || raw[0] != '[' {
		for part := range strings.SplitSeq(o.Text(name), ",") {
			if part = strings.TrimSpace(part); part != "" {
				list = append(list, part)
			}
		}
		return list
	}
	for m := membersOf(raw); m.more(); {
		item := m.value()
		if text, ok := scalar(item); !ok {
			o.Fail("%q must list strings, not %s", name, describe(item))
		} else if text != "" {
			list = append(list, text)
		}
	}
	return list
}

// Tags returns the field "tags", each without spaces around it.
func (o *Object) Tags() []string {
	tags := o.Strings("tags")
	for i, tag := range tags {
		tags[i] = strings.TrimSpace(tag)
	}
	return tags
}

// Table returns arguments or headers.
func (o *Object) Table(name string) message.Table {
	if !o.Filled(name) {
		return nil
	}
	var t api.Table
	if err := t.UnmarshalJSON(o.get(name)); err != nil {
		o.Fail("%q: %v", name, err)
	}
	seen := make(map[string]bool)
	for key := range message.Table(t).All() {
		if seen[string(key)] {
			o.Fail("%q has the key %q twice", name, key)
		}
		seen[string(key)] = true
	}
	return message.Table(t)
}

// Within has read look at an object within this one. Its mistakes are this one's.
func (o *Object) Within(name string, read func(*Object)) {
	if raw := o.get(name); raw != nil {
		inner := newObject(raw)
		if read(inner); inner.Err() != nil {
			o.Fail("in %q: %w", name, inner.Err())
		}
	}
}

// List yields the objects of a list, with their numbers from 1. A lone object
// counts as a list of one, as PowerShell writes it so.
func (o *Object) List(name string) iter.Seq2[int, *Object] {
	return func(yield func(int, *Object) bool) {
		switch raw := o.get(name); {
		case raw == nil || isEmpty(raw):
		case raw[0] == '{':
			yield(1, newObject(raw))
		case raw[0] != '[':
			o.Fail("%q must be a list, not %s", name, describe(raw))
		default:
			for m, n := membersOf(raw), 1; m.more() && yield(n, newObject(m.value())); n++ {
			}
		}
	}
}
