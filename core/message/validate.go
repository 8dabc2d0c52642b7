package message

import (
	"errors"
	"fmt"
	"slices"
)

var errTableShort = errors.New("malformed field table: a field runs past the end")

// Validate checks the whole structure. The table itself has depth 1, and each table or array
// within adds 1. It returns t itself, or a copy in which every value of type L has become l:
// some clients write L for a 64-bit integer, and many cannot read it.
func (t Table) Validate(maxDepth int) (Table, error) {
	t, _, err := t.validate(maxDepth)
	return t, err
}

func (t Table) validate(maxDepth int) (valid Table, copied bool, err error) {
	c := checker{maxDepth: maxDepth}
	if err := c.check(t, KindTable, 1); err != nil {
		return nil, false, err
	}
	if !c.sawL {
		return t, false, nil
	}
	t, c.rewrite = slices.Clone(t), true
	return t, true, c.check(t, KindTable, 1)
}

type checker struct {
	maxDepth int
	rewrite  bool
	sawL     bool
}

// check walks the contents of a table or an array.
func (c *checker) check(b []byte, container Kind, depth int) error {
	if depth > c.maxDepth {
		return fmt.Errorf("field table nests deeper than the limit of %d", c.maxDepth)
	}
	for len(b) > 0 {
		if container == KindTable {
			if len(b) <= 1+int(b[0]) {
				return errTableShort
			}
			b = b[1+int(b[0]):]
		}
		v, rest, ok := cutValue(b)
		switch {
		case kinds[b[0]].name == "":
			return fmt.Errorf("malformed field table: unknown value type %q", b[0])
		case !ok:
			return errTableShort
		case Kind(b[0]) == kindSpecInt64:
			c.sawL = true
			if c.rewrite {
				b[0] = byte(KindInt64)
			}
		case v.Kind == KindTable || v.Kind == KindArray:
			if err := c.check(v.data, v.Kind, depth+1); err != nil {
				return err
			}
		}
		b = rest
	}
	return nil
}
