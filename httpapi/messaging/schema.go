package messaging

import (
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/httpapi/api"
)

// schema is the part of JSON Schema that the API's types need.
type schema struct {
	Ref             string             `json:"$ref,omitempty"`
	Type            string             `json:"type,omitempty"`
	Format          string             `json:"format,omitempty"`
	ContentEncoding string             `json:"contentEncoding,omitempty"`
	Description     string             `json:"description,omitempty"`
	Default         *api.Value         `json:"default,omitempty"`
	Enum            []string           `json:"enum,omitempty"`
	Examples        []string           `json:"examples,omitempty"`
	Minimum         *int               `json:"minimum,omitempty"`
	Maximum         *int               `json:"maximum,omitempty"`
	MaxItems        *int               `json:"maxItems,omitempty"`
	Items           *schema            `json:"items,omitempty"`
	OneOf           []*schema          `json:"oneOf,omitempty"`
	Properties      map[string]*schema `json:"properties,omitempty"`
	Required        []string           `json:"required,omitempty"`
}

// schemas holds the schema of each struct type, by name.
type schemas map[string]*schema

func (all schemas) of(t reflect.Type) *schema {
	switch t {
	case reflect.TypeFor[api.Duration]():
		return &schema{Type: "string", Examples: []string{"500ms", "20s", "1h", "7d"}}
	case reflect.TypeFor[time.Time](), reflect.TypeFor[api.Time]():
		return &schema{Type: "string", Format: "date-time"}
	case reflect.TypeFor[[]byte]():
		return &schema{Type: "string", ContentEncoding: "base64"}
	case reflect.TypeFor[headerParams](): // each is a parameter of its own
		return &schema{Type: "string"}
	case reflect.TypeFor[api.Table]():
		return &schema{Type: "object"}
	case reflect.TypeFor[api.Value]():
		return &schema{}
	case reflect.TypeFor[api.Target]():
		return &schema{OneOf: []*schema{{Type: "string", Description: "A queue."}, all.of(reflect.TypeFor[api.ExchangeTarget]())}}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return all.of(t.Elem())
	case reflect.Slice:
		return &schema{Type: "array", Items: all.of(t.Elem())}
	case reflect.Struct:
		all[t.Name()] = all.object(t)
		return &schema{Ref: "#/components/schemas/" + t.Name()}
	case reflect.Bool:
		return &schema{Type: "boolean"}
	case reflect.Int, reflect.Uint8, reflect.Uint64:
		return &schema{Type: "integer"}
	case reflect.String:
		return &schema{Type: "string"}
	}
	panic("no schema for " + t.String())
}

func (all schemas) object(t reflect.Type) *schema {
	s := &schema{Type: "object", Properties: make(map[string]*schema)}
	for _, field := range reflect.VisibleFields(t) {
		if field.Anonymous {
			continue
		}
		name, _, optional := strings.Cut(field.Tag.Get("json"), ",omitempty")
		if s.Properties[name] = all.field(field); !optional {
			s.Required = append(s.Required, name)
		}
	}
	return s
}

func (all schemas) field(field reflect.StructField) *schema {
	number := func(tag string) *int {
		if n, err := strconv.Atoi(field.Tag.Get(tag)); err == nil {
			return &n
		}
		return nil
	}
	s := all.of(field.Type)
	s.Description, s.Minimum, s.Maximum, s.MaxItems = field.Tag.Get("doc"), number("minimum"), number("maximum"), number("maxItems")
	if most := field.Tag.Get("maximum"); most != "" && s.Maximum == nil {
		s.Description += " From " + field.Tag.Get("minimum") + " to " + most + "."
	}
	if values, ok := field.Tag.Lookup("enum"); ok {
		s.Enum = strings.Split(values, ",")
	}
	if value, ok := field.Tag.Lookup("default"); ok {
		if s.Default = new(api.Value); s.Type == "string" {
			value = strconv.Quote(value)
		}
		_ = s.Default.UnmarshalJSON([]byte(value)) // paramsOf has checked it
	}
	return s
}
