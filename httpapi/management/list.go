package management

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/warrenmq/warren/httpapi/api"
)

// listing says how to list things of type T, whose JSON form is F. A form is made
// only for the items that are sent, unless they are sorted by a field with no quick key.
type listing[T, F any] struct {
	name   func(T) string // what the name parameter filters by
	search func(T) string // what the search parameter does, a text a line; the name by default
	show   func(T) F
	quick  map[string]func(T) sortKey // by field; a nil one keeps the order that the items come in
}

const (
	defaultPageSize = 100
	maxPageSize     = 500
)

// send answers with a list, or a page of it. It leaves items as they are.
func (l listing[T, F]) send(c *call, items []T) error {
	var reverse, useRegex bool
	flagErr := c.flags(map[string]*bool{"sort_reverse": &reverse, "use_regex": &useRegex})
	page, pageErr := c.number("page", 0, 1, math.MaxInt32)
	size, sizeErr := c.number("page_size", defaultPageSize, 1, maxPageSize)
	columns, columnsErr := parseColumns(c.query.Get("columns"))
	if err := cmp.Or(flagErr, pageErr, sizeErr, columnsErr); err != nil {
		return err
	}
	total := len(items)
	if l.search == nil {
		l.search = l.name
	}
	items, err := filter(c, "name", useRegex, items, l.name)
	if err == nil {
		items, err = filter(c, "search", false, items, l.search)
	}
	if err != nil {
		return err
	}

	data, end := []byte("["), "]\n"
	from, to := 0, len(items)
	if page > 0 {
		pages := (len(items) + size - 1) / size
		if page > max(pages, 1) {
			return problem(http.StatusBadRequest, "page_out_of_range", "Page out of range, page: %d page size: %d, len: %d", page, size, len(items))
		}
		from, to, end = (page-1)*size, min(page*size, len(items)), "]}\n"
		data = fmt.Appendf(nil, `{"page":%d,"page_count":%d,"page_size":%d,"item_count":%d,"filtered_count":%d,"total_count":%d,"items":[`,
			page, pages, size, to-from, len(items), total)
	}
	items = arrange(items, l.keyOf(c.query.Get("sort")), reverse, from, to)

	c.begin(http.StatusOK, jsonType)
	var form F
	for i, item := range items {
		form = l.show(item)
		if data, err = c.spill(appendColumns(appendComma(data, i > 0), &form, columns)); err != nil {
			return err
		}
	}
	return c.Send(append(data, end...))
}

// sortKey orders by its number, then by its text.
type sortKey struct {
	number float64
	text   string
}

func byNumber[N int | int64 | uint64 | float64](n N) sortKey { return sortKey{number: float64(n)} }

// keyOf returns nil for the order that the items come in.
func (l listing[T, F]) keyOf(field string) func(T) sortKey {
	if key, ok := l.quick[field]; ok || field == "" {
		return key
	}
	path := strings.SplitN(field, ".", 8)
	forms := sync.Pool{New: func() any { return new(F) }}
	return func(item T) sortKey {
		form := forms.Get().(*F)
		defer forms.Put(form)
		*form = l.show(item)
		v := reflect.ValueOf(form)
		for _, name := range path {
			v = fieldOf(v, name)
		}
		return keyOfValue(reflect.Indirect(v))
	}
}

func keyOfValue(v reflect.Value) sortKey {
	switch {
	case v.CanInt():
		return sortKey{number: float64(v.Int())}
	case v.CanUint():
		return sortKey{number: float64(v.Uint())}
	case v.CanFloat():
		return sortKey{number: v.Float()}
	case v.Kind() == reflect.String:
		return sortKey{text: v.String()}
	case v.Kind() == reflect.Bool:
		return sortKey{text: strconv.FormatBool(v.Bool())}
	case v.IsValid():
		if arg, ok := reflect.TypeAssert[api.Value](v); ok {
			if n, ok := arg.Int(); ok {
				return byNumber(n)
			}
			f, _ := arg.Float()
			return sortKey{f, arg.String()}
		}
	}
	return sortKey{number: math.Inf(-1)}
}

type ranked struct {
	sortKey
	index int
}

// arrange returns what lies between from and to once the items are in order.
// Equal items keep their places among themselves, so that pages do not overlap.
func arrange[T any](items []T, key func(T) sortKey, reverse bool, from, to int) []T {
	if key == nil && !reverse {
		return items[from:to]
	} else if key == nil {
		part := slices.Clone(items[len(items)-to : len(items)-from])
		slices.Reverse(part)
		return part
	}
	sign := 1
	if reverse {
		sign = -1
	}
	order := func(a, b ranked) int {
		if c := cmp.Compare(a.number, b.number); c != 0 {
			return sign * c
		}
		return cmp.Or(sign*strings.Compare(a.text, b.text), a.index-b.index)
	}
	// An early page needs only the best so far, which most items do not reach.
	best := make([]ranked, 0, min(2*to, len(items)))
	trimmed := false
	for i, k := range mapAll(items, key) {
		r := ranked{k, i}
		if trimmed && order(r, best[to-1]) > 0 {
			continue
		}
		if best = append(best, r); len(best) == 2*to {
			slices.SortFunc(best, order)
			best, trimmed = best[:to], true
		}
	}
	slices.SortFunc(best, order)
	part := make([]T, to-from)
	for i := range part {
		part[i] = items[best[from+i].index]
	}
	return part
}
