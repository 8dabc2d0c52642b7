package management

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
)

// column is a field that was asked for: whole, or only some fields within it.
type column struct {
	name   string
	within []*column
	whole  bool
}

const maxColumnsBytes = 4096

// parseColumns reads dotted paths between commas. Nil stands for everything.
func parseColumns(text string) ([]*column, error) {
	if len(text) > maxColumnsBytes {
		return nil, badRequest("the parameter columns has %d bytes, over the limit of %d", len(text), maxColumnsBytes)
	}
	var root column
	for _, path := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		at := &root
		for name := range strings.SplitSeq(path, ".") {
			i := slices.IndexFunc(at.within, func(c *column) bool { return c.name == name })
			if i < 0 {
				i, at.within = len(at.within), append(at.within, &column{name: name})
			}
			at = at.within[i]
		}
		at.whole = true
	}
	return root.within, nil
}

func appendColumns[T any](dst []byte, v *T, columns []*column) []byte {
	if columns == nil {
		return appendJSON(dst, v)
	}
	return appendChosen(dst, reflect.ValueOf(v), columns)
}

func appendChosen(dst []byte, v reflect.Value, columns []*column) []byte {
	if v = reflect.Indirect(v); v.Kind() == reflect.Slice && v.Type() != tableType {
		dst = append(dst, '[')
		for i := range v.Len() {
			dst = appendChosen(appendComma(dst, i > 0), v.Index(i), columns)
		}
		return append(dst, ']')
	}
	if v.Kind() != reflect.Struct && v.Kind() != reflect.Map && v.Kind() != reflect.Slice { // it has no parts
		if !v.IsValid() {
			return append(dst, "null"...)
		}
		return appendJSON(dst, new(v.Interface()))
	}
	dst = append(dst, '{')
	start := len(dst)
	for _, c := range columns {
		field := fieldOf(v, c.name)
		if !field.IsValid() {
			continue
		}
		if dst = append(appendJSON(appendComma(dst, len(dst) > start), &c.name), ':'); c.whole {
			dst = appendJSON(dst, new(field.Interface()))
		} else {
			dst = appendChosen(dst, field, c.within)
		}
	}
	return append(dst, '}')
}

func appendComma(dst []byte, needed bool) []byte {
	if needed {
		return append(dst, ',')
	}
	return dst
}

var tableType = reflect.TypeFor[api.Table]()

// fieldOf returns what has this name in v's JSON form, or the zero Value.
func fieldOf(v reflect.Value, name string) reflect.Value {
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Struct:
		if f, ok := fieldsOf(v.Type())[name]; ok {
			if field := v.FieldByIndex(f.index); !f.optional || !field.IsZero() {
				return field
			}
		}
	case v.Kind() == reflect.Map:
		return v.MapIndex(reflect.ValueOf(name))
	case v.IsValid() && v.Type() == tableType:
		value, ok := message.Table(v.Bytes()).Get(name)
		if inner, nested := value.Table(); nested {
			return reflect.ValueOf(api.Table(inner))
		} else if ok {
			return reflect.ValueOf(api.Value{Value: value})
		}
	}
	return reflect.Value{}
}

type jsonField struct {
	index    []int
	optional bool
}

var knownFields sync.Map // of reflect.Type to map[string]jsonField

func fieldsOf(t reflect.Type) map[string]jsonField {
	if known, ok := knownFields.Load(t); ok {
		return known.(map[string]jsonField)
	}
	fields := make(map[string]jsonField)
	for _, f := range reflect.VisibleFields(t) {
		if name, option, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			fields[name] = jsonField{f.Index, option == "omitempty"}
		}
	}
	knownFields.Store(t, fields)
	return fields
}
