package bench

import (
	"strings"
	"testing"
)

func TestFeaturesDecideWhatOrderHolds(t *testing.T) {
	for _, c := range []struct {
		headers    string
		priorities uint8
		strands    int
	}{
		{"a={n%5}", 0, 1},
		{"", 3, 3},
		{"x-group-id=one", 3, 1},
		{"x-group-id=g{n%5}", 3, 5},
		{"x-group-id={n}", 0, 0},
		{"x-deliver-after=5", 3, 0},
		{"x-deliver-after=5 x-group-id={n%5}", 0, 5},
		{"x-group-id={n%5} x-deliver-after=5", 0, 5},
	} {
		f, err := Features{Headers: strings.Fields(c.headers), Priorities: c.priorities}.parse()
		if err != nil || f.strands() != c.strands {
			t.Errorf("%+v: %d strands, %v", c, f.strands(), err)
		}
	}
}

func TestBadFeaturesAreRefused(t *testing.T) {
	for header, want := range map[string]string{
		"a": "not NAME=VALUE", "=1": "not NAME=VALUE", "a={n%0}": "from 1 to", "a={n%x}": "from 1 to", "a={n}{n}": "more than one",
	} {
		if _, err := (Features{Headers: []string{header}}).parse(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v, want %q", header, err, want)
		}
	}
}

func TestOrder(t *testing.T) {
	for _, c := range []struct {
		strands int
		numbers []int64
		want    string // of the last number
	}{
		{1, []int64{0, 1, 3}, "3 arrived where 2 was due"},
		{3, []int64{2, 5, 0, 1, 8, 7}, "7 arrived where 4 was due"},
		{3, []int64{1, 0, 1}, "1 arrived where 4 was due"},
		{0, []int64{70, 6, 0, 64, 70}, "70 arrived twice"},
	} {
		o := newOrder(c.strands)
		for i, n := range c.numbers {
			err := o.check(0, 1, n)
			if last := i == len(c.numbers)-1; last != (err != nil) || last && !strings.Contains(err.Error(), c.want) {
				t.Errorf("%+v: at %d, error = %v", c, i, err)
			}
		}
	}
}

func TestAnyChangedByteFailsABody(t *testing.T) {
	for _, text := range []bool{false, true} {
		b := newBodies(40, text)
		body := b.append(nil, 1<<33+5)
		if n, err := b.check(body); n != 1<<33+5 || err != nil {
			t.Errorf("check = %d, %v", n, err)
		}
		for i := range body {
			body[i] ^= 1
			o := order{next: []int64{1<<33 + 5}}
			if n, err := b.check(body); err == nil && o.check(0, 1, n) == nil {
				t.Errorf("text %v: a change at %d passed", text, i)
			}
			body[i] ^= 1
		}
	}
}
