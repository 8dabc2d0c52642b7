package messaging

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
)

// param is a query parameter, made from a field of a route's parameter struct. The
// field's tags are json (its name), default, minimum and maximum.
type param struct {
	reflect.StructField
	name        string
	least, most int64 // no bounds if most is 0
}

// headerParams collects the parameters header.NAME.
type headerParams map[string][]string

const headerPrefix = "header."

// paramsOf describes the fields of P, and gives defaults their values.
func paramsOf[P any](defaults *P) map[string]*param {
	all := make(map[string]*param)
	for _, field := range reflect.VisibleFields(reflect.TypeFor[P]()) {
		if field.Anonymous {
			continue
		}
		p := &param{StructField: field}
		p.name, _, _ = strings.Cut(field.Tag.Get("json"), ",")
		all[p.name] = p
		tagged := func(tag string, into reflect.Value) reflect.Value {
			if text, ok := field.Tag.Lookup(tag); ok && parseParam(into, text) != nil {
				panic("invalid tag " + tag + " of parameter " + p.name)
			}
			return into
		}
		tagged("default", reflect.ValueOf(defaults).Elem().FieldByIndex(field.Index))
		if field.Tag.Get("minimum") != "" {
			p.least = tagged("minimum", reflect.New(field.Type).Elem()).Int()
			p.most = tagged("maximum", reflect.New(field.Type).Elem()).Int()
		}
	}
	return all
}

// readQuery fills in the route's parameters, and the call's vhost and token.
func (c *call) readQuery(query string, into reflect.Value) error {
	var seen []string
	for pair := range strings.SplitSeq(query, "&") {
		if pair == "" {
			continue
		}
		rawName, rawText, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		text, err := url.QueryUnescape(rawText)
		if nameErr != nil || err != nil {
			return badRequest("parameter %.60q is not percent-encoded: write a %% as %%25", rawName)
		}
		if header, ok := strings.CutPrefix(name, headerPrefix); ok && c.route.params[headerPrefix+"NAME"] != nil {
			into.FieldByIndex(c.route.params[headerPrefix+"NAME"].Index).Addr().Interface().(*headerParams).add(header, text)
			continue
		}
		p := c.route.params[name]
		if slices.Contains(seen, name) {
			return badRequest("parameter %q is given twice: give it once", name)
		} else if p == nil || p.Type.Kind() != reflect.Slice {
			seen = append(seen, name)
		}
		switch {
		case name == "vhost":
			c.vhost = text
		case name == "token" && c.route.events:
			c.token = text
		case p == nil:
			known := append(slices.Sorted(maps.Keys(c.route.params)), "vhost")
			return badRequest("unknown parameter %.60q: this route takes %s", name, strings.Join(known, ", "))
		default:
			if err := p.set(into.FieldByIndex(p.Index), text); err != nil {
				return badRequest("invalid parameter %q: %v", name, err)
			}
		}
	}
	return nil
}

func (p *param) set(field reflect.Value, text string) error {
	if err := parseParam(field, text); err != nil {
		return err
	}
	if p.most != 0 && (field.Int() < p.least || field.Int() > p.most) {
		return fmt.Errorf("it must be from %s to %s", p.Tag.Get("minimum"), p.Tag.Get("maximum"))
	}
	return nil
}

func parseParam(field reflect.Value, text string) (err error) {
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	var want string
	switch v := field.Addr().Interface().(type) {
	case *string:
		*v = text
	case *[]string:
		*v = append(*v, text)
	case *api.Duration:
		return v.UnmarshalText([]byte(text))
	case *bool:
		*v, err = strconv.ParseBool(text)
		want = "true or false"
	case *int:
		*v, err = strconv.Atoi(text)
		want = "a whole number"
	case *uint8:
		var n uint64
		n, err = strconv.ParseUint(text, 10, 8)
		*v, want = uint8(n), "a whole number from 0 to 255"
	case *api.Time:
		*v, err = parseTime(text)
		return err
	default:
		return errors.ErrUnsupported
	}
	if err != nil {
		return fmt.Errorf("%.40q is not %s", text, want)
	}
	return nil
}

// parseTime allows for the + of a time zone, which arrives as a space unless it is escaped.
func parseTime(text string) (t api.Time, err error) {
	err = t.UnmarshalText([]byte(strings.ReplaceAll(text, " ", "+")))
	return t, err
}

func (h *headerParams) add(name, text string) {
	if *h == nil {
		*h = make(headerParams)
	}
	(*h)[name] = append((*h)[name], text)
}

// table makes strings of the values, and an array of a header that is repeated or has to be one.
func (h headerParams) table() (t message.Table, err error) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if err := checkShort("a header's name", name); err != nil {
			return nil, err
		}
		var values []message.Value
		for _, text := range h[name] {
			values = append(values, message.String(text))
		}
		if len(values) > 1 || name == "CC" || name == "BCC" {
			values[0] = message.Array(values...)
		}
		t = t.Append(name, values[0])
	}
	return t, nil
}

// checkShort refuses what the message package would cut.
func checkShort(what, text string) error {
	if len(text) > message.MaxShortString {
		return badRequest("%s has %d bytes: shorten it to at most %d", what, len(text), message.MaxShortString)
	}
	return nil
}
